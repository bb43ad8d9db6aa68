"""The stored release: `models/<language>/<model>/`, `terms/`, `encoder/`, a card and checksums."""

from pathlib import Path

from medlexis.core.formats import Format

RELEASE = Format("release", 1, made_by="build", checksums=True)
WORK, UPLOADS = "{}.work", ".{}.uploads.json"


def beside(release: Path, pattern: str) -> Path:
    """For what belongs to a release and must never be inside it."""
    folder = release.resolve()
    return folder.with_name(pattern.format(folder.name))
