"""The real corpora, and their halves: rules are tuned on one and scored on the other."""

import hashlib
import json
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import data_folder

Record = dict[str, Any]


def corpus_files(pattern: str) -> list[Path]:
    return sorted((data_folder() / "corpora").glob(f"{pattern}.jsonl.xz"))


def name_of(path: Path) -> str:
    return f"{path.parent.name}/{path.name.removesuffix('.jsonl.xz')}"


def records(path: Path, half: str | None = None) -> Iterator[Record]:
    """All the records, or those of the `tuning` or the `scoring` half."""
    with lzma.open(path) as lines:
        for record in map(json.loads, lines):
            if half in (None, ("tuning", "scoring")[hashlib.sha1(record["id"].encode()).digest()[0] % 2]):
                yield record
