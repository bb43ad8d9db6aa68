"""Precision, recall and F1 in percent, with bootstrap intervals over texts.

`counts` has a row for each text: its true positives, false positives and false negatives.
"""

from typing import NamedTuple

import numpy as np

_RESAMPLES = 1000


class Interval(NamedTuple):
    """A value with its 95% bootstrap interval."""

    value: float
    low: float
    high: float


class Score(NamedTuple):
    """`support` counts what there was to find."""

    label: str
    support: int
    precision: float
    recall: float
    f1: float
    f1_low: float
    f1_high: float


def score(label: str, counts: np.ndarray) -> Score:
    right, wrong, missed = counts.sum(axis=0).tolist()
    precision, recall = 100 * right / max(right + wrong, 1), 100 * right / max(right + missed, 1)
    return Score(label, right + missed, precision, recall, *_interval(_resampled_f1(counts)))


def f1_gain(counts: np.ndarray, baseline: np.ndarray) -> Interval:
    """Of one system over another on the same texts, which are resampled together."""
    return _interval(_resampled_f1(counts) - _resampled_f1(baseline))


def _resampled_f1(counts: np.ndarray) -> np.ndarray:
    """First of the texts as they are."""
    draw = np.random.default_rng(0).integers
    samples = (counts[draw(len(counts), size=len(counts))].sum(axis=0) for _ in range(_RESAMPLES))
    right, wrong, missed = np.array([counts.sum(axis=0), *samples]).T
    return 200 * right / np.maximum(2 * right + wrong + missed, 1)


def _interval(values: np.ndarray) -> Interval:
    return Interval(float(values[0]), *np.percentile(values[1:], [2.5, 97.5]).tolist())
