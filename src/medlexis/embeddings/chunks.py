"""Text as numbered chunks, made once for a whole grid.

A chunk is what lies between ASCII spaces. No token spans two, so each kind of model tokenises only
the distinct chunks, never the running text.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medlexis.core.decoding import open_bytes, open_text
from medlexis.core.languages import supported_languages
from medlexis.core.workspace import Stage
from medlexis.corpora.store import read_part
from medlexis.embeddings.store import read_lines, write_lines

SENTENCE_END = -1
_CHARACTERS_AT_ONCE = 2**21
_SENTENCES_AT_ONCE = 2**14
_IDS_AT_ONCE = 2**19


class Chunks:
    """A folder with the distinct chunks, their counts, and the text as their numbers."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.texts = read_lines(folder / "chunks.txt")
        self.counts = np.load(folder / "counts.npy")

    def ids(self) -> Iterator[np.ndarray]:
        with (self.folder / "ids").open("rb") as file:
            while len(ids := np.fromfile(file, np.int32, _IDS_AT_ONCE)):
                yield ids


def _write(out: Path, blocks: Iterable[tuple[list[str], Iterable[np.ndarray]]]) -> None:
    """Each block has chunks of its own, and ids that point into those."""
    out.mkdir()
    numbers: dict[str, int] = {}
    counts = np.zeros(0, np.int64)
    with (out / "ids").open("wb") as file:
        for texts, id_arrays in blocks:
            renumber = np.array([*(numbers.setdefault(text, len(numbers)) for text in texts), -1], np.int32)
            counts = np.pad(counts, (0, len(numbers) - len(counts)))
            for ids in id_arrays:
                file.write(renumber[ids])
                counts[renumber[:-1]] += np.bincount(ids + 1, minlength=len(renumber))[1:]
    write_lines(out / "chunks.txt", numbers)
    np.save(out / "counts.npy", counts)


def _number(sentences: pa.Array) -> tuple[list[str], list[np.ndarray]]:
    split = pc.ascii_split_whitespace(sentences)
    encoded = split.flatten().dictionary_encode()
    ids, ends = np.from_dlpack(encoded.indices), np.from_dlpack(split.offsets)[1:]
    return encoded.dictionary.to_pylist(), [np.insert(ids, ends, SENTENCE_END)]


def write_sentences(out: Path, sentences: pa.Array) -> None:
    starts = range(0, len(sentences), _SENTENCES_AT_ONCE)
    _write(out, (_number(sentences.slice(at, _SENTENCES_AT_ONCE)) for at in starts))


def _from_corpus_part(out: Path, part: Path, languages: Sequence[str]) -> None:
    table = read_part(part, ["lang", "sentences"])
    wanted = table["sentences"].filter(pc.is_in(table["lang"], pa.array(languages)))
    write_sentences(out, wanted.combine_chunks().flatten())


def _from_token_file(out: Path, path: Path) -> None:
    with open_bytes(path) as stream:
        text = open_text(stream, supported_languages())
        blocks = iter(lambda: text.readlines(_CHARACTERS_AT_ONCE), [])
        _write(out, (_number(pa.array(lines)) for lines in blocks))


def _merge(out: Path, folders: Sequence[Path]) -> None:
    _write(out, ((chunks.texts, chunks.ids()) for chunks in map(Chunks, folders)))


PART_CHUNKS = Stage("part-chunks", 1, _from_corpus_part)
FILE_CHUNKS = Stage("file-chunks", 1, _from_token_file)
MERGED_CHUNKS = Stage("merged-chunks", 1, _merge)
