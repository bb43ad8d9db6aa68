"""Commands that train, convert and query vectors."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import medlexis
from medlexis.cli.options import ComputeFile, Scheduler, Workers

commands = typer.Typer()

Model = Annotated[Path, Argument(help="A model's folder.")]


@commands.command()
def train(
    context: typer.Context,
    out: Annotated[Path, Option(help="Folder for the models.")],
    corpus: Annotated[Path | None, Argument(help="A corpus from `medlexis clean`.")] = None,
    tokens: Annotated[
        Path | None, Option(help="Tokenised text, a sentence a line, in place of a corpus.")
    ] = None,
    domain: Annotated[str | None, Option(help="With --tokens: biomedical.")] = None,
    lang: Annotated[str | None, Option(help="Train on these of the corpus's languages only.")] = None,
    recipe: Annotated[Path | None, Option(help="An embeddings recipe; options override it.")] = None,
    kind: Annotated[str | None, Option(help="word, bpe or both, as a comma list.")] = None,
    model: Annotated[str | None, Option(help="skipgram, cbow or both.")] = None,
    dim: Annotated[str | None, Option(help="Dimensions, such as 50,100,300.")] = None,
    case: Annotated[str | None, Option(help="cased, uncased or both.")] = None,
    preset: Annotated[str | None, Option(help="best, or paper for fastText's own defaults.")] = None,
    terms: Annotated[Path | None, Option(help="Also learn from this term table.")] = None,
    min_count: Annotated[int | None, Option(help="Leave out rarer words.")] = None,
    min_patients: Annotated[int | None, Option(help="Clinical: leave out words of fewer patients.")] = None,
    bpe_size: Annotated[int | None, Option(help="Number of BPE pieces.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the text.")] = None,
    window: Annotated[int | None, Option(help="Most context words on each side.")] = None,
    negatives: Annotated[int | None, Option(help="Negative samples for each target.")] = None,
    lr: Annotated[float | None, Option(help="Learning rate at the start.")] = None,
    subsample: Annotated[float | None, Option(help="Frequency above which words are thinned.")] = None,
    seed: Annotated[int | None, Option(help="With --threads 1, a seed fixes every byte.")] = None,
    threads: Annotated[int | None, Option(help="All cores if left out.")] = None,
    device: Annotated[str | None, Option(help="cpu, or cuda for an NVIDIA GPU.")] = None,
    memory_gb: Annotated[float | None, Option(help="Refuse a model that needs more.")] = None,
    checkpoint_seconds: Annotated[float | None, Option(help="Time between checkpoints.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    compute: ComputeFile = None,
) -> None:
    """Train one model, or a grid of them. Prints each model's folder."""
    for folder in medlexis.train(**context.params):
        typer.echo(folder)


@commands.command()
def convert(
    model: Model,
    to: Annotated[str, Option(help="fasttext, word2vec, bpemb, spacy, sentence-transformers or projector.")],
    out: Annotated[Path, Option(help="The file or folder to write.")],
) -> None:
    """Write a model in another program's format."""
    medlexis.convert(model, to=to, out=out)


@commands.command()
def compact(
    context: typer.Context,
    model: Model,
    out: Annotated[Path, Option(help="Folder for the compact model.")],
    precision: Annotated[str | None, Option(help="int8 or float16.")] = None,
    words: Annotated[int | None, Option(help="Keep only this many of the most frequent words.")] = None,
    ngrams: Annotated[float | None, Option(help="The share of n-gram rows to keep, from 0 to 1.")] = None,
) -> None:
    """Write a smaller copy of a model, for deployment."""
    medlexis.compact(**context.params)


@commands.command()
def neighbours(
    model: Model,
    words: Annotated[list[str], Argument(help="Words or phrases.")],
    k: Annotated[int, Option("--top", "-k", "--k", help="How many for each word.")] = 10,
    min_count: Annotated[int | None, Option(help="Leave out rarer neighbours; 1 shows all.")] = None,
) -> None:
    """Print each word's nearest words and their cosines, as TSV."""
    vectors = medlexis.load(model)
    found = {word: vectors.neighbours(word, k, min_count) for word in words}
    typer.echo("word\tneighbour\tcosine")
    for word, nearest in found.items():
        for neighbour, cosine in nearest:
            typer.echo(f"{' '.join(word.split())}\t{neighbour}\t{cosine:.3f}")
