"""Telling languages apart with py3langid's model: by document, then by sentence where one clearly differs."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medlexis.cleaning.characters import utf8_of
from medlexis.cleaning.shapes import Shapes
from medlexis.core.jit import kernel
from medlexis.core.languages import supported_languages

# The model's dialects and Latin are left out: they would claim drug names and species.
_RIVALS = """
pt ca gl eu fr it ro de nl af sv da no is fi et hu pl cs sk sl hr lt lv sq tr az uz id tl sw vi cy ga so
uk be bg mk sr kk ky tg tt mn el hy ka he ar fa ur hi bn ta te th zh ja ko am
"""
LANGUAGES = tuple(dict.fromkeys([*supported_languages(), *_RIVALS.split()]))
_STEPS = 16  # Of a weight's one byte, to a nat.
_SAMPLE_BYTES = 240
# The lead, in nats, that a language needs over the expected one: this much, and so much more a byte.
_LEAD, _LEAD_A_BYTE = 12.0, 0.25
_FEWEST_WORDS = 4


@cache
def _model() -> tuple[np.ndarray, ...]:
    """An automaton that finds byte n-grams, and the cost of each n-gram in each language."""
    from py3langid.langid import MODEL_DIR, MODEL_FILE
    from py3langid.modelio import load_model

    weights, _, classes, moves, rows, features = load_model(MODEL_DIR / MODEL_FILE)
    columns = [classes.index(lang) for lang in LANGUAGES]
    costs = np.rint(weights[:, columns].astype(np.float32) * -_STEPS).clip(0, 255).astype(np.uint8, order="C")
    return np.asarray(moves), np.asarray(rows), np.array(features, np.int32), costs


@kernel
def _add_costs(
    data: np.ndarray,
    bounds: np.ndarray,
    moves: np.ndarray,
    rows: np.ndarray,
    features: np.ndarray,
    costs: np.ndarray,
    totals: np.ndarray,
) -> None:
    for text in range(len(totals)):
        total = totals[text]
        state = 0
        for byte in data[bounds[text] : min(bounds[text + 1], bounds[text] + _SAMPLE_BYTES)]:
            state = moves[np.int64(rows[state]) * 256 + byte]
            feature = features[state]
            if feature >= 0:
                for lang in range(len(total)):
                    total[lang] += costs[feature, lang]


def _costs(lowered: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """What each text costs in each language, and the bytes that this was measured on."""
    data, bounds = utf8_of(lowered)
    totals = np.zeros((len(lowered), len(LANGUAGES)), np.uint16)
    _add_costs(data, bounds, *_model(), totals)
    return totals, np.minimum(np.diff(bounds), _SAMPLE_BYTES)


def _columns(languages: Sequence[str]) -> np.ndarray:
    return np.array([LANGUAGES.index(lang) for lang in languages])


def guess_languages(texts: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """The likeliest wanted language of each text, from its middle: enough to choose how to split it."""
    samples = [text[max(0, len(text) // 2 - _SAMPLE_BYTES // 2) :][:_SAMPLE_BYTES] for text in texts]
    costs, _ = _costs(pc.utf8_lower(pa.array(samples, pa.large_string())))
    return [wanted[index] for index in costs[:, _columns(wanted)].argmin(1)]


def identify_languages(
    lowered: pa.LargeStringArray, shapes: Shapes, owners: np.ndarray, wanted: Sequence[str]
) -> np.ndarray:
    """Each sentence's place in LANGUAGES. `owners` numbers their documents, in rising order."""
    costs, sizes = _costs(lowered)
    prose = np.stack([shapes.words, shapes.tokens, shapes.letters, shapes.latin], 1)
    _, starts, documents = np.unique(owners, return_index=True, return_inverse=True)
    whole = [np.add.reduceat(values, starts, dtype=np.int64) for values in (costs, sizes, prose)]
    columns = _columns(wanted)
    main, _ = _choose(*whole, expected=columns[whole[0][:, columns].argmin(1)])
    own, differs = _choose(costs, sizes, prose, expected=main[documents])

    # Inside a passage in another language, a sentence goes with its neighbours unless it clearly fits the rest.
    rows = np.arange(len(own))
    sure = differs | ((costs.argmin(1) == own) & (shapes.words >= _FEWEST_WORDS))
    before = np.maximum.accumulate(np.where(sure | np.isin(rows, starts), rows, 0))
    ends = np.isin(rows, np.append(starts[1:], len(own)) - 1)
    after = np.minimum.accumulate(np.where(sure | ends, rows, len(own))[::-1])[::-1]
    for side, other in ((before, after), (after, before)):
        passage = differs[side] & ((own[side] == own[other]) | ~sure[other])
        own = np.where(passage & (costs[rows, own[side]] < costs[rows, own]), own[side], own)
    return own


def _choose(
    costs: np.ndarray, sizes: np.ndarray, prose: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The expected language, unless another clearly leads; and where one does."""
    words, tokens, letters, latin = prose.T
    rows = np.arange(len(costs))
    best = costs.argmin(1)
    lead = (costs[rows, expected] - costs[rows, best]) / _STEPS
    # Drug names and test results are written in Latin letters in any language.
    telling = ((words >= _FEWEST_WORDS) & (2 * words > tokens)) | (2 * latin < letters)
    differs = telling & (lead > _LEAD + _LEAD_A_BYTE * sizes)
    return np.where(differs, best, expected), differs
