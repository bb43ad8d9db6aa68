"""Commands of the adverse event detector."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from medlexis.cli.link import print_rows
from medlexis.core.progress import log

commands, detect = typer.Typer(), typer.Typer(rich_markup_mode=None)
commands.add_typer(detect, name="detect", help="Tell which texts report an adverse drug event.")

Labelled = Annotated[Path, Argument(help="JSONL or a table, with text and label (0 or 1).")]
Model = Annotated[Path, Argument(help="A folder of `medlexis detect train`.")]


@detect.command()
def train(
    data: Labelled,
    lang: Annotated[str, Option(help="The texts' language: es, ru or en.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    release: Annotated[Path | None, Option(help="The release whose vectors and terms to build on.")] = None,
    vectors: Annotated[Path | None, Option(help="A model folder, in place of the release's.")] = None,
    terms: Annotated[Path | None, Option(help="A term table, in place of the release's.")] = None,
    unlabelled: Annotated[Path | None, Option(help="Texts with no labels, for view distillation.")] = None,
    drugs: Annotated[str | None, Option(help="Further prefixes or types of concepts that are drugs.")] = None,
    negation: Annotated[bool | None, Option(help="Hide what a sentence denies from the classifier.")] = None,
    augment: Annotated[bool | None, Option(help="Add denied and doubted rewrites of positive texts.")] = None,
    transformer: Annotated[str | None, Option(help="Fine-tune this Hugging Face encoder instead.")] = None,
    epochs: Annotated[int | None, Option(help="The transformer's passes over the texts.")] = None,
    lr: Annotated[float | None, Option(help="The transformer's learning rate.")] = None,
    seed: int | None = None,
) -> None:
    """Train a detector, and choose its threshold on training folds."""
    from medlexis.consumers.detection.training import train_detector

    train_detector(
        data, out, lang=lang, release=release, vectors=vectors, terms=terms, unlabelled=unlabelled, drugs=drugs,
        negation=negation, augment=augment, transformer=transformer, epochs=epochs, lr=lr, seed=seed,
    )  # fmt: skip
    log.info(f"Wrote {out}")


@detect.command()
def apply(
    model: Model,
    texts: Annotated[Path, Argument(help="JSONL, a table, a text a line, or a folder. - is standard input.")],
    threshold: Annotated[float | None, Option(help="The least score of a positive sentence.")] = None,
) -> None:
    """Label texts. Prints JSONL: id, text, label, score, and the offsets of the positive sentences."""
    from medlexis.consumers.detection.detector import Detector
    from medlexis.consumers.labelled import read_examples

    detector, examples = Detector.load(model, threshold), read_examples(texts)
    for example, found in zip(examples, detector.detect_all([each.text for each in examples]), strict=True):
        record = {"id": example.id, "text": example.text} | found._replace(
            score=round(found.score, 4)
        )._asdict()
        typer.echo(json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace"))


@detect.command()
def evaluate(model: Model, gold: Labelled) -> None:
    """Print precision, recall and F1 of the positive class, with F1's 95% interval, as TSV."""
    from medlexis.evaluation.detection import evaluate_detector

    score = evaluate_detector(model, gold)
    print_rows(score._fields, [[f"{cell:.1f}" if isinstance(cell, float) else cell for cell in score]])
