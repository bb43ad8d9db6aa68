"""Word similarity: how well cosines agree with people's ratings of pairs of terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from medlexis.core.errors import InputError
from medlexis.core.tokeniser import Tokeniser
from medlexis.embeddings.formats.fasttext import MAGIC, read_fasttext
from medlexis.embeddings.formats.word2vec import read_word2vec
from medlexis.embeddings.vectors import BpeVectors, load
from medlexis.evaluation.pairs import RatedPair, read_pairs

_RESAMPLES = 1000
_FEWEST_PAIRS = 5


class Correlation(NamedTuple):
    """With its 95% bootstrap interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Similarity:
    """`coverage` is the share of `pairs` that this model knows; `scored` counts those that all know."""

    model: str
    gold: str
    pairs: int
    coverage: float
    scored: int
    pearson: Correlation
    spearman: Correlation


def term_vectors(model: Path, terms: Sequence[str]) -> dict[str, np.ndarray]:
    """The mean vector of each term whose words are all known: in lower case, or else as written."""
    tokenise = Tokeniser("cased")
    spellings = {term: [tokenise(term.lower()), tokenise(term)] for term in terms}
    wanted = {word for choices in spellings.values() for words in choices for word in words}
    if model.is_file():
        with model.open("rb") as file:
            known = (read_fasttext if file.read(len(MAGIC)) == MAGIC else read_word2vec)(model, wanted)
    elif isinstance(vectors := load(model), BpeVectors):
        return dict(zip(terms, vectors.embed(term.lower() for term in terms), strict=True))
    else:
        known = {word: vectors[word] for word in wanted if word in vectors}
    return {
        term: np.mean([known[word] for word in words], axis=0)
        for term, choices in spellings.items()
        for words in reversed(choices)
        if words and all(word in known for word in words)
    }


def cosines(vectors: dict[str, np.ndarray], pairs: Sequence[RatedPair]) -> np.ndarray:
    """NaN where a term has no vector."""

    def cosine(a: np.ndarray | None, b: np.ndarray | None) -> float:
        return np.nan if a is None or b is None else a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-30)

    return np.array([cosine(vectors.get(pair.first), vectors.get(pair.second)) for pair in pairs])


def pearson(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / max(np.sqrt((a @ a) * (b @ b)), 1e-30))


def spearman(a: np.ndarray, b: np.ndarray) -> float:
    return pearson(_ranks(a), _ranks(b))


def _ranks(values: np.ndarray) -> np.ndarray:
    """Ties share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[places]


def _correlations(scores: np.ndarray, ratings: np.ndarray) -> list[Correlation]:
    samples = np.random.default_rng(0).integers(0, len(scores), (_RESAMPLES, len(scores)))
    return [
        Correlation(
            measure(scores, ratings),
            *np.percentile([measure(scores[at], ratings[at]) for at in samples], [2.5, 97.5]).tolist(),
        )
        for measure in (pearson, spearman)
    ]


def evaluate_similarity(
    models: Sequence[str | PathLike[str]], gold: Sequence[str | PathLike[str]]
) -> list[Similarity]:
    """Score model folders, .bin and .vec files on the pairs that all of them know."""
    gold_sets = {path: read_pairs(Path(path)) for path in gold}
    terms = sorted({term for pairs in gold_sets.values() for pair in pairs for term in pair[:2]})
    vectors = [term_vectors(Path(model), terms) for model in models]
    results = []
    for path, pairs in gold_sets.items():
        scores = np.array([cosines(each, pairs) for each in vectors])
        known = ~np.isnan(scores)
        shared = known.all(axis=0)
        if shared.sum() < _FEWEST_PAIRS:
            raise InputError(
                f"only {shared.sum()} pairs of {path} are in every model's vocabulary, too few to score: "
                "check that the languages agree"
            )
        ratings = np.array([pair.rating for pair in pairs])[shared]
        for model, own, covered in zip(models, scores, known, strict=True):
            counts = len(pairs), float(covered.mean()), int(shared.sum())
            results.append(Similarity(str(model), str(path), *counts, *_correlations(own[shared], ratings)))
    return results
