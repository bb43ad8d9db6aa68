"""Noise filters. Each rule marks sentences; doses and test results get the benefit of the doubt."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medlexis.cleaning.shapes import Shapes
from medlexis.core.document import Domain
from medlexis.core.languages import language_facts, supported_languages

# Patterns are RE2's, which run in linear time over a whole batch. Its \b and \w know only ASCII.
_SMALL, _CAPITAL = "a-zà-öø-ÿа-яё", "A-ZÀ-ÖØ-ÞА-ЯЁ"
_GAP = f"[^{_SMALL}]"
_UNITS = """
mg mcg [µμunpk]g g gr l [mdcµμuf]l cc [mµμunp]?mol meq mosm m?iu m?ui? [mcµμn]m mmhg kpa kcal gy [mg]bq ms °c ºc
"""
_LINK = r"(?:https?://|www\.|[\w.+-]+@[\w-]+\.[a-z])\S*"
_CODE = r"""
</[a-z][a-z0-9]*>|<[a-z][a-z0-9]* [a-z:-]+=["']|<!--|<!doctype|<\?(?:php|xml)|<(?:html|head|body|div|script|style)>
|\bfunction ?\w*\([\w, $]*\) ?\{|\b(?:var|let|const) [\w$]+ ?= ?\S|\) ?=> ?[{(\w]|\) ?\{(?:$| ?[a-z])|\}\)[;,(]
|\b(?:document|window|console|jquery|self|this|system\.out)\.[a-z_]+(?:[(.\[][\w'"()]| = )|\$\(['"\w]|===|!==
|\{ ?[a-z-]+ ?: ?[^ {}]+[^{}]*[;}]|^[a-z]+(?:-[a-z]+)+: ?[^ ]+;$|[0-9](?:px|rem)[; ]|[{,\[] ?"\w+" ?: ?["\d\[{tfn]
|^(?:def|class) \w+\(.*:$|^import [\w.]+(?: as \w+|;)?$|^from [\w.]+ import |^#include|^(?:public|private) (?:static|void|class)
|^(?:if|for|while) ?\(.*(?:[{]|\);)$|^for \w+(?:, \w+)? in [\w.]+(?:\(.*\))?:$|^return\b.*[;)\]]$|[a-z]\(\)[;.:,)]
|^[\w.\[\]"']+ [+-]?= [\w.]+[(\[].*[)\]];?$|^[a-z_]\w*[._][\w.]+\(.*\);?$|^select .+ from \w+(?: where .*=|;)
|\\(?:usepackage|documentclass|begin\{|end\{|setlength)|\{\{.*\}\}
""".replace("\n", "")
_SURNAME = f"[{_CAPITAL}][{_SMALL}{_CAPITAL}'’-]*[{_SMALL}]"
_AUTHOR = (
    rf"(?:(?:[a-z]{{2,3}} |{_SURNAME} )?{_SURNAME},? (?:[A-Z]{{1,3}}\.?|(?:[{_CAPITAL}]\.[ -]?){{1,3}}[{_CAPITAL}]?)"
    rf"|(?:[{_CAPITAL}]\. ?){{1,2}}{_SURNAME})"
)
_ITEM = r"^(?:\[?[0-9]{1,3}[.)\]]{0,2} ?)?"
_AUTHORS = rf"{_ITEM}{_AUTHOR}(?:(?:[,;] ?(?:& |and )?{_AUTHOR})+(?:[,.:;]| \(| [a-z{_CAPITAL}]|$)|,? (?:et al\.?|и др\.)(?:$|: | [{_CAPITAL}]))"
_ONE_AUTHOR = rf"{_ITEM}{_AUTHOR}(?:[.:]?$|,? \(?(?:19|20)[0-9][0-9]|[.:] [{_CAPITAL}]| {_SURNAME})"
_YEAR = "(?:19|20)[0-9][0-9]"
_CITATION = rf"""
{_YEAR}(?: [a-z]{{3}}(?: [0-9]+)?)?[;,] ?[0-9]+ ?(?:\([^()]{{1,12}}\)|suppl ?[0-9]*)? ?: ?[a-z]?[0-9]+
|[0-9] ?\([0-9]{{1,2}}\)[:,] ?[0-9]+ ?[-–] ?[0-9]+\.?$|\bdoi:? ?10\.|doi\.org/|\bpmid:? ?[0-9]|\bisbn:? ?[0-9]
|\[(?:pubmed|crossref|google scholar|internet|электронный ресурс)\]|[–—-] [сpр]\. ?[0-9]+ ?[-–—] ?[0-9]|[–—-] [0-9]+ с\.$
|(?:^|[ –—-])(?:vol|т)\. ?[0-9]+[.,] (?:[–—-] )?(?:№|no?\b)|[^:]// ?[{_SMALL}]{{1,}}.*{_YEAR}|\bpp?\. ?[0-9]+ ?[-–] ?[0-9]+\.?$
""".replace("\n", "")
_LEADERS = r"(?:\. ?){8,}|…{3,}|_{8,}"
_VALUE = r"[0-9] ?[/,´] ?[0-9]|[0-9] ?[%°º]|[a-zа-я].*[0-9+]"
_LONGEST_REFERENCE = 5  # In sentences.


@dataclass(frozen=True, slots=True)
class Profile:
    table_row: int  # So many numbers in a row are taken for a table's.
    keeps_values: bool  # Whether a value with no word, such as 140/90, is a sentence; and see dedup.


PROFILES: dict[Domain, Profile] = {
    "biomedical": Profile(table_row=3, keeps_values=False),
    "clinical": Profile(table_row=4, keeps_values=True),
}


@cache
def listed(topic: str, key: str) -> str:
    """A pattern for any entry in these facts of any language, since languages borrow from each other."""
    return "|".join(entry for lang in supported_languages() for entry in language_facts(lang, topic)[key])


def units() -> str:
    return "|".join([*_UNITS.split(), listed("filters", "units")])


@dataclass(frozen=True, slots=True)
class Sentences:
    """A batch of them. `owners` numbers their documents, in rising order."""

    text: pa.LargeStringArray
    lowered: pa.LargeStringArray
    shapes: Shapes
    owners: np.ndarray

    def hold(self, pattern: str, among: np.ndarray | None = None, *, cased: bool = False) -> np.ndarray:
        """Which match the pattern; with `among`, which of those."""
        text = self.text if cased else self.lowered
        found = np.zeros(len(text), bool)
        if among is None or among.any():
            matches = pc.match_substring_regex(text if among is None else text.filter(among), pattern)
            found[slice(None) if among is None else among] = matches.to_numpy(zero_copy_only=False)
        return found

    def measure(self, among: np.ndarray) -> np.ndarray:
        """Which of these give a number with its unit."""
        return self.hold(f"[0-9] ?(?:[x×*] ?10[^ /]*)?/?(?:{units()})(?:{_GAP}|$)", among)


def _unknown_characters(sentences: Sentences, profile: Profile) -> np.ndarray:
    return sentences.hold("\ufffd", sentences.shapes.symbols > 0)


def _code(sentences: Sentences, profile: Profile) -> np.ndarray:
    shapes = sentences.shapes
    return sentences.hold(_CODE, (shapes.symbols + shapes.signs > 0) | (shapes.tokens < 6))


def _reference(sentences: Sentences, profile: Profile) -> np.ndarray:
    """Author lists, citations, and the title between the two."""
    shapes = sentences.shapes
    cited = sentences.hold(_CITATION, shapes.digits > 2)
    authors = sentences.hold(_AUTHORS, cased=True)
    rows = np.arange(len(cited))
    following = np.minimum.accumulate(np.where(cited, rows, len(rows) - 1)[::-1])[::-1]
    near = cited[following] & (following - rows < _LONGEST_REFERENCE)
    near &= sentences.owners[following] == sentences.owners
    opens = near & (authors | sentences.hold(_ONE_AUTHOR, near, cased=True))
    inside = np.maximum.accumulate(np.where(opens, following, -1)) >= rows
    # Prose may cite its source in passing, or open with names.
    alone = (cited & (shapes.words < 12)) | (
        authors & sentences.hold(rf"[{_CAPITAL}]\.?$|al\.?$|др\.$|{_YEAR}\)?\.?$", authors, cased=True)
    )
    found = inside | alone
    return found & ~(sentences.measure(found) & (profile.keeps_values | ~inside))


def _boilerplate(sentences: Sentences, profile: Profile) -> np.ndarray:
    shapes = sentences.shapes
    found = sentences.hold(listed("filters", "boilerplate"), shapes.tokens < 60)
    found |= sentences.hold(_LINK, (shapes.words < 4) & (shapes.letters > 6))
    menu = sentences.hold(r"(?:[^|»>0-9]{2,30} [|»>·] ){3}", (shapes.numbers == 0) & (shapes.tokens < 30))
    found |= sentences.hold(f"(?:^|{_GAP})(?:{listed('filters', 'menu')})(?:{_GAP}|$)", menu)
    return found & ~sentences.measure(found)


def _no_words(sentences: Sentences, profile: Profile) -> np.ndarray:
    shapes = sentences.shapes
    found = shapes.letters < 2
    short = found & (shapes.numbers < 3)
    return found & ~(sentences.measure(short) | sentences.hold(_VALUE, short & profile.keeps_values))


def _table(sentences: Sentences, profile: Profile) -> np.ndarray:
    """Rows of numbers, and the leader lines of forms and contents pages."""
    shapes = sentences.shapes
    rows = (shapes.row >= profile.table_row) & (shapes.numbers > shapes.words)
    leaders = sentences.hold(_LEADERS, (shapes.marks >= 3) & (3 * shapes.marks > shapes.words))
    return (rows | leaders) & ~sentences.measure(leaders | (rows & (shapes.numbers < 6 * shapes.words)))


def _garbled(sentences: Sentences, profile: Profile) -> np.ndarray:
    shapes = sentences.shapes
    found = (shapes.scrambled >= 2) & (3 * shapes.scrambled >= shapes.tokens)
    found |= (shapes.singles >= 5) & (2 * shapes.singles > shapes.tokens)
    found |= (shapes.symbols >= 3) & (3 * shapes.symbols > shapes.letters + shapes.digits)
    return found & ~sentences.measure(found)


# A sentence's reason is that of the first rule to mark it.
RULES: dict[str, Callable[[Sentences, Profile], np.ndarray]] = {
    "unknown_characters": _unknown_characters,
    "code": _code,
    "reference": _reference,
    "boilerplate": _boilerplate,
    "no_words": _no_words,
    "table": _table,
    "garbled": _garbled,
}


def count_medical_words(sentences: Sentences) -> np.ndarray:
    pattern = (
        f"(?:^|{_GAP})(?:{listed('medicine', 'beginnings')})|(?:{listed('medicine', 'endings')})(?:{_GAP}|$)"
    )
    return pc.count_substring_regex(sentences.lowered, pattern).to_numpy()
