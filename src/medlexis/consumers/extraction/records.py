"""What the chain says of a text. These are plain dictionaries, and the lines of its JSONL."""

from typing import NotRequired, TypedDict

from medlexis.consumers.negation import Assertion


class Sentence(TypedDict):
    start: int
    end: int
    score: float


class Finding(TypedDict):
    """A drug or an event. `score` is its concept's. An event's `drugs` number into the report's."""

    start: int
    end: int
    text: str
    assertion: Assertion
    concept_id: str | None
    term: str | None
    score: float | None
    drugs: NotRequired[list[int]]


class Report(TypedDict):
    """`sentences` are those that report an adverse event, and `label` is 1 if there is one."""

    id: str | int
    text: str
    label: int
    sentences: list[Sentence]
    drugs: list[Finding]
    events: list[Finding]
