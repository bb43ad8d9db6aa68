"""`medlexis.load`: a model's folder, or one model of a release. A local one needs only NumPy."""

import re
from os import PathLike
from pathlib import Path

from medlexis.consumers.release import RELEASE, choose, matching
from medlexis.embeddings import vectors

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
    matching({path.name: loaded.manifest | loaded.manifest["settings"]}, wanted)
    return loaded
