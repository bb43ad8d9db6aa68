"""Removing copies of documents. Equal hashes and MinHash bands propose pairs, and the texts decide.

One pass in the corpus's order compares each document with kept ones only, its own source's first. So every
removed document has a kept match, which two separate passes could not promise.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medlexis.cleaning.index import (
    ROW_BITS,
    Range,
    in_order,
    placed,
    ranks,
    read_range,
    read_shard_entries,
    write_index,
)
from medlexis.cleaning.patterns import UNITS
from medlexis.cleaning.shingles import distinct, hash_words, jaccard, shingles
from medlexis.cleaning.sift import BANDS, Job, read_sifted
from medlexis.cleaning.tally import Tally, excerpt
from medlexis.core.workspace import Stage

# Notes on one template can share a band by the thousand. These limits keep the work linear.
_LEADERS = 4  # The first members of a band's bucket, which each later one is paired with.
_COMPARISONS = 12

_KEPT = "kept.npy"
_VALUE = re.compile(rf"(?:[<>≤≥+−-] ?)?\d+(?:[.,/]\d+)*(?: ?{UNITS}(?:/\w+)*\b)?")


def _pair_up(out: Path, sifted: Sequence[Path], span: Range) -> None:
    entries = [placed(read_range(folder / BANDS, span), shard) for shard, folder in enumerate(sifted)]
    keys, places = in_order(*np.concatenate(entries, axis=1))
    earlier = ranks(keys)
    followers = [np.flatnonzero(earlier > leader) for leader in range(_LEADERS)]
    leaders = [rows - earlier[rows] + leader for leader, rows in enumerate(followers)]
    write_index(out, places[np.concatenate(followers)], places[np.concatenate(leaders)])


PAIR_UP = Stage("pairs", 1, _pair_up)


def read_kept(verdicts: Path, shard: int) -> np.ndarray:
    return np.load(verdicts / str(shard) / _KEPT)


def candidates_by_row(rows: np.ndarray, candidates: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    rows, candidates = in_order(rows, candidates)
    for start, end in pairwise([*np.flatnonzero(ranks(rows) == 0), len(rows)]):
        yield int(rows[start]), candidates[start:end].tolist()


class Judge:
    """Holds a byte for each document, and the few texts last compared."""

    def __init__(self, sifted: Sequence[Path], sources: Sequence[str], job: Job) -> None:
        self.sources, self.job = sources, job
        self.kept: list[np.ndarray] = []
        self.documents = lru_cache(8)(lambda shard: read_sifted(sifted[shard]))
        self.hashes = lru_cache(256)(lambda shard: self.documents(shard)["hash"].to_numpy().copy())
        self.shingles = lru_cache(128)(lambda place: distinct(shingles(hash_words(self.lowered(place))[0])))
        self.values = lru_cache(256)(lambda place: _VALUE.findall(" ".join(self.lowered(place).to_pylist())))

    def field(self, place: int, name: str) -> pa.Scalar:
        shard, row = locate(place)
        return self.documents(shard)[name][row]

    def lowered(self, place: int) -> pa.LargeStringArray:
        return pc.utf8_lower(self.field(place, "sentences").values)

    def judge_shard(self, shard: int, rows: np.ndarray, candidates: np.ndarray, tally: Tally) -> np.ndarray:
        kept = np.ones(len(self.documents(shard)), bool)
        self.kept.append(kept)
        pairs: list[dict[str, object]] = []
        for row, earlier in candidates_by_row(rows, candidates) if self.job.settings.dedup != "off" else ():
            place = shard << ROW_BITS | row
            if found := self.match(place, earlier):
                kind, original, similarity = found
                own = self.sources[locate(original)[0]] == self.sources[shard]
                reason = kind if own else f"{kind}_across_sources"
                kept[row] = False
                tally.counts["dropped_documents"][reason] += 1
                tally.counts["dropped_sentences"][reason] += len(self.field(place, "sentences"))
                if len(pairs) < (3 if kind == "duplicate" else 12):
                    removed, stays = self.describe(place, original), self.describe(original, place)
                    pairs.append({"removed": removed, "kept": stays, "similarity": round(similarity, 3)})
        tally.show("pairs", pairs)
        return kept

    def match(self, place: int, candidates: list[int]) -> tuple[str, int, float] | None:
        """The kind of copy that this document is, of which kept one, and how similar."""
        shard, row = locate(place)
        found = []
        for other, bands in Counter(candidates).items():
            other_shard, other_row = locate(other)
            if self.kept[other_shard][other_row]:
                if self.hashes(other_shard)[other_row] == self.hashes(shard)[row]:
                    return "duplicate", other, 1.0
                found.append((-bands, other, self.sources[other_shard] != self.sources[shard]))
        if self.job.settings.dedup != "near":
            return None
        for _, other, _ in sorted(sorted(found)[:_COMPARISONS], key=lambda entry: entry[2]):
            similarity = jaccard(self.shingles(place), self.shingles(other))
            if similarity >= self.job.settings.threshold and not self.adds_values(place, other):
                return "near_duplicate", other, similarity
        return None

    def adds_values(self, place: int, original: int) -> bool:
        """Two notes that differ in a dose or a result are two notes, however alike their words."""
        if not self.job.profile.keeps_values:
            return False
        known = iter(self.values(original))  # `in` uses it up, so the values' order counts.
        return not all(value in known for value in self.values(place))

    def describe(self, place: int, other: int) -> dict[str, str]:
        """With the text from where the two first differ."""
        own, theirs = (self.field(at, "sentences").as_py() for at in (place, other))
        start = next(
            (row for row, pair in enumerate(zip(own, theirs, strict=False)) if pair[0] != pair[1]), 0
        )
        name = self.field(place, "id").as_py()
        return {
            "source": self.sources[locate(place)[0]],
            "id": name,
            "text": excerpt(" ".join(own[start:][:5])),
        }


def locate(place: int) -> tuple[int, int]:
    return divmod(place, 1 << ROW_BITS)


def _judge(
    out: Path, sifted: Sequence[Path], sources: Sequence[str], pairs: Sequence[Path], job: Job
) -> None:
    judge = Judge(sifted, sources, job)
    for shard in range(len(sifted)):
        tally = job.new_tally()
        kept = judge.judge_shard(shard, *read_shard_entries(pairs, shard), tally)
        tally.save(out / str(shard))
        np.save(out / str(shard) / _KEPT, kept)


JUDGE = Stage("verdicts", 1, _judge)
