"""What a stage counted, with examples. Tallies merge across shards."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa

_FILE = "tally.json"
_EXAMPLES = 6
_LISTED = {"unreadable": 1000, "pairs": 12}
_EXCERPT = 300


def excerpt(text: str) -> str:
    return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…"


class Tally:
    """A private one holds no examples, so that none can reach a report."""

    def __init__(self, *, private: bool = False) -> None:
        self.private = private
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.examples: dict[str, list[Any]] = {}

    def show(self, topic: str, examples: Iterable[Any]) -> None:
        """Of too many, those with the lowest hashes stay: a fair sample, whatever the order of merging."""
        if not self.private:
            found = {json.dumps(example): example for example in (*self.examples.get(topic, ()), *examples)}
            chosen = sorted(found, key=lambda text: (crc32(text.encode()), text))
            self.examples[topic] = [found[text] for text in chosen[: _LISTED.get(topic, _EXAMPLES)]]

    def drop_sentences(self, reason: str, sentences: pa.Array, dropped: np.ndarray) -> None:
        if len(rows := np.flatnonzero(dropped)):
            self.counts["dropped_sentences"][reason] += len(rows)
            self.show(reason, map(excerpt, sentences.take(rows[:: -(-len(rows) // _EXAMPLES)]).to_pylist()))

    def merge(self, counts: Mapping[str, Mapping[str, int]], examples: Mapping[str, list[Any]]) -> None:
        for topic, counted in counts.items():
            self.counts[topic].update(counted)
        for topic, shown in examples.items():
            self.show(topic, shown)

    def add(self, folder: Path) -> None:
        self.merge(**json.loads((folder / _FILE).read_bytes()))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps({"counts": self.counts, "examples": self.examples}))
