"""Commands that build releases."""

from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import typer
from typer import Argument, Option

import medlexis
from medlexis.cli.options import ComputeFile, Scheduler, Workers
from medlexis.core.progress import log

commands = typer.Typer()


@commands.command()
def build(
    context: typer.Context,
    inputs: Annotated[list[str], Argument(help="One recipe (.toml); or files, folders and globs of text.")],
    out: Annotated[Path, Option(help="The release folder to write.")],
    lang: Annotated[str | None, Option(help="es, ru, en, or a comma list.")] = None,
    domain: Annotated[str | None, Option(help="biomedical or clinical.")] = None,
    patient: Annotated[
        str | None, Option(help="What tells patients apart in clinical text: a field, folder or document.")
    ] = None,
    patient_key: Annotated[Path | None, Option(help="As in `medlexis clean`.")] = None,
    terms: Annotated[list[Path] | None, Option(help="A terminology or its translations; repeatable.")] = None,
    text_column: Annotated[str | None, Option(help="The field or column of the text.")] = None,
    kind: Annotated[str | None, Option(help="As in `medlexis train`, like the seven options below.")] = None,
    model: str | None = None,
    dim: str | None = None,
    case: str | None = None,
    preset: str | None = None,
    min_count: int | None = None,
    min_patients: int | None = None,
    seed: int | None = None,
    formats: Annotated[str | None, Option(help="Formats of `medlexis convert` to include, or none.")] = None,
    licence: Annotated[str | None, Option("--licence", "--license", help="The release's SPDX id.")] = None,
    include_corpus: Annotated[
        bool | None, Option("--include-corpus", help="Add the text, if biomedical and redistributable.")
    ] = None,
    only: Annotated[str | None, Option(help="Stop at corpus, embeddings, terms or evaluate.")] = None,
    dry_run: Annotated[bool | None, Option("--dry-run", help="Print what would be done, and why.")] = None,
    threads: Annotated[int | None, Option(help="Threads for training.")] = None,
    device: Annotated[str | None, Option(help="cpu, or cuda to train on an NVIDIA GPU.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    compute: ComputeFile = None,
) -> None:
    """Clean text, train vectors and build term tables into one release. Only what changed is redone."""
    started = monotonic()
    built = medlexis.build(**context.params)
    if dry_run:
        for name in built.steps:
            typer.echo(
                f"{name}\t" + (f"build\t{built.reasons[name]}" if name in built.reasons else "current")
            )
    elif "release" in built.steps:
        summarise(built, monotonic() - started)
    else:
        for name, folder in built.steps.items():
            log.info(f"{folder} {'was built' if name in built.done else 'is up to date'}.")
        if only == "evaluate":
            tables = sorted(built.steps["scores"].glob("*.tsv"))
            typer.echo("\n".join(table.read_text(encoding="utf-8") for table in tables), nl=False)


def summarise(built: Any, seconds: float) -> None:
    manifest = built.manifest
    for lang, counts in manifest["languages"].items():
        log.info(f"  corpus {lang}: {counts['documents']:,} documents, {counts['sentences']:,} sentences")
    for name, model in manifest["models"].items():
        log.info(f"  {name}: {model['words']:,} vectors from {model['tokens']:,} tokens")
    for lang, counts in manifest["terms"]["languages"].items() if manifest["terms"] else ():
        log.info(f"  terms {lang}: {counts['terms']:,} terms of {counts['concepts']:,} concepts")
    log.info(f"  cleaning report: {built.steps['corpus'] / 'report.html'}")
    if closed := manifest["not_redistributable"]:
        log.warning(f"  not redistributable, so `upload` refuses the release: {', '.join(closed)}")
    megabytes = sum(entry["bytes"] for entry in manifest["files"].values()) / 1e6
    outcome = f"was built in {seconds:.1f} s" if built.done else "is up to date; nothing was done"
    log.info(f"{built.folder} ({len(manifest['files'])} files, {megabytes:,.1f} MB) {outcome}.")
