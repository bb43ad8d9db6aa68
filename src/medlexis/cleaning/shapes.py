"""Counting what each sentence is made of, for the filters to judge."""

from typing import NamedTuple

import numpy as np

from medlexis.cleaning.characters import DIGIT, LATIN, LETTER, LOWER, PAUSE, SPACE, UPPER, kind_of
from medlexis.core.jit import kernel


class Shapes(NamedTuple):
    """One count a sentence in each array. Tokens lie between spaces."""

    letters: np.ndarray
    latin: np.ndarray
    digits: np.ndarray
    symbols: np.ndarray  # Neither letters, digits nor the punctuation of medical prose.
    signs: np.ndarray  # Those that program code can hardly do without.
    marks: np.ndarray  # Those that leader lines are drawn with.
    tokens: np.ndarray
    words: np.ndarray  # Two letters or more, and no digit or symbol.
    numbers: np.ndarray  # Digits and no letter.
    row: np.ndarray  # The most numbers in a row, with no word or comma between them.
    singles: np.ndarray  # One letter alone.
    scrambled: np.ndarray  # Small letters that alternate with capitals, digits or symbols.


def measure_shapes(codes: np.ndarray, spans: np.ndarray) -> Shapes:
    counts = np.zeros((len(spans), len(Shapes._fields)), np.int32)
    _count(codes, spans, counts)
    return Shapes(*counts.T.copy())


@kernel
def _count(codes: np.ndarray, spans: np.ndarray, counts: np.ndarray) -> None:
    for sentence in range(len(counts)):
        out = counts[sentence]
        end, last = spans[sentence]
        row = 0
        while end < last:
            size = letters = latin = digits = symbols = signs = marks = small = upsets = 0
            before = PAUSE
            for code in codes[end:last]:
                if code == SPACE:
                    break
                kind = kind_of(code)
                size += 1
                if kind & LOWER:
                    small += 1
                    upsets += (before & DIGIT != 0) | (before == 0)
                else:
                    letters += kind & LETTER != 0
                    digits += kind & DIGIT != 0
                    symbols += kind == 0
                    signs += code in (ord("<"), ord("="), ord(";"))
                    marks += code in (ord("."), ord("_"), ord("…"))
                    upsets += (before & LOWER != 0) & ((kind & (UPPER | DIGIT) != 0) | (kind == 0))
                latin += kind & LATIN != 0
                before = kind
            end += size + 1
            letters += small
            number = (digits > 0) & (letters == 0)
            row = 0 if letters else row + number
            out[0] += letters
            out[1] += latin
            out[2] += digits
            out[3] += symbols
            out[4] += signs
            out[5] += marks
            out[6] += 1
            out[7] += (letters > 1) & (digits + symbols == 0)
            out[8] += number
            out[9] = max(out[9], row)
            out[10] += (letters == 1) & (size == 1)
            out[11] += (upsets > 1) & (small > 1)
            row = 0 if before & PAUSE else row
