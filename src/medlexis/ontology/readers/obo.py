"""OBO flat files. Only the tags that a term table uses are parsed, which is most of the speed."""

import re
from dataclasses import dataclass, field

from medlexis.core.progress import log
from medlexis.ontology.licences import open_licence
from medlexis.ontology.readers.annotations import LINKS, add_link, is_discarded, local_name, release_of
from medlexis.ontology.readers.reading import CUT_SHORT, Reading
from medlexis.ontology.rows import Fact, Term

_QUOTED = re.compile(r'"((?:[^"\\]++|\\.)*+)"\s*(?:(EXACT|BROAD|NARROW|RELATED)\b\s*)?([^\s\[{!]*)')
_UNQUOTED = re.compile(r"(.*?)(?:\s+\{\s*[\w:]+=.*\})?(?:\s+!(?:\s.*)?)?")
_ESCAPE = re.compile(r"\\(.)")
_TAG = re.compile(r"[\w-]+")
_SYNONYMS = {"synonym": "related"} | {f"{s}_synonym": s for s in ("exact", "broad", "narrow", "related")}
# A finished ontology lacks no parents. This many allows for a short one that was typed.
_MISSING_PARENTS_OF_A_CUT = 5


@dataclass
class _Stanza:
    kind: str
    line: int
    tags: list[tuple[int, str, str]] = field(default_factory=list)

    def first(self, wanted: str) -> str:
        return next((_plain(value) for _, tag, value in self.tags if tag == wanted), "")


def read_obo(reading: Reading) -> None:
    text = reading.text()
    header, *stanzas = _stanzas(reading, text)
    _read_header(reading, header)
    lang = reading.default_language(otherwise="en")
    terms = [stanza for stanza in stanzas if stanza.kind == "term"]
    for stanza in terms:
        _read_term(reading, stanza, lang, header.first("default-namespace"))
    if terms:
        _check_end(reading, terms, text)


def _stanzas(reading: Reading, text: str) -> list[_Stanza]:
    stanzas = [_Stanza("header", 1)]
    tags, seen = stanzas[0].tags, set()
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        tag, colon, value = line.partition(":")
        if colon and (tag in seen or _TAG.fullmatch(tag)):
            seen.add(tag)
            tags.append((number, tag, value.lstrip()))
        elif line.startswith("[") and line.endswith("]"):
            stanzas.append(_Stanza(line[1:-1].lower(), number))
            tags = stanzas[-1].tags
        elif line and not line.startswith("!"):
            raise reading.fault(
                number, "expected `tag: value` or `[Term]`: correct it, or copy the file again"
            )
    return stanzas


def _read_header(reading: Reading, header: _Stanza) -> None:
    reading.version = release_of(header.first("data-version")) or reading.version
    for _, tag, value in header.tags:
        name, _, rest = value.partition(" ")
        if tag == "property_value" and local_name(name) == "license":
            reading.licence = rest.removesuffix("xsd:string").strip(' "')
        elif tag == "remark" and not reading.licence and value.lower().startswith(("this work", "licen")):
            reading.licence = open_licence(value) or ""


def _read_term(reading: Reading, stanza: _Stanza, lang: str, namespace: str) -> None:
    concept = reading.concept(stanza.line, stanza.first("id"))
    obsolete = False
    for number, tag, value in stanza.tags:
        if tag == "name":
            reading.add(Term(concept, _plain(value), lang))
        elif tag == "def" or tag in _SYNONYMS:
            if not (parts := _QUOTED.match(value)):
                cause = f"the text of this {tag} lacks a quotation mark: add it, or copy the file again"
                raise reading.fault(number, cause)
            text, scope, term_type = _unescape(parts[1]), (parts[2] or "").lower(), parts[3]
            if tag == "def":
                reading.add(Term(concept, text, lang, "definition"))
            else:
                scope = scope or _SYNONYMS[tag]
                reading.add(
                    Term(concept, text, lang, "synonym", scope, term_type, obsolete=is_discarded(term_type))
                )
        elif tag in LINKS and value:
            add_link(reading, concept, tag, _unescape(value.split()[0]))
        elif tag == "property_value" and len(words := value.split()) > 1 and local_name(words[0]) in LINKS:
            add_link(reading, concept, local_name(words[0]), words[1].strip('"'))
        elif tag == "namespace":
            namespace = _plain(value)
        elif tag == "is_obsolete":
            obsolete = _plain(value).lower() == "true"
        elif tag == "id" and _plain(value) != stanza.first("id"):
            raise reading.fault(number, "a second id in one stanza: add the missing [Term] above it")
    reading.add(Fact(concept, "obsolete", "yes" if obsolete else "no"))
    if namespace:
        reading.add(Fact(concept, "types", namespace))


def _check_end(reading: Reading, terms: list[_Stanza], text: str) -> None:
    """OBO has no closing mark, so a cut shows only by an unfinished last term and by parents that never come."""
    ids = {term.first("id") for term in terms}
    own = tuple({id_.split(":")[0] + ":" for id_ in ids})
    parents = {value.split()[0] for term in terms for _, tag, value in term.tags if tag == "is_a" and value}
    missing = sum(parent.startswith(own) for parent in parents - ids)
    last = terms[-1]
    unfinished = not text.endswith("\n") or not (last.first("is_a") or last.first("is_obsolete"))
    if (unfinished and missing >= _MISSING_PARENTS_OF_A_CUT) or (
        len(last.tags) == 1 and not text.endswith("\n")
    ):
        raise reading.fault(text.rstrip().count("\n") + 1, CUT_SHORT)
    if missing:
        log.warning(f"{reading.path}: {missing:,} parents are not in the file: check that it is whole")


def _plain(value: str) -> str:
    """Without its qualifiers and comment."""
    if ("!" in value or "{" in value) and (parts := _UNQUOTED.fullmatch(" ".join(value.split()))):
        value = parts[1]
    return _unescape(value)


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: " " if found[1] in "nWt" else found[1], text) if "\\" in text else text
