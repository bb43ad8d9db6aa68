"""A vocabulary, and the corpus as a file of its ids."""

import json
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from medlexis.core.errors import InputError
from medlexis.core.files import write_json
from medlexis.core.jit import kernel
from medlexis.core.tokeniser import Tokeniser
from medlexis.core.workspace import Stage
from medlexis.embeddings.chunks import Chunks
from medlexis.embeddings.numbering import SENTENCE_END
from medlexis.embeddings.store import BPE_MODEL, COUNTS, WORDS, read_lines, write_lines

# The unit of shuffling: long enough that few windows are cut at its ends.
SEGMENT = 2048
# Anything longer is debris, such as a gene sequence or base64.
LONGEST_WORD = 256


class TokenStream:
    """Ids stay on disk, and are mapped only while a job reads them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.counts: np.ndarray = np.load(folder / COUNTS)
        self.corpus_tokens: int = json.loads((folder / "stream.json").read_bytes())["corpus_tokens"]
        self.segments = (folder / "ids").stat().st_size // (4 * SEGMENT)

    def words(self) -> list[str]:
        return read_lines(self.folder / WORDS)

    def read(self, segments: np.ndarray) -> np.ndarray:
        return np.asarray(
            np.memmap(self.folder / "ids", np.int32, "r").reshape(-1, SEGMENT)[segments]
        ).ravel()


class _Split(NamedTuple):
    """Text t consists of the next `lengths[t]` of `units`. A unit of -1 is left out."""

    lengths: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, lists: Sequence[Sequence[Any]], number: Callable[[Any], int] = int) -> "_Split":
        lengths = np.fromiter(map(len, lists), np.int32, len(lists))
        return cls(lengths, np.fromiter(map(number, chain.from_iterable(lists)), np.int32))

    def unit_counts(self, text_counts: np.ndarray, units: int) -> np.ndarray:
        return np.bincount(self.units, np.repeat(text_counts, self.lengths), units).astype(np.int64)

    def applied(self, id_arrays: Iterable[np.ndarray]) -> Iterable[np.ndarray]:
        starts = np.append(0, np.cumsum(self.lengths))
        return (_expand(ids, starts, self.units) for ids in id_arrays)


@kernel
def _expand(ids: np.ndarray, starts: np.ndarray, units: np.ndarray) -> np.ndarray:
    size = 0
    for text in ids:
        size += 1 if text == SENTENCE_END else starts[text + 1] - starts[text]
    expanded, size = np.empty(size, np.int32), 0
    for text in ids:
        if text == SENTENCE_END:
            expanded[size] = SENTENCE_END
            size += 1
        else:
            for at in range(starts[text], starts[text + 1]):
                expanded[size] = units[at]
                size += units[at] >= 0
    return expanded[:size]


def _vocabulary(chunks: Chunks, tokeniser: Tokeniser, min_count: int) -> tuple[list[str], np.ndarray, _Split]:
    """The words by falling count, their counts, and each chunk's words."""
    numbers: dict[str, int] = {}
    split = _Split.of(
        list(map(tokeniser, chunks.texts())), lambda word: numbers.setdefault(word, len(numbers))
    )
    words, counts = list(numbers), split.unit_counts(chunks.counts, len(numbers))
    fit = np.fromiter(map(len, words), np.int64, len(words)) <= LONGEST_WORD
    kept = np.flatnonzero(fit & (counts >= min_count))
    kept = kept[np.argsort(-counts[kept], kind="stable")]
    if len(kept) < 2:
        raise InputError(
            f"the text has {len(kept)} distinct words that occur at least {min_count} times, too few to "
            "train on: give more text, or lower --min-count"
        )
    ranks = np.full(len(words), -1, np.int32)
    ranks[kept] = np.arange(len(kept))
    return [words[at] for at in kept.tolist()], counts[kept], _Split(split.lengths, ranks[split.units])


def _write(out: Path, folder: Path, tokeniser: Tokeniser, min_count: int, bpe_size: int | None) -> None:
    out.mkdir()
    chunks = Chunks(folder)
    words, counts, split = _vocabulary(chunks, tokeniser, min_count)
    id_arrays, corpus_tokens = split.applied(chunks.ids()), split.lengths @ chunks.counts
    if bpe_size:
        from sentencepiece import SentencePieceProcessor

        from medlexis.embeddings.bpe import learn_bpe

        (out / BPE_MODEL).write_bytes(model := learn_bpe(words, counts, bpe_size))
        pieces = SentencePieceProcessor(model_proto=model)
        split = _Split.of(pieces.encode(words))
        words, counts = pieces.id_to_piece(list(range(len(pieces)))), split.unit_counts(counts, len(pieces))
        id_arrays, corpus_tokens = split.applied(id_arrays), counts.sum()
    with (out / "ids").open("wb") as file:
        for ids in id_arrays:
            file.write(ids.data)
        file.write(np.full(-(file.tell() // 4) % SEGMENT, SENTENCE_END, np.int32).data)
    write_lines(out / WORDS, words)
    np.save(out / COUNTS, counts)
    write_json(out / "stream.json", {"corpus_tokens": int(corpus_tokens)})


STREAM = Stage("stream", 1, _write)
