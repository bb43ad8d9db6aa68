"""Mentions, and the files that hold them: lists, tables (BioNNE-L's among them), PubTator and brat."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from medlexis.core.decoding import MB, RECORD_LIMIT, LimitError, decode, open_bytes, plain_name, plain_suffix
from medlexis.core.errors import InputError
from medlexis.core.languages import supported_languages
from medlexis.core.tables import HeaderError, read_table
from medlexis.ontology.facts import meanings

_NO_CONCEPT = {"", "-", "-1", "nil", "none", "nan", "cuiless", "cui-less", "concept_less"}
_MENTION_COLUMNS = ("mention", "mención", "mencion", "упоминание", "text", "term")
_CONCEPT_COLUMNS = ("umls_cui", "concept", "concept id")
_HEAD = 20
_PASSAGE = re.compile(r"([^|\t]+)\|[ta]\|(.*)")
_BRAT_SPAN = re.compile(r"(T+\d+)\s+(.+?)[ \t](\d+ \d+(?:;\d+ \d+)*)(?:\t| {2,})(.*)")
_BRAT_LINK = re.compile(r"(?:N\d+\t\S+ (T\d+) (\S+)|#\d+\tAnnotatorNotes (T\d+)\t\W*([\w:.]*\d[\w:.|+]*))")
_CODE = re.compile(r"[A-Z]?\d{6,}")


class Mention(NamedTuple):
    """`concepts` is its label: several for a composite mention, none for "no concept".

    `spans` is its place in `document`, as `10-14` or `10-14,30-38`.
    """

    text: str
    concepts: tuple[str, ...] = ()
    document_id: str = ""
    document: str = ""
    spans: str = ""
    type: str = ""

    @property
    def extent(self) -> tuple[int, int] | None:
        offsets = [int(number) for number in re.findall(r"\d+", self.spans)]
        return (min(offsets), max(offsets)) if offsets else None


Labelled = str | PathLike[str] | Iterable[Mention] | None


def labelled_mentions(source: Labelled) -> list[Mention]:
    return read_mentions(source) if isinstance(source, str | PathLike) else list(source or ())


def words_key(text: str) -> str:
    return " ".join(text.lower().split())


def _content(path: Path) -> bytes:
    """Read once, since it may be a pipe."""
    with open_bytes(io.BytesIO(sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes())) as stream:
        try:
            content = stream.read(RECORD_LIMIT + 1)
        except Exception:  # Each decompressor has errors of its own.
            raise InputError(f"{path} is damaged: copy it again") from None
    if len(content) > RECORD_LIMIT:
        raise LimitError(f"{path} is over {RECORD_LIMIT // MB} MB: split it")
    return content


def read_text(path: Path) -> str:
    return decode(_content(path), supported_languages())


def read_mentions(
    path: str | PathLike[str], texts: Path | None = None, labelled: bool = True
) -> list[Mention]:
    """`texts` is a folder with a `<document_id>.txt` for each document of a table.

    Unless `labelled`, a file in no other format is a mention a line.
    """
    path = Path(path)
    if path.is_dir() or plain_suffix(path.name) == ".ann":
        files = sorted(path.rglob("*.ann")) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} has no brat .ann file: give a file of mentions")
        mentions = [mention for file in files for mention in _brat(file)]
    else:
        content, is_text = _content(path), plain_suffix(path.name) not in (".xlsx", ".parquet")
        lines = decode(content, supported_languages()).split("\n") if is_text else []
        head = list(islice(filter(str.strip, lines), _HEAD))
        if any(map(_PASSAGE.fullmatch, head)):
            mentions = list(_pubtator(path, lines))
        elif labelled or not is_text or any(_is_header(re.split("[\t,;|]", line.lower())) for line in head):
            mentions = list(_table(path, content, texts, labelled))
        elif any("\0" in line for line in head):
            raise InputError(f"{path} is not text: give a mention a line, a table, PubTator or brat")
        else:
            mentions = [Mention(" ".join(line.split())) for line in lines if line.strip()]
    if labelled and not any(mention.concepts for mention in mentions):
        raise InputError(f"{path} has no mention with a concept: label some, or give another file")
    return mentions


def _concepts(cell: str) -> tuple[str, ...]:
    return tuple(
        part.strip() for part in re.split(r"[|+](?=.)", cell) if part.strip().lower() not in _NO_CONCEPT
    )


def _columns(names: list[str]) -> tuple[str | None, str | None]:
    """Those of the mention and of its concept."""
    meaning = meanings("columns")
    texts = (*_MENTION_COLUMNS, *(name for name in meaning if meaning[name] == "term"))
    ids = (*_CONCEPT_COLUMNS, *(name for name in meaning if meaning[name] == "id"))
    found = ([name for name in wanted if name in names] for wanted in (texts, ids))
    text, concept = (each[0] if each else None for each in found)
    return text, concept


def _is_header(names: list[str]) -> bool:
    names = [name.strip(' "') for name in names]
    text, concept = _columns(names)
    return bool(text and (concept or "document_id" in names or text == "mention"))


def _table(path: Path, content: bytes, texts: Path | None, labelled: bool) -> Iterator[Mention]:
    files = {file.stem: file for file in texts.rglob("*.txt")} if texts else {}

    @cache
    def document(name: str) -> str:
        if texts and name not in files:
            raise InputError(
                f"{texts} has no {name}.txt, which {path} refers to: add it, or leave --texts out"
            )
        return read_text(files[name]) if texts else ""

    columns = None
    try:
        for line, row in read_table(io.BytesIO(content), path.name, supported_languages(), _is_header):
            columns = columns or _columns(list(row))
            text, concept = (row.get(name or "", "") for name in columns)
            if not text and labelled:
                raise InputError(f"{path}, line {line}: the mention is empty: fill it in, or remove the row")
            name, spans, kind = (row.get(column, "") for column in ("document_id", "spans", "entity_type"))
            yield Mention(
                " ".join(text.split()), _concepts(concept), name, document(name) if name else "", spans, kind
            )
    except HeaderError:
        raise InputError(f"{path} has no header with `mention` and `concept_id`: add one") from None


def _pubtator(path: Path, lines: list[str]) -> Iterator[Mention]:
    current, document = "", ""
    for number, line in enumerate(lines, 1):
        cells = line.split("\t")
        if passage := _PASSAGE.fullmatch(line):
            current, document = (
                passage[1],
                f"{document} {passage[2]}" if passage[1] == current else passage[2],
            )
        elif len(cells) >= 5 and cells[0] == current and cells[1].isdigit() and cells[2].isdigit():
            yield Mention(
                cells[3],
                _concepts("".join(cells[5:6])),
                current,
                document,
                f"{cells[1]}-{cells[2]}",
                cells[4],
            )
        elif line.strip() and (len(cells) < 4 or cells[1].isdigit()):  # The others are relations.
            raise InputError(f"{path}, line {number}: not a PubTator passage or annotation: correct it")


def _brat(path: Path) -> Iterator[Mention]:
    """A concept comes from a normalisation, else from a note, else from a type that is a code."""
    beside = path.with_name(plain_name(path.name)).with_suffix(".txt")
    document = read_text(beside) if beside.exists() else ""
    spans = []
    links: dict[str, str] = {}
    notes: dict[str, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if span := _BRAT_SPAN.fullmatch(line):
            spans.append(span)
        elif line.startswith("T"):
            raise InputError(f"{path}, line {number}: not a brat span with its text: correct it")
        elif (link := _BRAT_LINK.match(line)) and link[1]:
            links[link[1]] = f"{links.get(link[1], '')}|{link[2]}"
        elif link:
            notes.setdefault(link[3], link[4])
    for name, kind, places, text in (span.groups() for span in spans):
        label = links.get(name) or notes.get(name) or "|".join(_CODE.findall(kind))
        yield Mention(
            text, _concepts(label), beside.stem, document, places.replace(" ", "-").replace(";", ","), kind
        )
