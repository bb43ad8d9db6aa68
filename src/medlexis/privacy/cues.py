"""One pass over a text that finds the few places where a masking rule can apply."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from medlexis.core.jit import kernel

# Cues that are no words: four digits close together, `@`, a capital with its stop, a stop inside a word.
SIGNS = {"<digits>": 1, "<at>": 2, "<initial>": 3, "<dot>": 4}
_DIGITS, _AT, _INITIAL, _DOT = SIGNS.values()
_LAST, _SLOTS = 0x52F, 1 << 16  # Latin, Greek and Cyrillic letters end at the first.
_ODD = 0x1E3779B97F4A7C15
_PLAIN = {
    code: ord(unicodedata.normalize("NFD", chr(code).lower())[0])
    for code in range(_LAST)
    if chr(code).isalpha() and chr(code) not in "ºª"
}
_LETTERS = np.array([_PLAIN.get(code, 0) for code in range(_LAST + 1)], np.int64)
_CAPITALS = np.array([chr(code).isupper() for code in range(_LAST + 1)])
_JOINERS = np.array([chr(code) in " -–./()" for code in range(_LAST)] + [False])


@lru_cache(1 << 14)
def plain(word: str) -> str:
    """In lower case and without accents, which people leave out."""
    return word.translate(_PLAIN)


def key_of(cue: str) -> int:
    """Of a sign, a word, or `-` and the last three letters of a capitalised word."""
    if cue in SIGNS:
        return SIGNS[cue]
    key = 0
    for letter in plain(cue):
        key = (key << 11 | ord(letter)) if cue[0] == "-" else (key + ord(letter)) * _ODD
    return key % (1 << 33 if cue[0] == "-" else 1 << 63)


class Finder:
    def __init__(self, keys: Iterable[int]) -> None:
        self._wanted = np.zeros(_SLOTS, bool)
        self._wanted[[key % (_SLOTS - 1) for key in keys]] = True

    def __call__(self, codes: np.ndarray) -> list[list[int]]:
        """The start and key of each wanted cue, and of a few others."""
        return _find(codes, self._wanted).tolist()


@kernel
def _find(codes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    found = np.empty((len(codes) + 16, 2), np.int64)
    count = at = 0
    while at < len(codes):
        start, word, ending, sign = at, 0, 0, 0
        while at < len(codes) and _LETTERS[min(codes[at], _LAST)]:
            letter = _LETTERS[codes[at]]
            word, ending = (word + letter) * _ODD, ending << 11 | letter
            at += 1
        if at > start:
            if _CAPITALS[codes[start]]:
                stop = at < len(codes) and codes[at] == ord(".")
                sign = ending & (1 << 33) - 1 if at > start + 3 else _INITIAL * (stop and at == start + 1)
            elif start and codes[start - 1] == ord("."):
                sign = _DOT
        elif ord("0") <= codes[at] <= ord("9"):
            digits = 0
            for code in codes[at : at + 10]:
                if ord("0") <= code <= ord("9"):
                    digits += 1
                elif not _JOINERS[min(code, _LAST)]:
                    break
            sign = _DIGITS * (digits >= 4)
            while at < len(codes) and ord("0") <= codes[at] <= ord("9"):
                at += 1
        else:
            sign = _AT * (codes[at] == ord("@"))
            at += 1
        for key in (word & 0x7FFFFFFFFFFFFFFF, sign):
            if key and wanted[key % (_SLOTS - 1)]:
                found[count, 0], found[count, 1] = start, key
                count += 1
    return found[:count]
