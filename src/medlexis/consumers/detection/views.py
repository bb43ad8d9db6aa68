"""What the classifiers see of a sentence: all that it affirms, or each drug mention in its context."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medlexis.cleaning.sentences import split_sentences
from medlexis.consumers.detection.settings import DetectSettings
from medlexis.consumers.drugs import DRUG, term_spans
from medlexis.consumers.labelled import Span
from medlexis.consumers.negation import find_cues
from medlexis.consumers.resources import Resources

VIEWS = ("text", "drug")
_DENIED = "∅"
_CONTEXT_WORDS, _LONGEST_CONTEXT = 4, 200


class Passage(NamedTuple):
    text: str
    terms: Sequence[Span]


class View(NamedTuple):
    """Passages, and the number of the sentence that each is from."""

    passages: list[Passage]
    owners: np.ndarray


def split_texts(texts: Sequence[str], lang: str) -> tuple[list[str], list[tuple[int, int]], np.ndarray]:
    """All the sentences, their offsets, and the number of the text that each is from."""
    places = [split_sentences(text, lang) for text in texts]
    sentences = [text[start:end] for text, spans in zip(texts, places, strict=True) for start, end in spans]
    owners = np.repeat(np.arange(len(texts)), np.fromiter(map(len, places), np.intp))
    return sentences, [span for spans in places for span in spans], owners


def highest(values: np.ndarray, owners: np.ndarray, size: int) -> np.ndarray:
    """Of each owner's values; minus infinity where it has none."""
    best = np.full(size, -np.inf)
    np.maximum.at(best, owners, values.astype(np.float64))
    return best


def text_view(sentences: Sequence[str], resources: Resources, settings: DetectSettings) -> View:
    texts = [unicodedata.normalize("NFC", sentence) for sentence in sentences]
    if settings.negation:
        texts = [_affirmed(text, resources.lang) for text in texts]
    passages = list(map(Passage, texts, term_spans(resources, texts, settings.drugs or ())))
    return View(passages, np.arange(len(passages)))


def drug_view(whole: View) -> View:
    mentions = [
        (_around(passage.text, span), at)
        for at, passage in enumerate(whole.passages)
        for span in passage.terms
        if span.label == DRUG
    ]
    return View([passage for passage, _ in mentions], np.array([at for _, at in mentions], np.intp))


def _affirmed(text: str, lang: str) -> str:
    """No classifier can then raise an alarm on a denied symptom, however few denials it was trained on."""
    scopes = sorted(
        (cue.scope_start, cue.scope_end) for cue in find_cues(text, lang) if cue.kind == "negated"
    )
    kept, done = [], 0
    for start, end in scopes:
        kept.append(text[done:start])
        done = max(done, end)
    return _DENIED.join([*kept, text[done:]])


def _around(text: str, drug: Span) -> Passage:
    before = text[max(0, drug.start - _LONGEST_CONTEXT) : drug.start].split()[-_CONTEXT_WORDS:]
    after = text[drug.end : drug.end + _LONGEST_CONTEXT].split()[:_CONTEXT_WORDS]
    name = text[drug.start : drug.end]
    start = sum(len(word) + 1 for word in before)
    return Passage(" ".join([*before, name, *after]), [Span(start, start + len(name), DRUG)])


def combined(text_logits: np.ndarray, drug_logits: np.ndarray, drug_share: float) -> np.ndarray:
    """A sentence that names no drug has only the first view."""
    return text_logits + drug_share * np.where(np.isfinite(drug_logits), drug_logits - text_logits, 0)
