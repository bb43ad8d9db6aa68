"""BioSyn's dictionaries, such as MEDIC: lines of `id|other id||name|synonym`."""

import re

from medlexis.ontology.readers.reading import MEND, Reading
from medlexis.ontology.rows import Fact, Term

_MEDIC_LINE = re.compile(r"^[CD]\d{6}[\d|]*\|\|", re.M)


def read_biosyn(reading: Reading) -> None:
    text = reading.text()
    is_medic = bool(_MEDIC_LINE.search(text))
    is_english = is_medic and (text.isascii() or "medic_" in reading.name.lower())
    lang = reading.default_language(otherwise="en" if is_english else None)
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        codes, _, names = line.strip().partition("||")
        if not names:
            raise reading.fault(number, f"expected `id||name`: {MEND}")
        concept, *others = (
            reading.concept(number, code, ("OMIM" if code.isdigit() else "MESH") if is_medic else "")
            for code in codes.split("|")
        )
        for name in names.split("|"):
            reading.add(Term(concept, name, lang))
        for other in others:
            reading.add(Fact(concept, "alt_ids", other))
    if not text.endswith("\n"):
        reading.doubt_open_end(text.count("\n") + 1)
