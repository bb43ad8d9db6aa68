"""`medlexis evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import medlexis

commands = typer.Typer()


@commands.command()
def evaluate(
    models: Annotated[list[Path], Argument(help="Model folders, or anyone's .bin or .vec files.")],
    gold: Annotated[list[Path], Option("--gold", "--similarity", help="Rated pairs of terms; repeatable.")],
) -> None:
    """Score vectors on word similarity, with 95% intervals. Prints TSV."""
    results = medlexis.evaluate_similarity(models, gold)
    ranges = [f"{name}{end}" for name in ("pearson", "spearman") for end in ("", "_low", "_high")]
    typer.echo("\t".join(["model", "gold", "pairs", "scored", "coverage", *ranges]))
    for row in results:
        scores = (f"{score:.3f}" for score in (row.coverage, *row.pearson, *row.spearman))
        typer.echo("\t".join([row.model, row.gold, str(row.pairs), str(row.scored), *scores]))
