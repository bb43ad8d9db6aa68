"""OBO flat files. Undeclared synonym types and subsets, which real files have, are accepted."""

import re
from dataclasses import dataclass, field

from medlexis.core.progress import log
from medlexis.ontology.licences import open_licence
from medlexis.ontology.readers.annotations import LINKS, add_link, is_discarded, local_name, release_of
from medlexis.ontology.readers.reading import CUT_SHORT, MEND, Reading
from medlexis.ontology.rows import Fact, Term

_QUOTED = re.compile(r'"((?:[^"\\]++|\\.)*+)"\s*(?:(EXACT|BROAD|NARROW|RELATED)\b\s*)?([^\s\[{!]*)')
_UNQUOTED = re.compile(r'(.*?)(?: \{ ?[\w:]+=(?:[^{}"\\]|\\.|"(?:[^"\\]|\\.)*+")*+\}){0,9}(?: !(?: .*)?)?')
_ESCAPE = re.compile(r"\\(.)")
_TAG = re.compile(r"[\w-]+")
_SYNONYMS = {"synonym": "related"} | {f"{s}_synonym": s for s in ("exact", "broad", "narrow", "related")}
# Fewer than this many say nothing about whether a file is whole.
_MANY_PARENTS = 5


@dataclass(slots=True)
class _Stanza:
    kind: str
    line: int
    id: str = ""
    tags: list[tuple[int, str, str]] = field(default_factory=list)

    def values(self, wanted: str) -> list[str]:
        return [value for _, tag, value in self.tags if tag == wanted and value]


def read_obo(reading: Reading) -> None:
    text = reading.text()
    header, *stanzas = _stanzas(reading, text)
    _read_header(reading, header)
    lang = reading.default_language(otherwise="en")
    namespace = "".join(header.values("default-namespace")[:1])
    terms = [stanza for stanza in stanzas if stanza.kind == "term"]
    for stanza in terms:
        _read_term(reading, stanza, lang, namespace)
    if terms and terms[-1] is stanzas[-1]:
        _check_end(reading, terms, text)


def _stanzas(reading: Reading, text: str) -> list[_Stanza]:
    stanzas, seen = [stanza := _Stanza("header", 1)], set()
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        tag, colon, value = line.partition(":")
        if tag == "id":
            if stanza.id or stanza.kind == "header":
                raise reading.fault(number, "this id starts no stanza: add the missing [Term] above it")
            stanza.id = _plain(value.lstrip())
        elif colon and (tag in seen or _TAG.fullmatch(tag)):
            seen.add(tag)
            stanza.tags.append((number, tag, value.lstrip()))
        elif line[:1] == "[" and line[-1] == "]":
            stanzas.append(stanza := _Stanza(line[1:-1].lower(), number))
        elif line and line[0] != "!":
            raise reading.fault(number, f"expected `tag: value` or `[Term]`: {MEND}")
    return stanzas


def _read_header(reading: Reading, header: _Stanza) -> None:
    for _, tag, value in header.tags:
        name, _, rest = value.partition(" ")
        if tag == "data-version":
            reading.version = release_of(value)
        elif tag == "property_value" and local_name(name) == "license":
            reading.licence = rest.removesuffix("xsd:string").strip(' "')
        elif tag == "remark" and not reading.licence and value.lower().startswith(("this work", "licen")):
            reading.licence = open_licence(value) or ""


def _read_term(reading: Reading, stanza: _Stanza, lang: str, namespace: str) -> None:
    concept = reading.concept(stanza.line, stanza.id)
    obsolete = False
    for number, tag, value in stanza.tags:
        if tag == "name":
            reading.add(Term(concept, _plain(value), lang))
        elif tag == "def" or tag in _SYNONYMS:
            if not (parts := _QUOTED.match(value)):
                cause = f"the text of this {tag} lacks a quotation mark: {MEND}"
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
    reading.add(Fact(concept, "obsolete", "yes" if obsolete else "no"))
    if namespace:
        reading.add(Fact(concept, "types", namespace))


def _check_end(reading: Reading, terms: list[_Stanza], text: str) -> None:
    """OBO has no closing mark. A cut shows by two of: an open line, an unattached last term, lost parents."""
    ids, last = {term.id for term in terms}, terms[-1]
    own = tuple({id_.split(":")[0] + ":" for id_ in ids})
    parents = {value.split()[0] for term in terms for value in term.values("is_a")}
    missing = {parent for parent in parents - ids if parent.startswith(own)}
    above = {value.split()[0] for value in last.values("is_a")}
    is_open = not text.endswith("\n")
    is_root = last.id in parents and not missing
    is_attached = (above - missing if is_open else above) or is_root or last.values("is_obsolete")
    is_loose = not last.tags or (len(parents) >= _MANY_PARENTS and not is_attached)
    is_loose &= not text.endswith("\n\n")
    if is_open + is_loose + (len(missing) >= _MANY_PARENTS) >= 2:
        raise reading.fault(text.rstrip().count("\n") + 1, CUT_SHORT)
    if missing:
        log.warning(f"{reading.path}: {len(missing):,} parents are not in the file: check that it is whole")


def _plain(value: str) -> str:
    """Without its qualifiers and comment."""
    if ("!" in value or "{" in value) and (parts := _UNQUOTED.fullmatch(" ".join(value.split()))):
        value = parts[1]
    return _unescape(value)


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: " " if found[1] in "nWt" else found[1], text) if "\\" in text else text
