"""Cutting a corpus's input into shards, and reading one.

Files are read in batches, in parallel, into parts of a bounded size in the workspace. A shard is one part.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import feather

from medlexis.core.decoding import COMPRESSED, MB
from medlexis.core.document import Document
from medlexis.core.fingerprints import file_digest, fingerprint
from medlexis.core.workspace import Stage, Workspace
from medlexis.corpora.files import extract, read_input
from medlexis.corpora.inputs import Input, find_inputs
from medlexis.corpora.records import Reading, Record, Records, Unreadable
from medlexis.corpora.sources import CorpusSettings, ReaderOptions

__all__ = ["Shard", "Unreadable", "plan_shards", "read_shard"]

SHARD_BYTES = 16 * MB
_COST_OF_A_RECORD = 256  # In bytes; it bounds the number of tiny ones in a shard.
_SCHEMA = pa.schema(
    [(name, pa.large_binary() if name == "data" else pa.large_string())
     for name in ("id", "text", "patient", "markup", "data", "reason")]
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Shard:
    source: str
    digest: str  # Of the content, names and reader settings.
    path: Path
    reading: Reading
    new_ids: dict[int, str]  # By row, for those whose id was used earlier in the source.


def plan_shards(corpus: CorpusSettings, workspace: Workspace) -> list[Shard]:
    """In a fixed order. On unchanged input this only takes the files' checksums."""
    tasks, readings, owners = [], {}, []
    for source in corpus.sources:
        reading = readings[source.name] = Reading(
            **{option: getattr(source, option) for option in ReaderOptions.model_fields},
            languages=corpus.lang,
            patient=corpus.patient,
            private=corpus.domain == "clinical",
        )
        for batch in _batches(find_inputs(source, corpus.lang)):
            content = [(file.name, file.named, _digest(file.path)) for file in batch]
            folders = [file.path.parent.name for file in batch] if corpus.patient == "folder" else None
            tasks.append(READ.task(batch, reading, depends_on=(content, folders, reading)))
            owners.append(source.name)
    parts: dict[str, list[Path]] = {name: [] for name in readings}
    for name, folder in zip(owners, workspace.run(tasks, "Reading"), strict=True):
        parts[name] += sorted(folder.iterdir())
    return [
        Shard(name, fingerprint(READ.version, name, reading, path.stem[7:], new_ids), path, reading, new_ids)
        for name, reading in readings.items()
        for path, new_ids in zip(parts[name], _new_ids(parts[name]), strict=True)
    ]


def read_shard(shard: Shard) -> Iterator[Document | Unreadable]:
    for row, (name, text, patient, markup, data, reason) in enumerate(_rows(shard.path)):
        name = shard.new_ids.get(row, name)
        stored = Unreadable(name, reason, text) if reason else Record(name, text, patient, markup, data)
        if shard.reading.patient == "document":
            patient = f"{shard.source}/{patient}"
        for found in extract(stored, shard.reading):
            yield (
                Document(name, shard.source, found.text, patient=patient)
                if isinstance(found, Record)
                else found
            )


def _digest(path: Path) -> str | None:
    with suppress(OSError):  # Reading it will report the cause.
        return file_digest(path)
    return None


def _likely_size(file: Input) -> int:
    size = 0
    with suppress(OSError):
        size = file.path.stat().st_size
    return _COST_OF_A_RECORD + size * (4 if file.name.lower().endswith((*COMPRESSED, ".zip", ".tgz")) else 1)


def _batches(files: Iterable[Input]) -> Iterator[list[Input]]:
    batch: list[Input] = []
    room = SHARD_BYTES
    for file in files:
        size = _likely_size(file)
        if batch and size > room:
            yield batch
            batch, room = [], SHARD_BYTES
        batch.append(file)
        room -= size
    yield batch


def _read_batch(out: Path, batch: list[Input], reading: Reading) -> None:
    out.mkdir()
    rows: list[tuple[object, ...]] = []
    number = size = 0
    for found in _records(batch, reading):
        if size >= SHARD_BYTES:
            _write_part(out, number, rows)
            rows, number, size = [], number + 1, 0
        if isinstance(found, Record):
            rows.append((found.id, found.text, found.patient, found.markup, found.data, None))
            size += len(found.text) + len(found.data)
        else:
            rows.append((found.name, found.detail, None, None, b"", found.reason))
        size += _COST_OF_A_RECORD
    if rows:
        _write_part(out, number, rows)


def _records(batch: list[Input], reading: Reading) -> Records:
    # The slow extraction of a big archive's pages waits for `read_shard`, so that workers share it.
    is_big = _likely_size(batch[0]) > SHARD_BYTES
    for file in batch:
        for found in read_input(file, reading):
            if is_big and isinstance(found, Record) and found.markup:
                yield found
            else:
                yield from extract(found, reading)


READ = Stage("read", 1, _read_batch)


def _write_part(out: Path, number: int, rows: list[tuple[object, ...]]) -> None:
    """Its name ends in its checksum, so text added to a file leaves the earlier shards' digests alone."""
    table = pa.table(list(map(list, zip(*rows, strict=True))), schema=_SCHEMA)
    feather.write_feather(table, out / "part", compression="uncompressed")
    (out / "part").rename(out / f"{number:06d}-{file_digest(out / 'part')}.arrow")


def _rows(part: Path, columns: list[str] | None = None) -> Iterator[tuple[Any, ...]]:
    table = feather.read_table(part, columns, use_threads=False)
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def _new_ids(parts: list[Path]) -> Iterator[dict[int, str]]:
    """Records keep the ids that they came with; a second `7` becomes `7~2`. Holds 8 bytes a record."""

    def ids(part: Path) -> list[str]:
        return ["" if reason else name for name, reason in _rows(part, ["id", "reason"])]

    hashes = [np.fromiter(map(hash, ids(part)), np.int64) for part in parts]
    values, counts = np.unique(np.concatenate([np.empty(0, np.int64), *hashes]), return_counts=True)
    repeated = values[counts > 1]
    seen: Counter[str] = Counter()
    for part, hashed in zip(parts, hashes, strict=True):
        rows = np.flatnonzero(np.isin(hashed, repeated) & (hashed != hash(""))).tolist()
        names, new_ids = ids(part) if rows else [], {}
        for row in rows:
            seen[names[row]] += 1
            if seen[names[row]] > 1:
                new_ids[row] = f"{names[row]}~{seen[names[row]]}"
        yield new_ids
