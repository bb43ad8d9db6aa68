"""The options of the normaliser."""

from typing import Annotated, Literal

from pydantic import Field

from medlexis.core.settings import OneOrMore, Settings
from medlexis.ontology.settings import TermLanguage

Share = Annotated[float, Field(ge=0, le=1)]


class DenseModel(Settings):
    """A Hugging Face encoder in place of the static one. SapBERT pools by `cls`, and others by `mean`."""

    transformer: str | None = None
    pooling: Literal["mean", "cls"] | None = None


class LinkSettings(Settings):
    """`lang` and `types` narrow the terms. Where no concept scores `min_score`, the answer is none."""

    top: Annotated[int, Field(ge=1, le=100)] = 5
    min_score: Share = 0.05
    lang: OneOrMore[TermLanguage] | None = None
    types: OneOrMore[str] | None = None
    rerank: str | None = None


class SubsetSettings(Settings):
    """A mention is compared with its `neighbours` nearest terms by vector, and as many by spelling."""

    threshold: Share = 0.6
    neighbours: Annotated[int, Field(ge=1, le=1000)] = 100
