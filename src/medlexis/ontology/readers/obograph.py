"""OBO Graph JSON."""

from typing import Any

from medlexis.ontology.readers.annotations import LINKS, TEXTS, add_link, is_discarded, local_name, release_of
from medlexis.ontology.readers.reading import Reading, string
from medlexis.ontology.rows import Fact, Term


def read_obograph(reading: Reading, document: dict[str, Any], /) -> None:
    lang = reading.default_language(otherwise="en")
    about = document["graphs"][0].get("meta", {})
    reading.version = release_of(about.get("version", "")) or reading.version
    reading.licence = dict(_properties(about)).get("license", "")
    for graph in reading.entries(document, "graphs", ""):
        classes = set()
        for node in reading.entries(graph, "nodes", "id"):
            if node.get("type", "CLASS") == "CLASS" and "lbl" in node:
                classes.add(string(node["id"]))
                _read_node(reading, node, lang)
        for edge in reading.entries(graph, "edges", "sub"):
            if edge["sub"] in classes and local_name(edge["pred"]) in LINKS:
                add_link(
                    reading, reading.concept(None, edge["sub"]), local_name(edge["pred"]), string(edge["obj"])
                )


def _properties(meta: dict[str, Any]) -> list[tuple[str, str]]:
    return [
        (local_name(entry["pred"]), string(entry.get("val") or ""))
        for entry in meta.get("basicPropertyValues", ())
    ]


def _read_node(reading: Reading, node: dict[str, Any], lang: str) -> None:
    concept, meta = reading.concept(None, node["id"]), node.get("meta", {})
    reading.add(Term(concept, string(node["lbl"]), lang))
    reading.add(Fact(concept, "obsolete", "yes" if meta.get("deprecated") else "no"))
    if definition := meta.get("definition", {}).get("val"):
        reading.add(Term(concept, string(definition), lang, "definition"))
    for synonym in meta.get("synonyms", ()):
        kind, scope = TEXTS[local_name(synonym.get("pred", "hasSynonym"))]
        term_type = synonym.get("synonymType", "").rpartition("/")[2].rpartition("#")[2]
        reading.add(
            Term(
                concept,
                string(synonym["val"]),
                lang,
                kind,
                scope,
                term_type,
                obsolete=is_discarded(term_type),
            )
        )
    for name, value in [
        *_properties(meta),
        *(("xref", string(xref["val"])) for xref in meta.get("xrefs", ())),
    ]:
        if name in LINKS:
            add_link(reading, concept, name, value)
        elif name == "hasobonamespace":
            reading.add(Fact(concept, "types", value))
