"""fastText's character n-grams and their hash, for many words at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_FNV_START, _FNV_PRIME = np.uint32(2166136261), np.uint32(16777619)
_WORDS_AT_ONCE = 20_000


@dataclass(frozen=True, slots=True)
class Ngrams:
    shortest: int
    longest: int
    buckets: int

    def of(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The buckets of all the words' n-grams, word after word, and how many each word has."""
        parts = [self._of(words[at : at + _WORDS_AT_ONCE]) for at in range(0, len(words), _WORDS_AT_ONCE)]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def _of(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.fromiter(map(len, words), np.int32, len(words)) + 2
        ends = np.cumsum(lengths, dtype=np.int32)
        size = int(ends[-1])
        room = np.repeat(ends, lengths) - np.arange(size, dtype=np.int32)
        text = f"<{'><'.join(words)}>{' ' * self.longest}".encode(errors="surrogatepass")
        data = np.frombuffer(text, np.int8)
        starts = np.flatnonzero(data >= -64)  # All but UTF-8's continuation bytes.
        widths = np.diff(starts, append=len(data))
        # For each byte place in a character: what it adds to the hash, with no effect where it is absent.
        # fastText sign-extends each byte, unlike the textbook FNV-1a.
        steps = [
            (
                (data.take(starts + place, mode="clip") * (widths > place)).astype(np.uint32),
                np.where(widths > place, _FNV_PRIME, np.uint32(1)),
            )
            for place in range(widths.max())
        ]
        sizes = np.arange(self.shortest, self.longest + 1, dtype=np.int32)
        hashes = np.empty((size, len(sizes)), np.uint32)
        running = np.full(size, _FNV_START)
        for offset in range(self.longest):
            for byte, prime in steps:
                running ^= byte[offset : offset + size]
                running *= prime[offset : offset + size]
            if offset + 1 >= self.shortest:
                hashes[:, offset + 1 - self.shortest] = running % np.uint32(self.buckets)
        counts = np.maximum(lengths[:, None] - sizes + 1, 0).sum(axis=1)
        return hashes[room[:, None] >= sizes], counts
