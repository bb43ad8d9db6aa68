"""From evidence to probabilities: which candidate is right, and whether any is."""

import tomllib
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from medlexis.consumers.linking.index import Candidates
from medlexis.core.jit import kernel

_STEPS = 15
# A name spelled as the mention always wins. Among such names, use in labelled mentions counts most.
_EXACT = 100
_EXACT_EVIDENCE = 0.3
_EXACT_PRESENCE = 0.98


class Weights(NamedTuple):
    """`choice` weighs a candidate against the others; `presence` weighs the best one against none."""

    choice: dict[str, float]
    presence: dict[str, float]

    @classmethod
    def default(cls) -> "Weights":
        return cls(**tomllib.loads((files(__package__) / "weights.toml").read_text(encoding="utf-8")))


@kernel
def _best_of_each_concept(logits: np.ndarray, concepts: np.ndarray) -> np.ndarray:
    """A concept's names lie together in each row."""
    kept = np.full(logits.shape, -np.inf, np.float32)
    for row in range(len(logits)):
        best = -1
        for place in range(logits.shape[1]):
            if concepts[row, place] < 0:
                continue
            if best >= 0 and concepts[row, best] == concepts[row, place]:
                if logits[row, place] <= logits[row, best]:
                    continue
                kept[row, best] = -np.inf
            best, kept[row, place] = place, logits[row, place]
    return kept


def _weighed(evidence: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    return sum(
        (evidence[name] * np.float32(weight) for name, weight in weights.items()), np.zeros(1, np.float32)
    )


def _softmax(logits: np.ndarray) -> np.ndarray:
    chances = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-1e9))
    return chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-30)


def _logits(found: Candidates, choice: dict[str, float]) -> np.ndarray:
    logits = _weighed(found.evidence, choice)
    sure = _EXACT + 2 * found.evidence["uses"] + _EXACT_EVIDENCE * logits
    return _best_of_each_concept(np.where(found.evidence["exact"], sure, logits), found.concepts)


def _of_best(found: Candidates, logits: np.ndarray) -> dict[str, np.ndarray]:
    best = np.arange(len(logits)), logits.argmax(axis=1)
    return {name: values[best] for name, values in found.evidence.items()} | {
        "bias": np.ones(len(logits), bool)
    }


def ranked(found: Candidates, weights: Weights, top: int) -> tuple[np.ndarray, np.ndarray]:
    """The best name of each of the `top` concepts, or -1, and the probability that the concept is right."""
    logits = _logits(found, weights.choice)
    best = _of_best(found, logits)
    presence = np.where(best["exact"], _EXACT_PRESENCE, 1 / (1 + np.exp(-_weighed(best, weights.presence))))
    order = np.arange(len(logits))[:, None], np.argsort(-logits, axis=1)[:, :top]
    return np.where(logits[order] > -np.inf, found.names[order], -1), _softmax(logits)[order] * presence[
        :, None
    ]


def _newton(
    weights: dict[str, float],
    prior: dict[str, float],
    pull: float,
    evidence: np.ndarray,
    chances: np.ndarray,
    wanted: np.ndarray,
) -> dict[str, float]:
    """One step of a softmax regression, whose weights are drawn to `prior`."""
    now = np.array(list(weights.values()))
    centred = (evidence - np.einsum("qc,qcf->qf", chances, evidence)[:, None]).reshape(-1, len(now))
    slope = (chances - wanted).ravel() @ centred + pull * (now - list(prior.values()))
    step = np.linalg.solve(centred.T @ (centred * chances.reshape(-1, 1)) + pull * np.eye(len(now)), slope)
    return dict(zip(weights, (now - step / max(1, np.abs(step).max() / 3)).round(3).tolist(), strict=True))


def fitted(found: Candidates, right: np.ndarray, prior: Weights, pull: float = 3) -> Weights:
    """From mentions that the index has not seen, and which of their candidates are `right`."""
    choice, presence = prior
    inexact, present = ~found.evidence["exact"].any(axis=1), right.any(axis=1)
    rows = inexact & present
    evidence = np.stack([found.evidence[name][rows] for name in choice], axis=2, dtype=np.float32)
    for _ in range(_STEPS):
        logits = _logits(found, choice)[rows]
        wanted = _softmax(np.where(right[rows], logits, -np.inf))
        choice = _newton(choice, prior.choice, pull, evidence, _softmax(logits), wanted)
    best = _of_best(found, _logits(found, choice))
    some = np.stack([best[name][inexact] for name in presence], axis=1, dtype=np.float32)
    evidence, wanted = np.stack([some, 0 * some], axis=1), np.stack([present, ~present], axis=1)[inexact]
    for _ in range(_STEPS):
        presence = _newton(
            presence, prior.presence, pull, evidence, _softmax(evidence @ list(presence.values())), wanted
        )
    return Weights(choice, presence)
