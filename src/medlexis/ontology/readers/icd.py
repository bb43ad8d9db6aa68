"""ICD-10 in XML: the WHO's ClaML, the ICD-10-CM tabular list, nested items, and GNU Health's records."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from medlexis.ontology.readers.reading import Reading
from medlexis.ontology.rows import Fact, Term

_RANGE_AT_END = re.compile(r"\([A-Z]\d\w(-[A-Z]\d\w)?\)$")


def _add(
    reading: Reading,
    node: Any,
    prefix: str,
    lang: str,
    *,
    code: str | None,
    title: str | None,
    level: str,
    parent: str | None,
    included: Iterable[str] = (),
) -> None:
    if not code or not title:
        raise reading.fault(node.sourceline, f"this <{node.tag}> lacks its code or its title: add it")
    concept = reading.concept(node.sourceline, code, prefix)
    reading.add(Term(concept, title, lang))
    reading.add(Fact(concept, "types", level))
    if parent and parent != code:
        reading.add(Fact(concept, "parents", reading.concept(node.sourceline, parent, prefix)))
    for term in included:
        reading.add(Term(concept, term, lang, "synonym", "narrow", "inclusion"))


def _level(code: str | None) -> str:
    return "subcategory" if "." in (code or "") else "category"


def read_items(reading: Reading, root: Any) -> None:
    prefix = "ICD10CM" if "cm" in root.tag.lower() else "ICD10"
    lang = reading.default_language(otherwise="en")
    # Looking anew among a parent's children for each of them would take quadratic time.
    code_of = cache(lambda node: node.findtext("name"))
    for item in root.iter("item"):
        code, title, parent = code_of(item), item.findtext("description"), code_of(item.getparent())
        _add(reading, item, prefix, lang, code=code, title=title, level=item.get("type", ""), parent=parent)


def read_tabular(reading: Reading, root: Any) -> None:
    codes: dict[Any, str | None] = {}

    def code_of(node: Any) -> str | None:
        if node not in codes:
            codes[node] = node.get("id") or node.findtext("name")
        return codes[node]

    reading.version = root.findtext("version", reading.version)
    for node in root.iter("chapter", "section", "diag"):
        code, title = code_of(node), node.findtext("desc", "")
        if node.tag == "section" and code == node.findtext("diag/name"):
            codes[node] = code_of(node.getparent())
            continue  # A block of one category is that category.
        _add(
            reading,
            node,
            "ICD10CM",
            "en",
            code=code,
            title=title if node.tag == "diag" else _RANGE_AT_END.sub("", title),
            level={"chapter": "chapter", "section": "block"}.get(node.tag) or _level(code),
            parent=code_of(node.getparent()),
            included=node.xpath("inclusionTerm/note/text()"),
        )


def read_claml(reading: Reading, root: Any) -> None:
    def labels(node: Any, kind: str) -> list[str]:
        found = node.xpath("Rubric[@kind=$kind]/Label", kind=kind)
        return [" ".join(label.xpath(".//text()[not(ancestor::Reference)]")) for label in found]

    reading.version = root.xpath("string(Title/@version)") or reading.version
    lang = reading.default_language(root.xpath("string(Class/Rubric/Label/@xml:lang)"))
    for node in root.iter("Class"):
        _add(
            reading,
            node,
            "ICD10",
            lang,
            code=node.get("code"),
            title=next(iter(labels(node, "preferredLong") + labels(node, "preferred")), None),
            level=node.get("kind", ""),
            parent=node.xpath("string(SuperClass/@code)"),
            included=labels(node, "inclusion"),
        )


def read_gnu_health(reading: Reading, root: Any) -> None:
    """Its `active` field says whether a code may be chosen, not whether it is retired."""
    for record in root.iterfind(".//record[@model='gnuhealth.pathology']"):
        fields = {field.get("name"): field.text for field in record}
        code = fields.get("code")
        parent = (code or "").partition(".")[0]
        _add(
            reading,
            record,
            "ICD10",
            "en",
            code=code,
            title=fields.get("name"),
            level=_level(code),
            parent=parent,
        )
