"""From files and bytes to text, and the limits on how much of it is taken."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO, TextIO

from xopen import xopen

from medlexis.core.errors import InputError
from medlexis.core.languages import language_facts

COMPRESSED = (".gz", ".xz", ".zst", ".bz2")
MB = 1 << 20
RECORD_LIMIT = 128 * MB
_FREE_EXPANSION = 256 * MB
EXPANSION_RATIO = 200

_WIDE_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


class LimitError(InputError):
    """An input is past a stated limit."""


def check_record_size(size: int) -> None:
    if size > RECORD_LIMIT:
        raise LimitError(f"a line, record or document is over {RECORD_LIMIT // MB} MB: split it")


def check_expansion(packed: int, expanded: int) -> None:
    if expanded > _FREE_EXPANSION + EXPANSION_RATIO * packed:
        raise LimitError(f"it expands over {EXPANSION_RATIO} times: if that is right, unpack it first")


def open_bytes(path: Path | BinaryIO) -> BinaryIO:
    """The content, decompressed."""
    return xopen(path, "rb", threads=0)


def plain_name(name: str) -> str:
    """`Notes.CSV` for `Notes.CSV.gz`."""
    return name.rpartition(".")[0] if name.lower().endswith(COMPRESSED) else name


def plain_suffix(name: str) -> str:
    """`.csv` for `Notes.CSV.gz`."""
    return PurePosixPath(plain_name(name)).suffix.lower()


def declared_encoding(markup: bytes) -> str | None:
    """The legacy encoding that HTML, XML or an HTTP header names."""
    from charset_normalizer.utils import any_specified_encoding

    name = any_specified_encoding(b" ".join(re.findall(rb"(?i)(?:charset|encoding)=.{3,20}", markup[:2048])))
    # As in browsers, Latin-1 stands for its Windows superset.
    return "cp1252" if name in ("latin_1", "ascii") else None if not name or name.startswith("utf") else name


def decode(data: bytes, languages: Sequence[str], declared: str | None = None) -> str:
    """Unicode, or a legacy encoding of one of the languages. Lines end in `\\n`."""
    return open_text(io.BytesIO(data), languages, declared).read()


def open_text(stream: BinaryIO, languages: Sequence[str], declared: str | None = None) -> TextIO:
    """As `decode`, in bounded memory."""
    return io.TextIOWrapper(stream_of(utf8_blocks(stream, languages, declared)), encoding="utf-8")


def utf8_blocks(
    stream: BinaryIO, languages: Sequence[str], declared: str | None = None, end: bytes = b"\n"
) -> Iterator[bytes]:
    """The text as UTF-8, in blocks cut after an `end`. Each is checked: a legacy byte may come late."""
    head = stream.read(MB)
    blocks: Iterable[bytes] = chain([head], blocks_of(stream))
    if head.startswith(_WIDE_MARKS):
        blocks = (text.encode() for text in codecs.iterdecode(blocks, "utf-16", "ignore"))
    for block in _whole_lines(blocks, end):
        block = block.removeprefix(codecs.BOM_UTF8)
        try:
            block.decode()
        except UnicodeDecodeError:
            block = block.decode(_legacy_encoding(block, languages, declared), "ignore").encode()
        yield block


def blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(MB), b"")


def stream_of(blocks: Iterable[bytes]) -> BinaryIO:
    return io.BufferedReader(_Blocks(blocks), 1 << 16)


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(left))
        buffer[:size], self._left = left[:size], left[size:]
        return size


def _whole_lines(blocks: Iterable[bytes], mark: bytes) -> Iterator[bytes]:
    """A file's short end stays with the block before: alone, it is too little to tell an encoding by."""
    held: list[bytes] = []
    for block in blocks:
        end = held and len(block) > MB // 8 and (block.find(mark) + 1 or block.find(b"\r") + 1)
        if end:
            yield b"".join([*held, block[:end]])
            held.clear()
        held.append(block[end or 0 :])
        check_record_size(sum(map(len, held)))
    yield b"".join(held)


def _legacy_encoding(sample: bytes, languages: Sequence[str], declared: str | None) -> str:
    from charset_normalizer import from_bytes

    # Servers and editors declare cp1252 by default, so that one is only a candidate.
    if declared and declared != "cp1252":
        return declared
    known = [name for lang in languages for name in language_facts(lang, "encodings")["candidates"]]
    candidates = [declared, *known] if declared else known
    # Its statistics need a few hundred bytes, and among them the bytes in doubt.
    start = max(len(sample) - len(sample.lstrip(bytes(range(128)))) - 200, 0)
    excerpt = sample[start : start + 4096] + b" "
    excerpt *= 1 + 256 // len(excerpt)
    best = from_bytes(
        excerpt, steps=1, chunk_size=4096, threshold=9, cp_isolation=candidates,
        preemptive_behaviour=False, language_threshold=0,
    ).best()  # fmt: skip
    return best.encoding if best else candidates[0]
