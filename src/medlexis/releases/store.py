"""The stored release: `models/<language>/<model>/`, `terms/`, a manifest and checksums."""

from medlexis.core.formats import Format

RELEASE = Format("release", 1, made_by="build", checksums=True)
