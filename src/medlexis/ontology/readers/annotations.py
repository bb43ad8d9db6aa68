"""The annotation properties that OBO, OWL, SKOS and their translations share."""

import re
from functools import cache

from medlexis.ontology.identifiers import usual_prefix
from medlexis.ontology.readers.reading import Reading
from medlexis.ontology.rows import Fact, Mapping

# By local name in lower case: the kind and scope of a text.
TEXTS = {
    "label": ("preferred", "exact"),
    "preflabel": ("preferred", "exact"),
    "altlabel": ("synonym", "exact"),
    "hiddenlabel": ("synonym", "exact"),
    "0000118": ("synonym", "exact"),
    "hasexactsynonym": ("synonym", "exact"),
    "hasbroadsynonym": ("synonym", "broad"),
    "hasnarrowsynonym": ("synonym", "narrow"),
    "hasrelatedsynonym": ("synonym", "related"),
    "hassynonym": ("synonym", "related"),
    "definition": ("definition", "exact"),
    "0000115": ("definition", "exact"),
}
FACTS = {
    "is_a": "parents",
    "subclassof": "parents",
    "broader": "parents",
    "0100001": "replaced_by",
    "replaced_by": "replaced_by",
    "isreplacedby": "replaced_by",
    "alt_id": "alt_ids",
    "hasalternativeid": "alt_ids",
}
PREDICATES = {
    "exactmatch": "exact",
    "equivalentclass": "exact",
    "equivalent_to": "exact",
    "sameas": "exact",
    "closematch": "close",
    "broadmatch": "broad",
    "narrowmatch": "narrow",
    "relatedmatch": "related",
    "hasdbxref": "xref",
    "xref": "xref",
}
LINKS = FACTS.keys() | PREDICATES.keys()


@cache
def local_name(iri: str) -> str:
    """`label` for `rdfs:label` or its address; `0000115` for `IAO:0000115` or `obo:IAO_0000115`."""
    return re.split("[/#:]|IAO_", iri)[-1].lower()


def add_link(reading: Reading, concept: str, name: str, written: str) -> None:
    """A parent, successor, earlier id or mapping, by the local name of its property."""
    target = reading.ids.curie(written)
    if target is None:
        reading.skip("link to something that is not an id")
    elif name in FACTS:
        if target != "owl:Thing":
            reading.add(Fact(concept, FACTS[name], target))
    else:
        predicate, trusted = PREDICATES[name], reading.source.exact_xrefs or ()
        if predicate == "xref" and any(
            usual_prefix(p) == usual_prefix(target.split(":")[0]) for p in trusted
        ):
            predicate = "exact"
        reading.add(Mapping(concept, predicate, target))


@cache
def is_discarded(term_type: str) -> bool:
    """Whether a synonym's type says that it is no longer used, as HPO's and Mondo's can."""
    return any(word in term_type.lower() for word in ("obsolete", "deprecated"))


def release_of(version: str) -> str:
    """The date in an address such as hp/releases/2025-01-16/hp.owl."""
    return found[0] if (found := re.search(r"\d{4}-\d\d-\d\d", version)) else version
