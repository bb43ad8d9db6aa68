"""The last passes: capping repeated sentences, and writing what is left of each shard."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medlexis.cleaning.characters import bounds_of
from medlexis.cleaning.copies import read_owners
from medlexis.cleaning.dedup import read_kept
from medlexis.cleaning.index import (
    Range,
    in_order,
    placed,
    ranks,
    read_range,
    read_shard_entries,
    write_index,
)
from medlexis.cleaning.language import LANGUAGES
from medlexis.cleaning.sift import SENTENCES, Job, read_sifted
from medlexis.core.workspace import Stage
from medlexis.corpora.store import write_part

PART = "part.parquet"


def _cap_repeats(out: Path, sifted: Sequence[Path], verdicts: Path, span: Range, max_repeats: int) -> None:
    """Index the places of the first copies of each sentence."""
    entries = []
    for shard, folder in enumerate(sifted):
        found = read_range(folder / SENTENCES, span)
        owners = np.searchsorted(read_sifted(folder)["sentences"].offsets, found[1], "right") - 1
        found = found[:, read_kept(verdicts, shard)[owners]]
        # Capping each shard first bounds the memory that a very common sentence takes.
        entries.append(placed(found[:, ranks(found[0]) < max_repeats], shard))
    keys, places = in_order(*np.concatenate(entries, axis=1))
    first = places[ranks(keys) < max_repeats]
    write_index(out, first, first)


CAP_REPEATS = Stage("repeats", 1, _cap_repeats)


def _write_shard(
    out: Path,
    shard: int,
    source: str,
    sifted: Path,
    verdicts: Path,
    first_copies: Sequence[Path],
    patients: Path | None,
    job: Job,
) -> None:
    documents = read_sifted(sifted)
    sentences = documents["sentences"].flatten()
    owners = pc.list_parent_indices(documents["sentences"]).to_numpy()
    unique = read_kept(verdicts, shard)
    repeated = documents["cappable"].flatten().to_numpy(zero_copy_only=False) & unique[owners]
    repeated[read_shard_entries(first_copies, shard)[0]] = False
    kept = np.flatnonzero(unique[owners] & ~repeated)

    tally = job.new_tally()
    tally.drop_sentences("repeated", sentences, repeated)
    left = len(np.unique(owners[kept]))
    tally.counts["dropped_documents"]["repeated"] += int(unique.sum()) - left
    tally.counts["kept"].update(documents=left, sentences=len(kept))

    # One row for each language of a document.
    groups, kept = in_order(
        owners[kept] * len(LANGUAGES) + documents["languages"].flatten().to_numpy()[kept], kept
    )
    groups, sizes = np.unique(groups, return_counts=True)
    rows, languages = np.divmod(groups, len(LANGUAGES))
    for lang in np.unique(languages):
        tally.counts["documents_by_language"][LANGUAGES[lang]] = int((languages == lang).sum())
        tally.counts["sentences_by_language"][LANGUAGES[lang]] = int(sizes[languages == lang].sum())
    tally.save(out)
    if len(rows):
        columns = {
            "id": documents["id"].take(rows),
            "source": pa.repeat(source, len(rows)),
            "lang": pa.array(LANGUAGES).take(languages),
            "sentences": pa.LargeListArray.from_arrays(bounds_of(sizes), sentences.take(kept)),
            "patient": read_owners(patients, shard).take(rows) if patients else pa.nulls(len(rows)),
        }
        write_part(out / PART, pa.table(columns))


WRITE_SHARD = Stage("part", 1, _write_shard)
