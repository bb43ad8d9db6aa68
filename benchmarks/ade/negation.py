"""Cues and scopes on NUBes. The patterns were written from one half of its files; the other is reported."""

import re
import sys
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.ade.resources import unpacked
from benchmarks.harness import print_table
from medlexis.consumers.negation import find_cues
from medlexis.evaluation.intervals import score

Range = tuple[int, int]
# For each kind, the scopes of each cue.
Marked = dict[str, dict[Range, list[Range]]]

_KINDS = {"Neg": "negated", "Uncert": "speculated"}


def documents(half: int) -> Iterator[tuple[str, Marked]]:
    for file in sorted(unpacked("negation/nubes.tar.xz").rglob("*.ann")):
        if zlib.crc32(file.stem.encode()) % 2 == half:
            yield file.with_suffix(".txt").read_bytes().decode(), _gold(file)


def _gold(file: Path) -> Marked:
    content = file.read_text(encoding="utf-8")
    spans = re.findall(r"(?m)^(T\d+)\t(\w+) (\d+) (?:\d+;\d+ )*(\d+)\t", content)
    ranges = {name: (int(start), int(end)) for name, _, start, end in spans}
    scopes = defaultdict(list)
    for cue, scope in re.findall(r"Scope Arg1:(T\d+) Arg2:(T\d+)", content):
        scopes[cue].append(ranges[scope])
    return {
        kind: {ranges[name]: scopes[name] for name, label, *_ in spans if label.startswith(prefix)}
        for prefix, kind in _KINDS.items()
    }


def _found(text: str, grammatical: bool) -> Marked:
    marked: Marked = {kind: {} for kind in _KINDS.values()}
    for kind, start, end, *scope in find_cues(text, "es", grammatical=grammatical):
        # NUBes gives no scope to a word such as "afebril".
        marked[kind][start, end] = [] if scope == [start, end] else [(scope[0], scope[1])]
    return marked


def _scope_words(text: str, cues: dict[Range, list[Range]]) -> set[int]:
    word = re.compile(r"\w+")
    return {
        each.start() for scopes in cues.values() for scope in scopes for each in word.finditer(text, *scope)
    }


def _scores(half: int) -> Iterator[list[str]]:
    gold = list(documents(half))
    for grammatical in (True, False):
        found = [_found(text, grammatical) for text, _ in gold]
        for kind in _KINDS.values():
            cells = ["every negation" if grammatical else "default", kind]
            for units in (lambda _, cues: set(cues), _scope_words):
                pairs = [
                    (units(text, ours[kind]), units(text, theirs[kind]))
                    for (text, theirs), ours in zip(gold, found, strict=True)
                ]
                each = score(kind, np.array([(len(a & b), len(a - b), len(b - a)) for a, b in pairs]))
                cells += [
                    f"{each.precision:.1f} / {each.recall:.1f}",
                    f"{each.f1:.1f} ({each.f1_low:.0f}-{each.f1_high:.0f})",
                ]
            yield cells


def main(half: int = 1) -> None:
    print_table(["Cues", "Kind", "Cue P / R", "Cue F1", "Scope P / R", "Scope F1"], _scores(half))
    sentences = [line for text, _ in documents(half) for line in text.splitlines() if line.strip()]
    started = time.process_time()
    for sentence in sentences:
        find_cues(sentence, "es")
    print(f"\n{len(sentences) / (time.process_time() - started):,.0f} sentences a second")


if __name__ == "__main__":
    main(0 if "tuning" in sys.argv else 1)
