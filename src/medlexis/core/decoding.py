"""From files and bytes to text, and the limits on how much of it is taken."""

import codecs
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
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
_FREE_IN_MEMORY = 16 * MB
EXPANSION_RATIO = 200

_WIDE = re.compile(rb"\A(?:\xff\xfe|\xfe\xff)|\0")
_WIDE_ENCODINGS = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# In Windows-1251, Windows-1252 and KOI8-R alike, this swaps small letters and capitals.
_OTHER_CASE = bytes(code ^ 0x20 if code >= 0xC0 else code for code in range(256))


class LimitError(InputError):
    """An input is past a stated limit."""


def check_record_size(size: int, nodes: int = 0) -> None:
    """In memory, a tag, a JSON object or a cell takes far more than its bytes."""
    if size + 50 * nodes > RECORD_LIMIT:
        raise LimitError(f"a line, record or document is over {RECORD_LIMIT // MB} MB: split it")


def check_expansion(packed: int, expanded: int, *, in_memory: bool = False) -> None:
    if expanded > (_FREE_IN_MEMORY if in_memory else _FREE_EXPANSION) + EXPANSION_RATIO * packed:
        raise LimitError(f"it expands over {EXPANSION_RATIO} times: if that is right, unpack it first")


def check_zip_method(member: zipfile.ZipInfo) -> None:
    """zipfile puts no bound on what one read of a bzip2 or LZMA member gives."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise LimitError("it is zipped by a method other than Deflate: unpack it first")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Says which file was past a limit."""
    try:
        yield
    except LimitError as error:
        raise LimitError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None


def open_bytes(source: Path | BinaryIO) -> BinaryIO:
    """The content, decompressed. From a path, damage or too much expansion is an `InputError`."""
    if isinstance(source, Path):
        return stream_of(_content(source))
    return xopen(source, "rb", threads=0)


def _content(path: Path) -> Iterator[bytes]:
    line, size, held = 1, 0, []
    with path.open("rb") as file, naming(path):
        # xopen is shown no name, and so goes by the content: browsers unpack a `.gz` and keep its name.
        packed = _Blocks(blocks_of(file))
        try:
            content = open_bytes(io.BufferedReader(packed))
            while block := content.read(1 << 16):
                line, size = line + block.count(b"\n"), size + len(block)
                check_expansion(packed.given, size, in_memory=True)
                held.append(block)
                # What looks like a bomb is kept from the caller, which is far slower than the refusal.
                if size <= max(packed.given, EXPANSION_RATIO * (packed.given - MB)):
                    yield from held
                    held.clear()
            yield from held
        except (InputError, MemoryError):
            raise
        except Exception:  # Each decompressor has errors of its own.
            cause = "the compressed data is cut short or damaged after this line: copy or download it again"
            raise InputError(f"{path}, line {line}: {cause}") from None


def plain_name(name: str) -> str:
    """`Notes.CSV` for `Notes.CSV.gz`."""
    return name.rpartition(".")[0] if name.lower().endswith(COMPRESSED) else name


def plain_suffix(name: str) -> str:
    """`.csv` for `Notes.CSV.gz`."""
    return PurePosixPath(plain_name(name)).suffix.lower()


def declared_encoding(markup: bytes) -> str | None:
    """The legacy encoding that HTML, XML or an HTTP header names."""
    if not (found := re.search(rb"""(?i)(?:charset|encoding)=["']?(?!utf)(\w[\w-]{2,20})""", markup[:2048])):
        return None
    from chardet.registry import lookup_encoding

    name = lookup_encoding(found[1].decode())
    # As in browsers, Latin-1 stands for its Windows superset.
    return "cp1252" if name in ("iso8859-1", "ascii") else name


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, with a byte order mark or without, if a text that starts so is in either."""
    name = _WIDE.search(head, 0, 4096) and _likeliest(head, ["utf-8", "cp1252", *_WIDE_ENCODINGS])
    return name if name in _WIDE_ENCODINGS else None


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
    if wide := wide_encoding(head):
        blocks = (text.encode() for text in codecs.iterdecode(blocks, wide, "ignore"))
    for block in _whole_lines(blocks, end):
        yield _as_utf8(block.removeprefix(codecs.BOM_UTF8), languages, declared)


def _as_utf8(block: bytes, languages: Sequence[str], declared: str | None) -> bytes:
    with suppress(UnicodeDecodeError):
        block.decode()
        return block
    sound = (text := block.decode(errors="ignore")).encode()
    # UTF-8 with a character cut short, or a line pasted from elsewhere: the other lines must not suffer.
    if len(sound) - len(text) > 4 * (len(block) - len(sound)):
        lines = block.splitlines(keepends=True)
        return b"".join(_as_utf8(line, languages, declared) for line in lines) if len(lines) > 1 else sound
    return block.decode(_legacy_encoding(block, languages, declared), "ignore").encode()


def blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(MB), b"")


def stream_of(blocks: Iterable[bytes]) -> BinaryIO:
    return io.BufferedReader(_Blocks(blocks), 1 << 16)


class _Blocks(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._left = memoryview(b"")
        self.given = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(left))
        buffer[:size], self._left = left[:size], left[size:]
        self.given += size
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


def _legacy_encoding(block: bytes, languages: Sequence[str], declared: str | None) -> str:
    # Servers and editors declare cp1252 by default, so that one is only a candidate.
    if declared and declared != "cp1252":
        return declared
    known = [name for lang in languages for name in language_facts(lang, "encodings")["candidates"]]
    start = max(len(block) - len(block.lstrip(bytes(range(128)))) - 200, 0)
    letters = re.sub(rb"[^a-z\x80-\xff]+", b" ", b" %b " % block[start : start + 4096].lower())
    # The bytes in doubt and a little context: markup or English around them would outweigh them.
    sample = b" ".join(re.findall(rb"[ a-z]{0,25}(?:[\x80-\xff]+[ a-z]{0,25})+", letters)) + b" "
    # In both cases, or Russian in capitals would pass for small letters in another encoding.
    return _likeliest(sample + sample.translate(_OTHER_CASE), [declared, *known] if declared else known)


def _likeliest(sample: bytes, candidates: list[str]) -> str:
    import chardet

    found = chardet.detect(
        sample, max_bytes=8192, include_encodings=candidates, no_match_encoding=None, compat_names=False
    )
    return found["encoding"] or candidates[0]
