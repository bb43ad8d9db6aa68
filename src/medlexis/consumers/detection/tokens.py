"""The words of passages, and the hashes of their features. Each distinct word is looked at once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from medlexis.consumers.detection.views import Passage
from medlexis.consumers.drugs import DRUG
from medlexis.consumers.resources import Resources
from medlexis.core.tokeniser import TOKEN_PATTERNS
from medlexis.embeddings.ngrams import Ngrams
from medlexis.embeddings.store import word_keys

# The rows and the hashes of some features.
Found = tuple[np.ndarray, np.ndarray]

BLOCKS = ("words", "spelling", "context", "kinds")
_TOKEN = re.compile(f"({TOKEN_PATTERNS['words'].pattern})")
_SPELLING = Ngrams(2, 5, 2**32 - 1)
_LONGEST_WORD = 40
_PLAIN, _DRUG, _TERM, _MARKS = range(4)
_REACH, _NEAR, _KINDS_APART = 5, 2, 3
_MIX = np.uint64(0x9E3779B97F4A7C15)


def counted(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows), np.float32), places), shape)


class Tokens:
    """`bags` counts the words of each passage. A word counts as another inside a drug's name or a term.

    For each word, `in_term` flags those two cases, and `of_kind` the pattern of `kinds` that it fits.
    """

    def __init__(self, passages: Sequence[Passage], resources: Resources, kinds: Sequence[str]) -> None:
        starts = np.cumsum([0, *(len(passage.text) + 1 for passage in passages)])
        marked = np.zeros(starts[-1], np.int8)
        for base, passage in zip(starts.tolist(), passages, strict=False):
            for start, end, label in passage.terms:
                marked[base + start : base + end] = _DRUG if label == DRUG else _TERM
        pieces = _TOKEN.split(" ".join(passage.text for passage in passages))
        places = np.fromiter(map(len, pieces), np.intp, len(pieces)).cumsum()[:-1:2]
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        written = np.fromiter(map(numbers.__getitem__, pieces[1::2]), np.intp, len(places))
        distinct, self._ids = np.unique(_MARKS * written + marked[places], return_inverse=True)
        spelt, self._marks = np.divmod(distinct, _MARKS)
        self._rows = np.searchsorted(starts, places, "right") - 1
        forms = [form[:_LONGEST_WORD] for form in numbers]
        self._words = [forms[at].lower() for at in spelt.tolist()]
        first_kind = re.compile("".join(f"(?:{pattern})()|" for pattern in kinds)).match
        found = (match and match.lastindex for match in map(first_kind, self._words))
        self._kinds = np.array([kind or 0 for kind in found], np.intp)

        vectors = (
            resources.vectors.embed(forms) if resources.vectors else np.zeros((len(forms), 0), np.float32)
        )
        self.vectors = vectors[spelt]
        self.in_term = np.eye(_MARKS, dtype=np.float32)[self._marks, 1:]
        self.of_kind = np.eye(len(kinds) + 1, dtype=np.float32)[self._kinds, 1:]
        self.bags = counted(self._rows, self._ids, (len(passages), len(distinct)))

    def hashes(self) -> Iterator[tuple[str, Found]]:
        """For each block. The rows of `spelling` are words, and those of the others are passages."""
        keys, rows = word_keys(self._words)[self._ids], self._rows
        marks = self._marks[self._ids].astype(np.uint64)
        kinds = np.where(self._kinds, self._kinds + _MARKS, self._marks)[self._ids].astype(np.uint64)
        buckets, sizes = _SPELLING.of(self._words) if self._words else (keys, rows)
        blocks = (
            [(rows, keys), _pairs(rows, keys, 1)],
            [(np.repeat(np.arange(len(sizes)), sizes), buckets.astype(np.uint64))],
            _around(np.flatnonzero(marks == _DRUG), rows, np.where(marks, marks, keys)),
            _of_kinds(rows, kinds, keys),
        )
        for name, parts in zip(BLOCKS, blocks, strict=True):
            places, hashes = map(np.concatenate, zip(*parts, strict=True))
            yield name, (places, hashes)


def _pairs(rows: np.ndarray, keys: np.ndarray, apart: int, wanted: np.ndarray | bool = True) -> Found:
    kept = (rows[apart:] == rows[:-apart]) & wanted
    return rows[apart:][kept], (keys[:-apart] * _MIX + keys[apart:])[kept]


def _around(drugs: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> Iterator[Found]:
    """Each word near a drug, once with its side and once with its distance, if that is short."""
    for step in range(-_REACH, _REACH + 1):
        at = drugs[(drugs + step >= 0) & (drugs + step < len(keys))] + step
        at = at[rows[at] == rows[at - step]]
        for place in (step > 0, 3 + _NEAR + step if abs(step) <= _NEAR else 2):
            yield rows[at], keys[at] * _MIX + np.uint64(place)


def _of_kinds(rows: np.ndarray, kinds: np.ndarray, keys: np.ndarray) -> Iterator[Found]:
    """Each kind alone, with the next few kinds (drug, cause, symptom), and with the plain word beside it."""
    has = kinds > 0
    yield rows[has], kinds[has]
    yield from (_pairs(rows[has], kinds[has], apart) for apart in range(1, _KINDS_APART + 1))
    yield _pairs(rows, np.where(has, kinds, keys), 1, has[1:] != has[:-1])
