"""Fits the default weights on mentions held out of the training splits, and prints weights.toml."""

import numpy as np

from benchmarks.linking.sets import SETS, GoldSet, mixed_hpo
from medlexis import Linker
from medlexis.consumers.linking.building import marked
from medlexis.consumers.linking.context import expanded
from medlexis.consumers.linking.index import Candidates
from medlexis.consumers.linking.ranking import Weights, fitted

MENTIONS_OF_A_SET = 500
SIMILARITIES = {"dense", "centre", "sparse", "mention_aligned", "name_aligned", "both_aligned"}


def examples(name: str, gold: GoldSet, lang: str | None) -> tuple[Candidates, np.ndarray]:
    linker = Linker(gold.table(f"{name}-inner"), gold.train, lang=lang)
    labels = {expanded(each.text, each.document).lower(): each.concepts for each in gold.dev}
    texts = np.random.default_rng(0).permutation(list(labels))[:MENTIONS_OF_A_SET].tolist()
    found = linker.candidates(texts)
    return found, marked(found, linker.concepts, [labels[text] for text in texts])


def tuning() -> None:
    sets = {name: make(True) for name, make in SETS.items() if "bionne" not in name} | {"mixed": mixed_hpo()}
    parts = [examples(name, gold, lang) for name, gold in sets.items() for lang in {gold.lang, None}]
    found = Candidates.joined([found for found, _ in parts])
    right = np.vstack([own for _, own in parts])
    # A concept's number of names means opposite things in different sets: only a user's labels weigh it.
    found.evidence["names"][:] = 0
    # The similarities are nearly collinear, so each is drawn to a positive weight.
    prior = Weights(*({name: 3.0 * (name in SIMILARITIES) for name in each} for each in Weights.default()))
    prior.presence["bias"] = -10
    for table, weights in fitted(found, right, prior)._asdict().items():
        print(f"\n[{table}]", *(f"{name} = {weight}" for name, weight in weights.items()), sep="\n")
