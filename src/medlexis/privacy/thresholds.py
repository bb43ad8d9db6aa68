"""Which words enough patients share, and how exactly a count may be told."""

from collections.abc import Iterable

import numpy as np

from medlexis.core.jit import kernel

NOBODY = 0


def shared_by(
    least: int, words: int, id_arrays: Iterable[np.ndarray], sentence_patients: np.ndarray
) -> np.ndarray:
    """For each word, whether `least` patients have it. The text is word numbers; -1 ends a sentence."""
    patients, found = np.zeros((words, least), np.uint64), np.zeros(words, np.int32)
    sentence = 0
    for ids in id_arrays:
        sentence += _note_patients(ids, sentence_patients[sentence:], patients, found)
    return found == least


@kernel
def _note_patients(ids: np.ndarray, writers: np.ndarray, patients: np.ndarray, found: np.ndarray) -> int:
    """Returns the number of sentences that ended."""
    sentence = 0
    for word in ids:
        if word < 0:
            sentence += 1
        elif found[word] < patients.shape[1] and writers[sentence] != NOBODY:
            known = False
            for patient in patients[word, : found[word]]:
                known |= patient == writers[sentence]
            if not known:
                patients[word, found[word]] = writers[sentence]
                found[word] += 1
    return sentence


def coarsened(counts: np.ndarray) -> np.ndarray:
    """To the nearest power of two, so that totals stay about right. Zero stays zero."""
    return (counts > 0) * 2 ** np.rint(np.log2(np.maximum(counts, 1))).astype(np.int64)


def rounded(total: int) -> int:
    """A total of documents or sentences, to two digits; under 100, to tens."""
    return round(total, -max(1, len(str(total)) - 2)) or min(total, 1) * 10
