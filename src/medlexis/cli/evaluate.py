"""`medlexis evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import medlexis
from medlexis.cli import link
from medlexis.cli.output import print_rows
from medlexis.core.errors import UsageError

commands = typer.Typer()


@commands.command()
def evaluate(
    gold: Annotated[
        list[Path],
        Option(
            "--gold",
            "--similarity",
            help="Rated pairs of terms or, with --terms, labelled mentions; repeatable.",
        ),
    ],
    models: Annotated[
        list[Path] | None, Argument(help="Model folders, or anyone's .bin or .vec files.")
    ] = None,
    terms: Annotated[Path | None, Option(help="Score the normaliser on this term table or release.")] = None,
    train: link.Train = None,
    texts: link.Texts = None,
    encoder: link.Encoder = None,
    min_score: link.MinScore = None,
    lang: link.Lang = None,
    types: link.Types = None,
    transformer: link.Transformer = None,
    pooling: link.Pooling = None,
    rerank: link.Rerank = None,
) -> None:
    """Score vectors on word similarity, or the normaliser on labelled mentions. Prints TSV."""
    options = {
        "encoder": encoder, "min_score": min_score, "lang": lang, "types": types, "transformer": transformer,
        "pooling": pooling, "rerank": rerank,
    }  # fmt: skip
    if terms and not models:
        sets = {str(path): link.labelled(path, texts) for path in gold}
        linker = medlexis.Linker(terms, link.labelled(train, texts), **options)
        rows = [
            (name, *row) for name, each in sets.items() for row in medlexis.evaluate_linking(linker, each)
        ]
        print_rows(["gold", "part", "mentions", "coverage", "acc@1", "acc@5", "mrr"], rows)
    elif models and all(each is None for each in (terms, train, texts, *options.values())):
        _similarity(models, gold)
    else:
        raise UsageError(
            "give either MODELS for word similarity, or --terms and its options for normalisation"
        )


def _similarity(models: list[Path], gold: list[Path]) -> None:
    results = medlexis.evaluate_similarity(models, gold)
    ranges = [f"{name}{end}" for name in ("pearson", "spearman") for end in ("", "_low", "_high")]
    typer.echo("\t".join(["model", "gold", "pairs", "scored", "coverage", *ranges]))
    for row in results:
        scores = (f"{score:.3f}" for score in (row.coverage, *row.pearson, *row.spearman))
        typer.echo("\t".join([row.model, row.gold, str(row.pairs), str(row.scored), *scores]))
