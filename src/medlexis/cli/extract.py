"""`medlexis extract`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import medlexis
from medlexis.cli.link import Train
from medlexis.cli.model_options import Texts
from medlexis.cli.output import print_records

commands = typer.Typer()


@commands.command()
def extract(
    context: typer.Context,
    texts: Texts,
    detector: Annotated[Path, Option(help="A folder of `medlexis detect train`.")],
    tagger: Annotated[Path, Option(help="A folder of `medlexis tag train`.")],
    terms: Annotated[
        Path | None,
        Option("--terms", "--release", help="Take concepts from here, not from the tagger's table."),
    ] = None,
    train: Train = None,
    html: Annotated[Path | None, Option(help="Also write a page that shows and counts the events.")] = None,
    drug_labels: Annotated[str | None, Option(help="The tagger's labels that are drugs.")] = None,
    event_labels: Annotated[str | None, Option(help="The tagger's labels that are adverse events.")] = None,
    min_score: Annotated[float | None, Option(help="Give no concept where none is this likely.")] = None,
) -> None:
    """From texts to coded adverse events: detect, tag, check negation and link. Prints JSONL."""
    reports = medlexis.extract(**context.params)
    print_records(reports)
