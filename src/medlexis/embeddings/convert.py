"""Writing a model in another program's format."""

from os import PathLike
from pathlib import Path

from medlexis.core.errors import UsageError, suggest
from medlexis.core.files import atomic
from medlexis.embeddings.formats.fasttext import write_fasttext
from medlexis.embeddings.formats.word2vec import write_word2vec
from medlexis.embeddings.vectors import load

_WRITERS = {"fasttext": write_fasttext, "word2vec": write_word2vec}


def convert(model: str | PathLike[str], *, to: str, out: str | PathLike[str]) -> None:
    if to not in _WRITERS:
        raise UsageError(f"unknown format '{to}': {suggest(to, _WRITERS)}")
    if Path(out).is_dir():
        raise UsageError(f"{out} is a folder: give --out the name of a file")
    vectors = load(model)
    with atomic(Path(out)) as draft:
        _WRITERS[to](vectors, draft)
