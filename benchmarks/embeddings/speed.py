"""Our whole command against the peers' training alone, on the same tokens, settings and threads."""

import shutil
import sys
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import medlexis
from benchmarks.embeddings.texts import token_file
from benchmarks.harness import MEDLEXIS, SCRATCH, Run, print_table, timed

HEADER = [
    "model",
    "threads",
    "text",
    "ours, s",
    "fastText, s",
    "gensim, s",
    "ratio",
    "ours, MB",
    "fastText, MB",
]
OUT = SCRATCH / "timed"


class Cell(NamedTuple):
    kind: str
    model: str
    dim: int
    threads: int
    lang: str
    millions: int | None = 4
    epochs: int = 2


# Languages take turns, so that each meets every kind, model, dimension and number of threads.
MATRIX = [
    Cell(*settings, lang=("es", "ru", "en")[at % 3])
    for at, settings in enumerate(product(("word", "bpe"), ("skipgram", "cbow"), (100, 300), (1, 2)))
]
LARGE = Cell("word", "cbow", 100, 2, "en", millions=15, epochs=5)
HEADLINE = Cell("word", "skipgram", 100, 2, "es", millions=None, epochs=5)


def ours(cell: Cell, tokens: Path) -> Run:
    shutil.rmtree(OUT, ignore_errors=True)
    options = [f"--{name}={getattr(cell, name)}" for name in ("kind", "model", "dim", "threads", "epochs")]
    return timed(
        MEDLEXIS, "train", "--tokens", tokens, "--domain=biomedical", "--preset=paper", *options, "--out", OUT
    )


def peer(name: str, cell: Cell, tokens: Path, *save: Path, min_count: int = 1, seed: int = 0) -> Run:
    numbers = cell.dim, cell.epochs, min_count, cell.threads, seed
    return timed(
        sys.executable, "-m", "benchmarks.embeddings.peers", name, tokens, cell.model, *numbers, *save
    )


def _as_pieces(tokens: Path) -> Path:
    """The peers cannot learn BPE, so they get our pieces for free."""
    vectors = medlexis.load(next(OUT.glob("bpe-*")))
    with tokens.open(encoding="utf-8") as lines:
        text = "".join(" ".join(vectors.tokenise(line)) + "\n" for line in lines)
    (OUT / "pieces.txt").write_text(text, encoding="utf-8")
    return OUT / "pieces.txt"


def compare(cell: Cell, *save: Path) -> list[object]:
    tokens = token_file(cell.lang, cell.millions)
    ours(
        cell._replace(epochs=1), token_file(cell.lang, 1)
    )  # Compiles the kernel, which happens once an install.
    own = ours(cell, tokens)
    tokens = _as_pieces(tokens) if cell.kind == "bpe" else tokens
    fasttext, gensim = peer("fasttext", cell, tokens, *save), peer("gensim", cell, tokens)
    seconds = [own.seconds, float(fasttext.output), float(gensim.output)]
    names = [f"{cell.kind} {cell.model} {cell.dim}", cell.threads, cell.lang]
    figures = [round(value, 1) for value in (*seconds, min(seconds[1:]) / own.seconds)]
    return [*names, *figures, round(own.peak_mb), round(fasttext.peak_mb)]


def matrix() -> None:
    rows: list[list] = []
    print_table(HEADER, (rows.append(compare(cell)) or rows[-1] for cell in MATRIX))
    ratios = [row[HEADER.index("ratio")] for row in rows]
    print(f"\nGeometric mean {geometric_mean(ratios):.1f}, lowest {min(ratios)}")


def large() -> None:
    print_table(HEADER, [compare(LARGE)])
