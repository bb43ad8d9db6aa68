"""The steps of a build, and why one must be done again.

Each stage decides for itself by its fingerprint. The journal keeps the same facts by name, to explain them.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medlexis import __version__
from medlexis.core.files import remove_drafts, write_json
from medlexis.core.fingerprints import fingerprint
from medlexis.core.formats import read_manifest
from medlexis.core.workspace import changed_files

_MOST_SHOWN = 4
_LONGEST_VALUE = 30


@dataclass(frozen=True)
class Step:
    """`make` returns the folders that it had to write. Steps that are made together share one."""

    name: str
    folder: Path
    make: Callable[[], list[Path]]
    settings: dict[str, Any]
    inputs: Callable[[], dict[str, str]] = dict  # The digest of each input file.
    after: Sequence["Step"] = ()
    # Where it reads only some files of an earlier step: how their names start.
    uses: dict[str, str] = field(default_factory=dict)

    def facts(self) -> dict[str, Any]:
        contents = self.inputs() | {step.name: self._digest_of(step) for step in self.after}
        return {"settings": dict(_flat(self.settings | {"medlexis": __version__})), "contents": contents}

    def _digest_of(self, earlier: "Step") -> str:
        manifest = read_manifest(earlier.folder) or {"files": {}}
        if start := self.uses.get(earlier.name):
            return fingerprint([entry for name, entry in manifest["files"].items() if name.startswith(start)])
        return fingerprint(manifest)


def _flat(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _flat(each, f"{path}.{key}".lstrip("."))
    else:
        yield path, json.dumps(value, ensure_ascii=False)


class Journal:
    """It names input files, so only its owner can read it."""

    def __init__(self, work: Path) -> None:
        self._path = work / ".journal" / "steps.json"
        self._entries: dict[str, Any] = {}
        with suppress(FileNotFoundError, ValueError):  # A damaged one costs only its explanations.
            self._entries = json.loads(self._path.read_bytes())

    def perform(self, steps: Sequence[Step]) -> list[str]:
        """The names of those that were not current."""
        written: list[Path] = []
        remove_drafts(self._path.parent)
        for make in dict.fromkeys(step.make for step in steps):
            facts = {step.name: step.facts() for step in steps if step.make is make}
            written += make()
            if any(self._entries.get(name) != each for name, each in facts.items()):
                self._entries |= facts
                self._path.parent.mkdir(mode=0o700, exist_ok=True)
                write_json(self._path, self._entries)
        return [step.name for step in steps if step.folder in written]

    def explain(self, steps: Sequence[Step]) -> dict[str, str]:
        """Why each step would be done. Current ones are left out."""
        reasons: dict[str, str] = {}
        for step in steps:
            pending = [earlier.name for earlier in step.after if earlier.name in reasons]
            if causes := list(self._causes(step, pending)):
                reasons[step.name] = _listed(causes)
            elif pending:
                reasons[step.name] = f"if this changes: {_listed(pending)}"
        return reasons

    def _causes(self, step: Step, pending: list[str]) -> Iterator[str]:
        now, then, manifest = step.facts(), self._entries.get(step.name), read_manifest(step.folder)
        if then is None or manifest is None or manifest.get("unfinished"):
            yield "not built yet"
            return
        for key, old, new in _differences(then["settings"], now["settings"]):
            short = old and new and max(len(old), len(new)) <= _LONGEST_VALUE
            yield f"{key}: {old} → {new}" if short else f"{key} has changed"
        for name, old, new in _differences(then["contents"], now["contents"]):
            if name not in pending:
                yield f"{name} {'is new' if not old else 'has changed' if new else 'is gone'}"
        yield from (f"its {name} is missing or damaged" for name in changed_files(step.folder, manifest))


def _differences(old: dict[str, str], new: dict[str, str]) -> Iterator[tuple[str, str | None, str | None]]:
    return ((key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key))


def _listed(items: list[str]) -> str:
    more = [f"and {len(items) - _MOST_SHOWN} more"] if len(items) > _MOST_SHOWN else []
    return "; ".join(items[:_MOST_SHOWN] + more)
