"""Sentence splitting: a pattern proposes boundaries, and the words on either side decide."""

import re
from dataclasses import dataclass
from functools import cache

from medlexis.core.languages import language_facts

_BREAKS = r"\n\r\v\f\x85\u2028\u2029"
_SPACE = rf"[^\S{_BREAKS}]"
_OPENING = "\"'«“„‘([¿¡"
_LONGEST_WORD = 24
_CITATION = r"(?<=[^\d\s]\.)(?:\[[\d, –-]{1,30}\]|(?<=[a-z)]{2}\.)\d\d?(?:[,–-]\d\d?){0,9})"
_GLUED = r"(?<=(?:[^\W\d_]{3}|[^\W_]{2}\))\.)(?=[A-ZÁÉÍÓÚА-Я][a-záéíóúа-я])"
_PANEL = r"\([a-z](?:\ ?[–,-]\ ?[a-z])?\)\ "
# One leading character class lets the regex engine skip quickly over ordinary text.
_CANDIDATE = re.compile(
    rf"""[.!?…:»"•{_BREAKS}](?:
        (?<=[{_BREAKS}])\s*+(?P<line>)
      | (?<=\S\ •)(?P<bullet>)
      | (?P<speech>(?<=:)(?=\ [«"]\ ?[А-ЯЁ][^\s»"]{{0,24}}(?:\ [^\s»"]{{1,24}}){{3}})
          | (?<=[»"]),(?=\ [-–—]\ [а-я]{{2,20}}(?:[аеиоя]л(?:а|и|ся|ась)?|[еиюя]т)\ ))\ 
      | (?<=[.!?…])(?P<closing>["'»”’)\]]{{0,3}}+(?:{_CITATION})?)(?:{_SPACE}++|{_GLUED})
        (?=(?P<opening>{_PANEL}|[-–—]\ ?|[*†‡]{{1,3}}\ ?|[{re.escape(_OPENING)}]{{0,3}}+)
           (?P<next>\w{{1,{_LONGEST_WORD}}}+)(?P<stop>\.?))
    )""",
    re.VERBOSE,
)
_LIST_NUMBER = re.compile(r"(?:\d{1,3}\.)*\d{1,3}[A-Z]?|[IVX]{1,4}|[^\W\d_]")
_INITIALS = re.compile(r"(?:[^\W\d_]\.-?)*[^\W\d_]")
# Names such as p53, mRNA and β-actin keep their small first letter at the start of a sentence.
_SYMBOL = re.compile(r"[α-ω]|[a-z]{1,4}(?:\d|[A-Z])")


@dataclass(frozen=True, slots=True)
class _Facts:
    """See languages/<code>/sentences.toml."""

    longest_abbreviation: int
    leading: frozenset[str]
    numbering: frozenset[str]
    inner: frozenset[str]
    openers: frozenset[str]


@cache
def _facts(lang: str) -> _Facts:
    facts = language_facts(lang, "sentences")
    words = {kind: frozenset(listed.split()) for kind, listed in facts["words"].items()}
    return _Facts(facts["longest_abbreviation"], **words)


def split_sentences(text: str, lang: str) -> list[tuple[int, int]]:
    """The (start, end) of each sentence. Spans cover every non-space character, and end at line breaks."""
    facts = _facts(lang)
    spans = []
    start = len(text) - len(text.lstrip())
    for found in _CANDIDATE.finditer(text, start):
        kind = found.lastgroup
        if kind == "stop":
            if not _ends_sentence(text, start, found, facts):
                continue
            end, following = found.end("closing"), found.end()
        elif kind == "line":
            end, following = start + len(text[start : found.start()].rstrip()), found.end()
        elif kind == "bullet":
            end, following = found.start() - 1, found.start()
        else:
            end, following = found.end("speech"), found.end()
        if end > start:
            spans.append((start, end))
        start = following
    if start < len(text):
        spans.append((start, len(text.rstrip())))
    return spans


def _ends_sentence(text: str, start: int, found: re.Match[str], facts: _Facts) -> bool:
    closing, opening, following, stop = found.group("closing", "opening", "next", "stop")
    mark = found.start()
    before = text[max(start, mark - _LONGEST_WORD) : mark]
    word = before.rpartition(" ")[2].lstrip(_OPENING)
    lower = word.lower()
    if following[0].islower() and not _SYMBOL.match(following):
        whole_word = len(word) > facts.longest_abbreviation and word.isalpha()
        return whole_word and found[0] == ". " and opening[:1] not in ("-", "–", "—")
    if text[mark] != "." or closing[:1] in ('"', "»", "”"):
        return True
    if lower in facts.leading and not (word.isupper() and len(word) > 1):
        return False
    if len(before) == len(word) and _LIST_NUMBER.fullmatch(word):
        return False
    initials = word.isupper() and _INITIALS.fullmatch(word)
    if following[0].isdigit():
        return lower not in facts.numbering and not (initials and len(word) > 1)
    if initials or lower in facts.inner:
        return following.lower() in facts.openers and not stop
    return True
