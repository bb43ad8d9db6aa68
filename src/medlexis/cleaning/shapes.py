"""Counting what each sentence is made of, for the filters to judge."""

from typing import NamedTuple

import numpy as np

from medlexis.cleaning.characters import (
    DIGIT,
    KINDS,
    LAST,
    LATIN,
    LETTER,
    LOWER,
    PUNCTUATION,
    SPACE,
    UPPER,
    bounds_of,
    code_points,
)
from medlexis.core.jit import kernel


class Shapes(NamedTuple):
    """One count a sentence in each array. Tokens lie between spaces."""

    characters: np.ndarray
    letters: np.ndarray
    latin: np.ndarray
    digits: np.ndarray
    symbols: np.ndarray  # Neither letters, digits nor the punctuation of medical prose.
    tokens: np.ndarray
    words: np.ndarray  # Two letters or more, and no digit or symbol.
    numbers: np.ndarray  # Digits and no letter.
    singles: np.ndarray  # One letter alone.
    scrambled: np.ndarray  # Small letters that alternate with capitals, digits or symbols.


def measure_shapes(sentences: list[str]) -> Shapes:
    counts = np.zeros((len(sentences), len(Shapes._fields)), np.int32)
    _count(code_points(" ".join(sentences) + " "), bounds_of([len(text) + 1 for text in sentences]), counts)
    return Shapes(*counts.T.copy())


@kernel
def _count(codes: np.ndarray, bounds: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(counts)):
        out = counts[row]
        size = letters = latin = digits = symbols = upsets = small = 0
        before = np.uint8(PUNCTUATION)
        for code in codes[bounds[row] : bounds[row + 1]]:
            if code != SPACE:
                kind = KINDS[min(code, LAST)]
                size += 1
                letters += kind & LETTER != 0
                latin += kind & LATIN != 0
                digits += kind & DIGIT != 0
                symbols += kind == 0
                small += kind & LOWER != 0
                upsets += (before & LOWER != 0) & ((kind & (UPPER | DIGIT) != 0) | (kind == 0))
                upsets += (kind & LOWER != 0) & ((before & DIGIT != 0) | (before == 0))
                before = kind
                continue
            out[0] += size
            out[1] += letters
            out[3] += digits
            out[4] += symbols
            out[5] += 1
            out[6] += (letters > 1) & (digits + symbols == 0)
            out[7] += (digits > 0) & (letters == 0)
            out[8] += (letters == 1) & (size == 1)
            out[9] += (upsets > 1) & (small > 1)
            size = letters = digits = symbols = upsets = small = 0
            before = np.uint8(PUNCTUATION)
        out[2] = latin
