"""Text as arrays, and the kinds of character that kernels tell apart."""

import numpy as np
import pyarrow as pa

LOWER, UPPER, LETTER, DIGIT, LATIN, CYRILLIC, PUNCTUATION = (1 << bit for bit in range(7))
SPACE, NEWLINE = ord(" "), ord("\n")
# Tables end here, and every later character is looked up as this one.
LAST = 0xFFFF


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def text_of(codes: np.ndarray) -> str:
    return str(codes.data, "utf-32-le", "surrogatepass")


def utf8_of(strings: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of all the strings, and where each starts and the last ends."""
    _, offsets, data = strings.buffers()
    return np.frombuffer(data, np.uint8), np.frombuffer(
        offsets, np.int64, len(strings) + 1, 8 * strings.offset
    )


def bounds_of(lengths: np.ndarray | list[int]) -> np.ndarray:
    """Where each of these consecutive runs starts, and the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _kinds() -> np.ndarray:
    every = np.arange(LAST + 1, dtype=np.uint32).view("U1")
    letter = np.strings.isalpha(every) & (every != "º") & (every != "ª")
    kinds = (
        letter * (LETTER + LOWER * np.strings.islower(every) + UPPER * np.strings.isupper(every))
        + LATIN * (letter & (every < "ɐ"))
        + CYRILLIC * (letter & (every >= "Ѐ") & (every <= "ԯ"))
        + DIGIT * np.strings.isdigit(every)
    ).astype(np.uint8)
    kinds[code_points(".,;:!?¿¡()[]\"'«»“”„‘’-‐‑–—−/%+<>=≤≥±×·°ºª№…′®™↑↓→")] = PUNCTUATION
    return kinds


KINDS = _kinds()
