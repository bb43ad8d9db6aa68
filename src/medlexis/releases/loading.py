"""`medlexis.load`: a model's folder, or one model of a release. A local one needs only NumPy."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from medlexis.core.errors import UsageError
from medlexis.core.formats import Manifest
from medlexis.embeddings import vectors
from medlexis.releases.store import RELEASE

AXES = ("kind", "model", "dim", "case")
_PACKED = re.compile(r"^(https?://|doi:|10\.\d{4,9}/)|\.zip$", re.IGNORECASE)


def load(
    source: str | PathLike[str],
    *,
    lang: str | None = None,
    kind: str | None = None,
    model: str | None = None,
    dim: int | None = None,
    case: str | None = None,
) -> vectors.Vectors:
    """Open a model folder, or the model that the options choose from a release: a folder, zip, DOI or URL."""
    wanted = {"lang": lang, "kind": kind, "model": model, "dim": dim, "case": case}
    path = Path(source)
    if _PACKED.search(str(source)) and not path.is_dir():
        from medlexis.releases.fetch import Remote

        remote = Remote(str(source))
        return vectors.load(remote.part(choose(remote.manifest, wanted)))
    if RELEASE.found_in(path):
        # The chosen model checks its own files.
        return vectors.load(path / choose(RELEASE.open(path, read_large=False), wanted))
    loaded = vectors.load(path)
    _matching({path.name: loaded.manifest | loaded.manifest["settings"]}, wanted)
    return loaded


def choose(release: Manifest, wanted: dict[str, Any]) -> str:
    """What the options leave open goes to training's defaults. The language is never guessed."""
    models = _matching(release["models"], wanted)
    for axis, usual in [("lang", None), *release["preferred"].items()]:
        models = {name: each for name, each in models.items() if str(usual) in _values(each, axis)} or models
        if len(choices := _choices(models, axis)) > 1:
            raise UsageError(f"the release has several such models: choose {axis} from {', '.join(choices)}")
    return next(iter(models))


def _matching(models: dict[str, Manifest], wanted: dict[str, Any]) -> dict[str, Manifest]:
    for axis, value in wanted.items():
        if value is not None:
            choices, given = ", ".join(_choices(models, axis)) or "not recorded", str(value).strip().lower()
            if not (models := {name: each for name, each in models.items() if given in _values(each, axis)}):
                raise UsageError(f"no such model has {axis} {value}: the choice is {choices}")
    return models


def _values(model: Manifest, axis: str) -> list[str]:
    return model["languages"] if axis == "lang" else [str(model[axis])]


def _choices(models: dict[str, Manifest], axis: str) -> list[str]:
    return list(dict.fromkeys(value for model in models.values() for value in _values(model, axis)))
