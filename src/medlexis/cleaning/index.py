"""Pairs of numbers in files, sorted by the first, so that a task can read just its range from every shard.

A document's or a sentence's place is its shard's number and its row there, as one integer.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

ROW_BITS = 32
_ENTRIES_A_PARTITION = 500_000
_KEYS = 1 << 62

Range = tuple[int, int]


def keys_of(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> np.uint64(2)).astype(np.int64)


def in_order(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Two rows. Values with equal keys keep their order."""
    order = np.argsort(keys, kind="stable")
    return np.stack([keys[order], values[order]])


def write_index(path: Path, keys: np.ndarray, values: np.ndarray) -> None:
    with path.open("wb") as file:
        np.save(file, in_order(keys, values))


def read_range(path: Path, span: Range) -> np.ndarray:
    entries = np.load(path, mmap_mode="r")
    start, end = np.searchsorted(entries[0], span)
    return np.array(entries[:, start:end])


def placed(entries: np.ndarray, shard: int) -> np.ndarray:
    """With places for the rows that these entries' values are."""
    return entries + np.array([[0], [shard << ROW_BITS]])


def read_shard_entries(paths: Sequence[Path], shard: int) -> tuple[np.ndarray, np.ndarray]:
    """From indexes whose keys are places: the rows of this shard, and their values."""
    span = (shard << ROW_BITS, (shard + 1) << ROW_BITS)
    places, values = np.concatenate([read_range(path, span) for path in paths], axis=1)
    return places - span[0], values


def partitions(paths: Sequence[Path]) -> list[Range]:
    """Ranges of hashed keys that each hold a bounded number of these indexes' entries."""
    count = sum(np.load(path, mmap_mode="r").shape[1] for path in paths) // _ENTRIES_A_PARTITION + 1
    return list(pairwise(_KEYS * number // count for number in range(count + 1)))


def ranks(keys: np.ndarray) -> np.ndarray:
    """For each of these sorted keys, how many equal ones come before it."""
    rows = np.arange(len(keys))
    return rows - np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) != 0, rows, 0))
