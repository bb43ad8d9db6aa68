"""Training a detector: folds, view distillation (Karisani et al. 2021) and the threshold."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from medlexis.consumers.detection.bags import Bags
from medlexis.consumers.detection.detector import Detector, model_class
from medlexis.consumers.detection.settings import DETECTOR, DetectSettings
from medlexis.consumers.detection.views import View, combined, drug_view, highest, split_texts, text_view
from medlexis.consumers.labelled import Example, Texts, read_examples
from medlexis.consumers.negation import rewrites
from medlexis.consumers.resources import Resources, Sources
from medlexis.core.errors import InputError, UsageError
from medlexis.core.files import Location
from medlexis.core.formats import Manifest
from medlexis.core.progress import log, progress

_FOLDS = 5
_MOST_UNLABELLED, _TEXTS_AT_ONCE = 50_000, 4096
_DRUG_SHARES = (0.1, 0.25, 0.5)
_THRESHOLDS_TRIED, _BLUR = 200, 0.15


def train_detector(
    data: Texts, out: Location, *, unlabelled: Texts | None = None, **options: Any
) -> Detector:
    """Train on labelled texts, write the folder `out` and open it. Options are those of `detect train`."""
    sources, settings, out = Sources.taken_from(options), DetectSettings.of(**options), Path(out)
    examples = [each for each in read_examples(data, "label") if any(map(str.isalpha, each.text))]
    for label in (1, 0):
        if (found := sum(each.label == label for each in examples)) < 2:
            raise InputError(
                f"the training data has {found or 'no'} text with label {label}: "
                "give at least two texts of each class, 0 and 1"
            )
    resources = Resources.of(sources)
    if unlabelled is not None and not resources.terms:
        raise UsageError(
            "view distillation finds drugs in a term table: give --terms, or a release with terms"
        )
    pool = None if unlabelled is None else [each.text for each in read_examples(unlabelled)]

    def write(folder: Path, carried: Resources) -> Manifest:
        detector, f1 = fit_detector(examples, carried, settings, pool)
        log.info(f"F1 on held-out training folds: {f1:.1f}, at threshold {detector.threshold:.3f}")
        positive = sum(each.label or 0 for each in examples)
        return detector.write(folder) | {
            "texts": len(examples),
            "positive": positive,
            "fold_f1": round(f1, 1),
        }

    resources.publish(out, DETECTOR, write)
    return Detector.load(out)


def fit_detector(
    examples: Sequence[Example], resources: Resources, settings: DetectSettings, pool: Sequence[str] | None
) -> tuple[Detector, float]:
    """With its F1 on the texts that each fold held out."""
    random, kind = np.random.default_rng(settings.seed), model_class(settings)
    labels = np.array([each.label for each in examples])
    folds = _folds(labels)
    sentences, _, texts = split_texts([each.text for each in examples], resources.lang)
    real = len(sentences)
    if settings.augment:
        made = [
            (rewrite, text)
            for sentence, text in zip(sentences, texts, strict=True)
            if labels[text]
            for rewrite in rewrites(sentence, resources.lang).values()
        ]
        sentences += [rewrite for rewrite, _ in made]
        texts = np.append(texts, len(labels) + np.arange(len(made)))
        folds = np.append(folds, folds[[text for _, text in made]])
    targets = np.pad(labels, (0, len(folds) - len(labels)))
    labelled = len(sentences)
    if pool is not None:
        sentences += _with_drugs(pool, resources, settings, random)
    whole = text_view(sentences, resources, settings)
    views = [whole] if pool is None else [whole, drug_view(whole)]
    learners = [_Learner(kind.new(view.passages, resources, settings), view, random) for view in views]

    held_logits = np.full((len(views), real), -np.inf)
    kept, spare = min(kind.folds_kept, folds.max() + 1), np.arange(labelled, len(sentences))
    with progress("Training", kept) as advance:
        for fold in range(kept):
            train, held = np.flatnonzero(folds[texts] != fold), np.flatnonzero(folds[texts[:real]] == fold)
            starts = [learner.untrained(train, texts, targets) for learner in learners]
            if pool is not None:
                starts = _pretrained(learners, starts, (train, texts, targets), spare)
            for at, (learner, start) in enumerate(zip(learners, starts, strict=True)):
                learner.model.classifiers.append(classifier := learner.trained(start, train, texts, targets))
                held_logits[at, held] = learner.logits(classifier, held)
            advance()

    tested, choices = folds[: len(labels)] < kept, []
    for share in (0,) if pool is None else _DRUG_SHARES:
        seen = np.isfinite(held_logits[0])
        logits = highest(
            combined(held_logits[0, seen], held_logits[-1, seen], share), texts[:real][seen], len(labels)
        )
        choices.append((*_best_threshold(logits[tested], labels[tested]), share))
    _, f1, threshold, share = max(choices)
    return Detector(resources, settings, [learner.model for learner in learners], threshold, share), f1


class _Learner:
    """One view's model with its passages. Its methods take the numbers of sentences."""

    def __init__(self, model: Any, view: View, random: np.random.Generator) -> None:
        self.model, self._prepared, self._owners = model, model.prepare(view.passages), view.owners
        self._random = random

    def untrained(self, *lesson: np.ndarray) -> Any:
        return self.model.untrained(*self._lesson(*lesson))

    def trained(self, start: Any, *lesson: np.ndarray) -> Any:
        return start.trained(*self._lesson(*lesson))

    def logits(self, classifier: Any, sentences: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(np.isin(self._owners, sentences))
        owners = np.searchsorted(sentences, self._owners[rows])
        return highest(classifier.logits(self._prepared[rows]), owners, len(sentences))

    def _lesson(self, sentences: np.ndarray, bags: np.ndarray, targets: np.ndarray) -> tuple[Any, ...]:
        """`bags` numbers each sentence's target."""
        rows = np.flatnonzero(np.isin(self._owners, sentences))
        return self._prepared[rows], Bags.of(bags[self._owners[rows]], targets), self._random


def _pretrained(
    learners: list[_Learner], starts: list[Any], lesson: tuple[np.ndarray, ...], spare: np.ndarray
) -> list[Any]:
    """Each view's classifier labels the spare sentences, and the other view is pretrained on those labels."""
    pairs, own_bags = list(zip(learners, starts, strict=True)), np.arange(spare[-1] + 1) - spare[0]
    soft = [expit(learner.logits(learner.trained(start, *lesson), spare)) for learner, start in pairs]
    return [
        learner.trained(start, spare, own_bags, others)
        for (learner, start), others in zip(pairs, reversed(soft), strict=True)
    ]


def _folds(labels: np.ndarray) -> np.ndarray:
    """Each class is cut into runs, since neighbouring rows are often of one author or article."""
    folds, sizes = np.zeros(len(labels), np.intp), np.bincount(labels)
    for label, size in enumerate(sizes):
        folds[labels == label] = np.arange(size) * min(_FOLDS, *sizes) // size
    return folds


def _with_drugs(
    texts: Sequence[str], resources: Resources, settings: DetectSettings, random: np.random.Generator
) -> list[str]:
    """A sample of the sentences that both views can label."""
    found: dict[str, None] = {}
    order = random.permutation(len(texts))
    for at in range(0, len(order), _TEXTS_AT_ONCE):
        sentences, *_ = split_texts([texts[row] for row in order[at : at + _TEXTS_AT_ONCE]], resources.lang)
        found |= {sentences[row]: None for row in drug_view(text_view(sentences, resources, settings)).owners}
        if len(found) >= _MOST_UNLABELLED:
            break
    if not found:
        raise InputError(
            "no unlabelled text names a drug of the term table: give terms with drugs, or name them with --drugs"
        )
    return list(found)[:_MOST_UNLABELLED]


def _best_threshold(logits: np.ndarray, labels: np.ndarray) -> tuple[float, float, float]:
    """A blurred F1, the plain one and the score where the first peaks. No single text can move that far."""

    def f1(alarms: np.ndarray) -> float:
        return float(200 * (alarms @ labels) / (alarms.sum() + labels.sum()))

    cuts, blur = np.linspace(logits.min(), logits.max(), _THRESHOLDS_TRIED), _BLUR * logits.std() + 1e-6
    blurred, cut = max((f1(expit((logits - cut) / blur)), cut) for cut in cuts)
    return blurred, f1(logits >= cut), float(expit(cut))
