"""The vectors and terms that a tagger or a detector is built on, and carries in its own folder."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from medlexis.consumers.release import RELEASE, choose
from medlexis.core.files import remove, write_json
from medlexis.core.formats import MANIFEST, Format, Manifest, sealed
from medlexis.core.settings import Language, RecipePath, Settings
from medlexis.core.workspace import WORK_FOLDER, open_workspace
from medlexis.embeddings.compact import compact
from medlexis.embeddings.store import MODEL
from medlexis.embeddings.vectors import Vectors, load
from medlexis.ontology.matcher import TermMatcher
from medlexis.ontology.store import TermTable

_VECTORS, _TERMS = "vectors", "terms"


class Sources(Settings):
    """`vectors` and `terms` take the place of the release's. With none of them, only the text is used."""

    lang: Language
    release: RecipePath | None = None
    vectors: RecipePath | None = None
    terms: RecipePath | None = None


@dataclass(frozen=True)
class Resources:
    lang: str
    vectors: Vectors | None = None
    terms: TermTable | None = None

    @classmethod
    def of(cls, sources: Sources) -> Self:
        release, vectors, terms = sources.release, sources.vectors, sources.terms
        if release and MODEL.found_in(release):
            vectors = vectors or release
        elif release:
            manifest = RELEASE.open(release)
            vectors = vectors or release / choose(manifest, {"lang": sources.lang})
            terms = terms or (release / _TERMS if manifest["terms"] else None)
        return cls(sources.lang, load(vectors) if vectors else None, TermTable(terms) if terms else None)

    @classmethod
    def carried_in(cls, folder: Path, manifest: dict[str, Any]) -> Self:
        """Those of a saved model, whose manifest has `lang` and `files`."""
        held = {
            name: folder / name for name in (_VECTORS, _TERMS) if f"{name}/{MANIFEST}" in manifest["files"]
        }
        return cls.of(Sources.of(lang=manifest["lang"], **held))

    def publish(self, out: Path, stored_as: Format, write: Callable[[Path, Self], Manifest]) -> None:
        """Save a model with copies of these. `write(folder, copies)` trains it, and returns its facts."""

        def whole(folder: Path) -> Manifest:
            # Its features are words of the labelled text.
            return {"lang": self.lang, "redistributable": False} | write(folder, self._carry_into(folder))

        with open_workspace(out / WORK_FOLDER) as workspace:
            workspace.publish(out, stored_as, stored_as.kind, whole)

    def _carry_into(self, folder: Path) -> Self:
        """Copy them into a model's folder, the vectors in 8 bits. Train on the copies that this returns."""
        if self.vectors:
            compact(self.vectors.folder, out=folder / _VECTORS, ngrams=1)
            remove(folder / _VECTORS / WORK_FOLDER)
        if self.terms:
            files = {
                name: each for name, each in self.terms.manifest["files"].items() if name.endswith(".parquet")
            }
            write_json(folder / _TERMS / MANIFEST, sealed(self.terms.manifest | {"files": files}))
            for name in files:
                shutil.copyfile(self.terms.folder / name, folder / _TERMS / name)
        return type(self)(
            self.lang,
            load(folder / _VECTORS) if self.vectors else None,
            TermTable(folder / _TERMS) if self.terms else None,
        )

    @cached_property
    def matcher(self) -> TermMatcher | None:
        """None unless there are terms in this language. A match's label is its ontology."""
        if self.terms and self.terms.manifest["languages"].get(self.lang, {}).get("terms"):
            return TermMatcher(self.terms, self.lang)
        return None
