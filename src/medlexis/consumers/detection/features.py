"""Passages as arrays. Whatever depends on a word alone is computed once for each distinct word."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from medlexis.consumers.detection.views import Passage
from medlexis.consumers.drugs import DRUG
from medlexis.core.tokeniser import TOKEN_PATTERNS
from medlexis.embeddings.ngrams import Ngrams
from medlexis.embeddings.store import word_keys
from medlexis.embeddings.vectors import Vectors

Arrays = dict[str, np.ndarray]
# The rows and the hashes of some features.
_Found = tuple[np.ndarray, np.ndarray]

BLOCKS = ("words", "spelling", "context")
_TOKEN = re.compile(f"({TOKEN_PATTERNS['words'].pattern})")
_SPELLING = Ngrams(2, 5, 2**32 - 1)
_LONGEST_WORD = 40
_PLAIN, _DRUG, _TERM = range(3)
_REACH, _NEAR = 5, 2
_MIX = np.uint64(0x9E3779B97F4A7C15)
# With fewer passages than this, a feature seen once is worth keeping.
_FEW_PASSAGES = 2000


@dataclass(frozen=True)
class Features:
    """`counts` has a matrix for each block. `bags` says which rows of `words` each passage holds."""

    counts: list[csr_array]
    dense: np.ndarray
    bags: csr_array
    words: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Features":
        return Features([block[rows] for block in self.counts], self.dense[rows], self.bags[rows], self.words)


def max_pooled(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The maximum of the rows between each two bounds, and zeros where there are none."""
    pooled = np.zeros((len(bounds) - 1, values.shape[1]), np.float32)
    filled = bounds[:-1] < bounds[1:]
    pooled[filled] = np.maximum.reduceat(values, bounds[:-1][filled])
    return pooled


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)


def _counted(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array(
        (np.ones(len(rows), np.float32), (rows.astype(np.int32), columns.astype(np.int32))), shape
    )


class _Tokens:
    """A word counts as another where it is part of a drug's name or of some other term."""

    def __init__(self, passages: Sequence[Passage], vectors: Vectors | None) -> None:
        starts = np.cumsum([0, *(len(passage.text) + 1 for passage in passages)])
        marked = np.zeros(starts[-1], np.int8)
        for base, passage in zip(starts.tolist(), passages, strict=False):
            for start, end, label in passage.terms:
                marked[base + start : base + end] = _DRUG if label == DRUG else _TERM
        pieces = _TOKEN.split(" ".join(passage.text for passage in passages))
        places = np.fromiter(map(len, pieces), np.intp, len(pieces)).cumsum()[:-1:2]
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        written = np.fromiter(map(numbers.__getitem__, pieces[1::2]), np.intp, len(places))
        distinct, self.ids = np.unique(3 * written + marked[places], return_inverse=True)
        forms = [form[:_LONGEST_WORD] for form in numbers]
        self.marks, self.rows = distinct % 3, np.searchsorted(starts, places, "right") - 1
        self.words = [forms[at].lower() for at in (distinct // 3).tolist()]
        self.vectors = (vectors.embed(forms) if vectors else np.zeros((len(forms), 0), np.float32))[
            distinct // 3
        ]
        self.bags = _counted(self.rows, self.ids, (len(passages), len(distinct)))

    def hashes(self) -> dict[str, _Found]:
        """For each block. The rows of `spelling` are words, and those of the others are passages."""
        keys, marks, rows = word_keys(self.words)[self.ids], self.marks[self.ids], self.rows
        paired = rows[1:] == rows[:-1]
        pairs = keys[:-1][paired] * _MIX + keys[1:][paired]
        buckets, sizes = _SPELLING.of(self.words) if self.words else (keys, rows)
        context = list(self._around_drugs(np.where(marks == _PLAIN, keys, marks.astype(np.uint64))))
        return {
            "words": (np.concatenate([rows, rows[1:][paired]]), np.concatenate([keys, pairs])),
            "spelling": (np.repeat(np.arange(len(sizes)), sizes), buckets),
            "context": (
                np.concatenate([at for at, _ in context]),
                np.concatenate([key for _, key in context]),
            ),
        }

    def _around_drugs(self, keys: np.ndarray) -> Iterator[_Found]:
        """Each word near a drug, once with its side and once with its distance, if that is short."""
        drugs = np.flatnonzero(self.marks[self.ids] == _DRUG)
        for step in range(-_REACH, _REACH + 1):
            at = drugs[(drugs + step >= 0) & (drugs + step < len(keys))] + step
            at = at[self.rows[at] == self.rows[at - step]]
            for place in (step > 0, 3 + _NEAR + step if abs(step) <= _NEAR else 2):
                yield self.rows[at], keys[at] * _MIX + np.uint64(place)


class Featuriser:
    """`arrays` holds each block's known hashes, the centre of the vectors, and the `probes`.

    The probes tell from a vector how like a drug or another term its word is, so they find
    brand names and lay words that the table lacks.
    """

    def __init__(self, vectors: Vectors | None, arrays: Arrays) -> None:
        self.vectors, self.arrays = vectors, arrays

    @classmethod
    def fitted(cls, vectors: Vectors | None, passages: Sequence[Passage]) -> Self:
        tokens, arrays = _Tokens(passages, vectors), {}
        for block, (rows, hashes) in tokens.hashes().items():
            known, columns = np.unique(hashes, return_inverse=True)
            seen = np.bincount(columns, tokens.bags.sum(axis=0)[rows] if block == "spelling" else None)
            arrays[block] = known[seen > (len(passages) >= _FEW_PASSAGES)]
        arrays["centre"] = tokens.vectors.sum(axis=0) / max(len(tokens.vectors), 1)
        words, kinds = _unit(tokens.vectors - arrays["centre"]), np.eye(3)[tokens.marks, 1:]
        probes = np.linalg.solve(
            words.T @ words + np.eye(words.shape[1]), words.T @ (kinds - kinds.mean(axis=0))
        )
        arrays["probes"] = (probes / (3 * (words @ probes).std(axis=0) + 1e-6)).astype(np.float32)
        return cls(vectors, arrays)

    def __call__(self, passages: Sequence[Passage]) -> Features:
        tokens, counts = _Tokens(passages, self.vectors), []
        bags = tokens.bags
        for block, (rows, hashes) in tokens.hashes().items():
            known = self.arrays[block]
            columns = np.searchsorted(known, hashes)
            found = np.append(known, ~known.dtype.type(0))[columns] == hashes
            found &= columns < len(known)
            matrix = _counted(rows[found], columns[found], (bags.shape[block == "spelling"], len(known)))
            counts.append(bags @ matrix if block == "spelling" else matrix)
            counts[-1].data = 1 + np.log(counts[-1].data)
        vectors = _unit(tokens.vectors - self.arrays["centre"])
        likeness, kinds = vectors @ self.arrays["probes"], np.eye(3, dtype=np.float32)[tokens.marks, 1:]
        dense = np.column_stack(
            [
                _unit(bags @ vectors),
                max_pooled(np.column_stack([likeness, kinds[:, 0]])[bags.indices], bags.indptr),
                np.log1p(bags.sum(axis=1)) - 2.5,
            ]
        )
        # Scaled so that each part of a word's row matters about as much at the start of training.
        words = np.column_stack([5 * vectors, 4 * likeness, 2 * kinds]) if self.vectors else vectors
        return Features(counts, dense.astype(np.float32), bags, words)
