"""Undoing page layout: odd spaces, invisible marks, bullets and hard line wraps."""

import numpy as np

from medlexis.cleaning.characters import DIGIT, KINDS, LAST, LETTER, LOWER, NEWLINE, SPACE, UPPER, code_points
from medlexis.core.jit import kernel

_DELETED, _BULLET, _UNKNOWN = 0, ord("•"), 0xFFFD
_LONG_LINE = 40
_WIDEST_PAGE = 160
_COMMA, _STOP, _BAR = ord(","), ord("."), ord("|")
_ENDINGS = code_points(".!?…:;|")
_DASHES = code_points("-–—−*")


def _plain_forms() -> np.ndarray:
    forms = np.arange(LAST + 1, dtype=np.uint32)
    for first, last in ((0, 0x1F), (0x7F, 0x9F), (0x200B, 0x200F), (0x202A, 0x202E), (0x2060, 0x206F)):
        forms[first : last + 1] = _DELETED
    forms[code_points("\xad\ufeff\ufe0e\ufe0f\ufffc\ufffe")] = _DELETED
    forms[np.strings.isspace(np.arange(LAST + 1, dtype=np.uint32).view("U1"))] = forms[0] = SPACE
    forms[code_points("\n\v\f\x85\u2028\u2029")] = NEWLINE
    forms[0xD800:0xE000] = _UNKNOWN
    # Fonts of symbols use private characters: for these signs, and otherwise nearly always for bullets.
    forms[0xE000:0xF900] = forms[code_points("●○◦▪▫■□◆◇♦►▶➢➤❖‣⁃✓✔")] = _BULLET
    symbols = (
        " ()+,./0123456789:;<=>[]%ABDabcdegklmpw\xa3\xab\xac\xad\xae\xaf\xb0\xb1\xb3\xb4\xb9\xbb\xd2\xd4"
    )
    signs = " ()+,./0123456789:;<=>[]%ΑΒΔαβχδεγκλμπω≤↔←↑→↓°±≥×≠≈®™"
    forms[code_points(symbols) + 0xF000] = code_points(signs)
    forms[0xF02D] = ord("–")
    forms[code_points("‐‑˂˃")] = code_points("--<>")
    return forms


_PLAIN = _plain_forms()


@kernel
def tidy(codes: np.ndarray) -> np.ndarray:
    """Plain characters, single spaces inside lines and none around them. A bullet becomes a blank line."""
    out = np.empty(2 * len(codes), np.uint32)
    size = breaks = 0
    spaced = False
    for index in range(len(codes)):
        code = _PLAIN[codes[index]] if codes[index] < LAST else codes[index]
        if code == SPACE:
            spaced = True
        elif code == NEWLINE:
            breaks += 1
        elif code == _BULLET and not _multiplies(codes, index):
            breaks = 2
        elif code != _DELETED:
            if size and (breaks or spaced):
                out[size] = NEWLINE if breaks else SPACE
                out[size + 1] = NEWLINE
                size += 2 if breaks > 1 else 1
            out[size] = code
            size += 1
            breaks, spaced = 0, False
    return out[:size]


@kernel
def _multiplies(codes: np.ndarray, index: int) -> bool:
    """As in 5•10⁹ and mg•h."""
    inside = 0 < index < len(codes) - 1 and codes[index] == _BULLET
    return inside and _is(codes[index - 1], LETTER | DIGIT) and _is(codes[index + 1], LETTER | DIGIT)


@kernel
def _is(code: int, kind: int) -> bool:
    return KINDS[min(code, LAST)] & kind != 0


@kernel
def unwrap(codes: np.ndarray) -> tuple[np.ndarray, int]:
    """Join the lines of tidy text that a margin broke. Also gives the number of joins."""
    breaks = np.empty(len(codes) + 1, np.int64)
    count = 0
    for index in range(len(codes)):
        breaks[count] = index
        count += codes[index] == NEWLINE
    width = _page_width(codes, breaks[:count])
    breaks[count] = len(codes)
    out = np.empty(len(codes) + 1, np.uint32)
    joins = start = size = 0
    for end in breaks[: count + 1]:
        if end > start:
            for index in range(end - start):
                out[size + index] = codes[start + index]
            size += end - start + 1
            gap = 2 if end < len(codes) and codes[end + 1] == NEWLINE else 1
            joined = end < len(codes) and _continues(codes[start:end], codes[end + gap :], width, gap > 1)
            out[size - 1] = SPACE if joined else NEWLINE
            joins += joined
        start = end + 1
    return out[: max(0, size - 1)], joins


@kernel
def _page_width(codes: np.ndarray, breaks: np.ndarray) -> int:
    """The usual length of a line that breaks in mid-sentence, or 0 if few long lines do."""
    counts = np.zeros(_WIDEST_PAGE, np.int64)
    long_lines = broken = start = 0
    for end in breaks:
        long_lines += end - start >= _LONG_LINE
        if _LONG_LINE <= end - start < _WIDEST_PAGE and _is(codes[end + 1], LOWER):
            counts[end - start] += _is(codes[end - 1], LETTER)
            broken += _is(codes[end - 1], LETTER)
        start = end + 1
    if broken < 2 or 5 * broken < long_lines:
        return 0
    width = seen = 0
    while 2 * seen < broken:
        width += 1
        seen += counts[width]
    return width


@kernel
def _continues(line: np.ndarray, rest: np.ndarray, width: int, after_blank: bool) -> bool:
    last, first = line[-1], rest[0]
    if first == _BAR or _starts_item(rest):
        return False
    full = width > 0 and len(line) >= 0.8 * width and not after_blank
    if _among(last, _ENDINGS):
        return full and last == _STOP  # It may be an abbreviation's: the splitter decides.
    if _is(first, LOWER):
        return last == _COMMA or len(line) >= _LONG_LINE or (width > 0 and not after_blank)
    if _is(first, UPPER):
        return full or (last == _COMMA and not after_blank)
    return full or (not after_blank and (last == _COMMA or (width > 0 and len(line) >= _LONG_LINE)))


@kernel
def _starts_item(rest: np.ndarray) -> bool:
    """As with "- ", "b) ", "12) " and "3.1. "."""
    end = 0
    while end < min(len(rest) - 2, 12) and (_is(rest[end], DIGIT) or rest[end] == _STOP):
        end += 1
    if end == 0 and _is(rest[0], LETTER):
        end = 1
    if end + 1 >= len(rest):
        return False
    if end == 0:
        return _among(rest[0], _DASHES) and rest[1] == SPACE
    return (rest[end] == ord(")") and rest[end + 1] == SPACE) or (
        rest[end - 1] == _STOP and rest[end] == SPACE
    )


@kernel
def _among(code: int, codes: np.ndarray) -> bool:
    found = False
    for other in codes:
        found |= code == other
    return found
