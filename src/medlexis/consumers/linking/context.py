"""What the document and a mention's own shape say: abbreviations, and the parts of a composite."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from medlexis.consumers.linking.spelling import facts

_BRACKETED = re.compile(r"[(\[]\s*([^\W_][\w./+ -]{1,19}?)\s*[;,()\]]")
_WORD = re.compile(r"[^\W_]+")
_LONGEST_SHORT_FORM = 12
_LONGEST_DEFINITION = 150
_MOST_WORDS = 10


def _by_initials(short: str, before: str, in_order: bool) -> str | None:
    """The last words before, if it has one letter of each: `myotonic dystrophy (DM)` is out of order."""
    words = list(_WORD.finditer(before))[-len(short) :]
    initials, letters = [word[0][0].lower() for word in words], list(short.lower())
    if short.isalpha() and (initials == letters if in_order else sorted(initials) == sorted(letters)):
        return before[words[0].start() :].strip()
    return None


def _by_letters(short: str, before: str) -> str | None:
    """Schwartz and Hearst (2003): its letters occur in order in the words before, the first opening one."""
    letters = [letter for letter in short.lower() if letter.isalnum()]
    words = before.split()[-min(len(letters) + 5, 2 * len(letters) + 1) :]
    text = " ".join(words)
    at = len(text)
    for place, letter in reversed(list(enumerate(letters))):
        at -= 1
        while at >= 0 and (text[at].lower() != letter or (not place and at and text[at - 1].isalnum())):
            at -= 1
        if at < 0:
            return None
    return text[text.rfind(" ", 0, at) + 1 :]


def _long_forms(bracketed: str, before: str) -> Iterator[tuple[str, str | None]]:
    """The surest first. Only initials define a part of the brackets, as in `(ATT-ALF)`."""
    if len(bracketed) <= _LONGEST_SHORT_FORM:
        yield bracketed, _by_initials(bracketed, before, in_order=True)
        yield bracketed, _by_letters(bracketed, before)
    for short in _WORD.findall(bracketed):
        if len(short) > 1:
            yield short, _by_initials(short, before, in_order=False)


@lru_cache(maxsize=256)
def _abbreviations(document: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for match in _BRACKETED.finditer(document):
        if match[1] == match[1].lower():
            continue
        before = document[max(0, match.start() - _LONGEST_DEFINITION) : match.start()]
        for short, long in _long_forms(match[1], re.split(r"[.;:),]\s|\((?!.*\))", before)[-1]):
            is_new = short not in found and short != short.lower()
            if is_new and long and len(long) > len(short) + 1 and short not in long.split():
                found[short] = _replaced(long, found)
    return found


def _replaced(text: str, abbreviations: dict[str, str]) -> str:
    for short in sorted((short for short in abbreviations if short in text), key=len, reverse=True):
        long = abbreviations[short]
        pattern = rf"[(\[]\s*{re.escape(short)}\s*[)\]]|(?<!\w){re.escape(short)}s?(?!\w)"
        # Beside its own long form, an abbreviation adds nothing.
        text = ("" if long.lower() in text.lower() else long).join(re.split(pattern, text))
    return text


def expanded(text: str, document: str) -> str:
    """With the abbreviations that the document defines written out."""
    return _replaced(text, _abbreviations(document)) if document else text


@cache
def _joints() -> tuple[re.Pattern[str], re.Pattern[str]]:
    words = "|".join(word for words in facts("conjunctions") for word in words)
    # In capitals, these are letters, as in vitamin E.
    joint = rf",? (?:{words})(?:/(?:{words}))? |(?<=\w\w) ?/ ?(?=\w\w)"
    return re.compile(joint), re.compile(f"{joint}|, ")


def readings(text: str) -> list[list[str]]:
    """For each part of a composite, the ways to complete it with words that the parts share.

    `breast and ovarian cancer` shares its last words, and `cáncer de mama y ovario` its first.
    """
    conjunction, separator = _joints()
    if not conjunction.search(text) or text.count(" ") >= _MOST_WORDS:
        return []
    parts = [words for part in separator.split(text) if (words := part.split())]
    if len(parts) < 2:
        return []
    first, last = parts[0], parts[-1]
    heads = [first[:size] for size in range(len(first))]
    tails = [last[size:] for size in range(len(last), 0, -1)]
    return [
        [
            " ".join([*head, *part, *tail])
            for head in (heads if at else [[]])
            for tail in (tails if at < len(parts) - 1 else [[]])
        ]
        for at, part in enumerate(parts)
    ]
