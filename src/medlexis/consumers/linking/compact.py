"""Unit vectors as bytes, and their cosines."""

from typing import NamedTuple

import numpy as np

from medlexis.consumers.linking.encoder import lengths_of
from medlexis.consumers.linking.spelling import Lists
from medlexis.core.jit import kernel


class Compact(NamedTuple):
    """Row i is `codes[i] * scales[i] * lengths[i]`, and has length 1 without the last."""

    codes: np.ndarray
    scales: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Compact":
        peaks = np.abs(vectors).max(axis=1, keepdims=True) + np.float32(1e-12)
        codes = np.rint(vectors * (127 / peaks))
        return cls(codes.astype(np.int8), 1 / lengths_of(codes), lengths_of(vectors))

    def units(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.codes[rows] * self.scales[rows, None]


@kernel
def _dot(left: np.ndarray, row: int, right: np.ndarray, other: int) -> np.float32:
    total = np.int32(0)
    for column in range(left.shape[1]):
        total = np.int32(total + np.int32(left[row, column]) * np.int32(right[other, column]))
    return np.float32(total)


@kernel
def cosines(queries: Compact, stored: Compact, rows: np.ndarray) -> np.ndarray:
    """Of each query with each of its `rows`."""
    out = np.zeros(rows.shape, np.float32)
    for query in range(len(rows)):
        for place, row in enumerate(rows[query]):
            if row >= 0:
                product = _dot(queries.codes, query, stored.codes, row)
                out[query, place] = product * queries.scales[query] * stored.scales[row]
    return out


@kernel
def alignments(texts: Lists, own: Compact, names: Lists, words: Compact, rows: np.ndarray) -> np.ndarray:
    """How well each word of a text finds a partner in a name, on average, and the other way round."""
    out = np.zeros((2, *rows.shape), np.float32)
    for text in range(len(rows)):
        asked = texts.items[texts.starts[text] : texts.starts[text + 1]]
        partners = np.zeros(len(asked), np.float32)
        for place, row in enumerate(rows[text]):
            if row < 0:
                continue
            matched, total = 0.0, 1e-9
            for at in range(names.starts[row], names.starts[row + 1]):
                word, best = names.items[at], np.float32(0)
                for slot, other in enumerate(asked):
                    cosine = (
                        _dot(own.codes, other, words.codes, word) * own.scales[other] * words.scales[word]
                    )
                    best, partners[slot] = max(best, cosine), max(partners[slot], cosine)
                matched, total = matched + best * words.lengths[word], total + words.lengths[word]
            out[1, text, place] = matched / total
            matched, total = 0.0, 1e-9
            for slot, other in enumerate(asked):
                matched, total = matched + partners[slot] * own.lengths[other], total + own.lengths[other]
                partners[slot] = 0
            out[0, text, place] = matched / total
    return out
