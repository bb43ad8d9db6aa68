"""Carrying names over exact mappings, to concepts that have none in a language."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medlexis.ontology.columns import (
    Mask,
    Numbers,
    among,
    encoded,
    equal,
    firsts,
    joined,
    matches,
    numpy,
    pair,
    prefixes,
)


def can_carry(mappings: pa.Table, ontologies: list[str]) -> Mask:
    """Live exact mappings between ontologies that are in the table, or that are a hub for two of them."""
    usable = equal(mappings["predicate"], "exact") & ~numpy(mappings["obsolete"])
    sides = [prefixes(mappings[side]) for side in ("subject_id", "object_id")]
    links = {frozenset(link.split("\t")) for link in pc.unique(joined(*sides).filter(usable)).to_pylist()}
    spokes = Counter(hub for link in links if not link.isdisjoint(ontologies) for hub in link)
    useful = [*ontologies, *(hub for hub, count in spokes.items() if count > 1)]
    return usable & among(sides[0], useful) & among(sides[1], useful)


def carried_names(
    terms: pa.Table, ids: pa.Array, live: Mask, exact: pa.Table, is_open: Mask, languages: Sequence[str]
) -> tuple[Numbers, Numbers, Mask]:
    """The rows of `terms` to copy, the concepts to copy them to, and whether the mappings used are open.

    A name crosses one mapping or, failing that, two that meet in a hub such as Mondo or UMLS.
    """
    target, donor, steps, is_open = _routes(ids, exact, is_open)
    if not len(target):
        return target, donor, is_open
    concepts, langs = numpy(terms["concept"]), encoded(terms["lang"])[0]
    is_name = ~equal(terms["kind"], "definition") & ~numpy(terms["obsolete"])
    sound = is_name & equal(terms["status"], "official") & equal(terms["scope"], "exact")
    wanted = np.flatnonzero(sound & among(terms["lang"], languages) & np.isin(concepts, donor))
    route, row = matches(donor, concepts[wanted])
    row = wanted[row]
    gaps = pair(target[route], langs[row])
    is_gap = live[target[route]] & ~np.isin(gaps, pair(concepts, langs)[is_name])
    has_direct = np.isin(gaps, gaps[steps[route] == 1])
    chosen = is_gap & ((steps[route] == 1) | ~has_direct)
    return row[chosen], target[route[chosen]], is_open[route[chosen]]


def _routes(ids: pa.Array, exact: pa.Table, is_open: Mask) -> tuple[Numbers, Numbers, Numbers, Mask]:
    ends, names = encoded(
        pa.chunked_array(exact["subject_id"].chunks + exact["object_id"].chunks, pa.string())
    )
    start, end, is_open = ends, np.roll(ends, len(exact)), np.tile(is_open, 2)
    distinct = firsts(pair(start, end))
    start, end, is_open = start[distinct], end[distinct], is_open[distinct]
    ontology = encoded(prefixes(names))[0]
    concept = numpy(pc.index_in(names, value_set=ids).fill_null(-1))
    # A hub that stands for several concepts of one ontology is broader than each, whatever the mapping says.
    _, group, sizes = np.unique(pair(start, ontology[end]), return_inverse=True, return_counts=True)
    spokes = np.flatnonzero((sizes[group] == 1) & (concept[end] >= 0))
    one, other = (spokes[side] for side in matches(start[spokes], start[spokes]))
    target = concept[np.concatenate([start, end[one]])]
    donor = concept[np.concatenate([end, end[other]])]
    steps = np.repeat([1, 2], [len(start), len(one)])
    is_open = np.concatenate([is_open, is_open[one] & is_open[other]])
    usable = (target >= 0) & (donor >= 0) & (target != donor)
    return target[usable], donor[usable], steps[usable], is_open[usable]
