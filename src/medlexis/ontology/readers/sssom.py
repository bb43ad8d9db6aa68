"""SSSOM mapping sets."""

import re

from medlexis.ontology.readers.annotations import PREDICATES, local_name, release_of
from medlexis.ontology.readers.named_columns import Lines
from medlexis.ontology.readers.reading import MEND, Reading
from medlexis.ontology.rows import Fact, Mapping, Term


def is_sssom(names: list[str]) -> bool:
    return {"subject_id", "predicate_id", "object_id"} <= set(names)


def read_sssom(reading: Reading, lines: Lines, comments: str) -> None:
    about = dict(re.findall(r"""^"?# ?(\w+): *["']*([^\s"';,]+)""", comments, re.M))
    reading.licence = about.get("license", "")
    reading.version = release_of(about.get("mapping_set_version", "")) or reading.version
    for line, row in lines:
        if row.get("predicate_modifier") or "sssom:NoTermFound" in (row["subject_id"], row["object_id"]):
            reading.skip("says that there is no match")
            continue
        subject, target = (reading.concept(line, row[side]) for side in ("subject_id", "object_id"))
        if not row["predicate_id"]:
            raise reading.fault(line, f"predicate_id is missing: {MEND}")
        reading.add(Mapping(subject, PREDICATES.get(local_name(row["predicate_id"]), "related"), target))
        if label := row.get("subject_label"):
            reading.add(Term(subject, label, reading.source.lang or "en", role="quoted"))
            # OBO ontologies rename a class when they retire it.
            if label.startswith("obsolete "):
                reading.add(Fact(subject, "obsolete", "yes"))
