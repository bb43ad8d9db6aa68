"""Finding for whom each clinical note counts. Copies are looked for whether or not dedup removes them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from medlexis.cleaning.characters import bounds_of
from medlexis.cleaning.dedup import Judge, candidates_by_row, locate
from medlexis.cleaning.index import ROW_BITS, read_shard_entries
from medlexis.cleaning.sift import Job, read_sifted
from medlexis.core.workspace import Stage
from medlexis.privacy.owners import owners_of


def _assign(
    out: Path, sifted: Sequence[Path], sources: Sequence[str], pairs: Sequence[Path], job: Job
) -> None:
    by_shard = [read_sifted(folder)["patient"] for folder in sifted]
    bounds = bounds_of([len(patients) for patients in by_shard])
    # A note that was carried forward with new results is still a copy, and so is the copy of a copy.
    settings = job.settings.but(dedup="near", threshold=job.band_threshold, profile="biomedical")
    judge = Judge(sifted, sources, replace(job, settings=settings))
    judge.kept = [np.ones(len(patients), bool) for patients in by_shard]
    notes = np.arange(bounds[-1])
    for shard in range(len(sifted)):
        for row, candidates in candidates_by_row(*read_shard_entries(pairs, shard)):
            if found := judge.match(shard << ROW_BITS | row, candidates):
                original_shard, original_row = locate(found[1])
                notes[bounds[shard] + row] = notes[bounds[original_shard] + original_row]
    patients = pa.concat_arrays([pa.array([], pa.string()), *by_shard]).dictionary_encode()
    hashes = np.array([*patients.dictionary.to_pylist(), ""], np.bytes_)
    owners = hashes[owners_of(notes, patients.indices.to_numpy())]
    out.mkdir()
    for shard, own in enumerate(np.split(owners, bounds[1:-1])):
        np.save(out / f"{shard}.npy", own)


ASSIGN_OWNERS = Stage("owners", 1, _assign)


def read_owners(folder: Path, shard: int) -> pa.Array:
    """Null where a note counts for nobody."""
    hashes = np.load(folder / f"{shard}.npy")
    return pa.array(hashes.astype(str), pa.string(), mask=hashes == b"")
