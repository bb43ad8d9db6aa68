"""Pairs of names that mean the same, for pretraining an encoder on an ontology."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medlexis.ontology.columns import (
    among,
    encoded,
    equal,
    firsts,
    joined,
    matches,
    numpy,
    pair,
    ranked,
    text_numbers,
)


def synonym_pairs(terms: pa.Table) -> pa.Table:
    """Each exact synonym with the preferred term in its language, such as a MedDRA LLT with its PT."""
    terms = terms.filter(equal(terms["scope"], "exact"))
    group = pair(encoded(terms["concept_id"])[0], encoded(terms["lang"])[0])
    is_preferred = equal(terms["kind"], "preferred")
    synonym, preferred = matches(group[~is_preferred], group[is_preferred])
    pairs = terms.select(["concept_id", "lang", "term"]).take(np.flatnonzero(~is_preferred)[synonym])
    names = terms["term"].take(np.flatnonzero(is_preferred)[preferred])
    return pa.table([*pairs.columns, names], names=["concept_id", "lang", "synonym", "preferred"])


def translation_pairs(terms: pa.Table) -> pa.Table:
    """Translations with the text that they translate, preferred terms, and terms that share a code.

    A carried name is left out, since it translates another concept's term.
    """
    terms = terms.filter(equal(terms["scope"], "exact") & ~equal(terms["status"], "carried"))
    stated = terms.filter(among(terms["source_lang"], terms["lang"]))
    columns = ["concept_id", "source_lang", "source_term", "lang", "term"]
    found = [stated.select(columns)]
    current = terms.filter(~numpy(terms["stale"]))
    for rows, key in ((equal(current["kind"], "preferred"), "kind"), (~equal(current["code"], ""), "code")):
        alike = current.filter(rows)
        slot, lang = encoded(joined(alike["concept_id"], alike[key]))[0], ranked(alike["lang"])[0]
        _, place, sizes = np.unique(pair(slot, lang), return_inverse=True, return_counts=True)
        alone = np.flatnonzero(sizes[place] == 1)
        one, other = (alone[side] for side in matches(slot[alone], slot[alone]))
        left, right = (alike.take(side[lang[one] < lang[other]]) for side in (one, other))
        found.append(
            pa.table([left["concept_id"], left["lang"], left["term"], right["lang"], right["term"]], columns)
        )
    pairs = pa.concat_tables(found)
    sides = joined(pairs["source_lang"], pairs["source_term"]), joined(pairs["lang"], pairs["term"])
    either_way = joined(pairs["concept_id"], pc.min_element_wise(*sides), pc.max_element_wise(*sides))
    pairs = pairs.filter(firsts(text_numbers(either_way, ignore_case=True))).sort_by("concept_id")
    return pairs.rename_columns({"lang": "target_lang", "term": "target_term"})
