"""Stored formats. Each is a folder whose manifest.json gives its kind, version and files."""

import json
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from medlexis.core.errors import InputError

MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"

Manifest = dict[str, Any]


def read_manifest(folder: Path) -> Manifest | None:
    """The manifest, unless there is none or another program wrote it."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        ours = manifest["format"].startswith("medlexis.") and manifest["version"] >= 1
        inside = all(_stays_inside(name) and entry["bytes"] >= 0 for name, entry in manifest["files"].items())
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        return None
    return manifest if ours and inside else None


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts and "\\" not in name


@dataclass(frozen=True, slots=True)
class Format:
    kind: str
    version: int
    made_by: str
    checksums: bool = False  # Whether a file for `sha256sum --check` lies beside the manifest.

    @property
    def name(self) -> str:
        return f"medlexis.{self.kind}"

    def found_in(self, folder: Path) -> bool:
        return (read_manifest(folder) or {}).get("format") == self.name

    def open(self, folder: Path) -> Manifest:
        """The manifest of a whole folder of this kind, in a version that this medlexis reads."""
        remake = f"make it with `medlexis {self.made_by}`"
        if not folder.exists():
            raise InputError(f"{folder} does not exist: check the path, or {remake}")
        manifest = read_manifest(folder)
        if manifest is None:
            raise InputError(f"{folder} is not a {self.kind} folder (no valid {MANIFEST}): {remake}")
        if manifest["format"] != self.name:
            found = manifest["format"].removeprefix("medlexis.")
            raise InputError(f"{folder} is a {found} folder, not a {self.kind} folder: {remake}")
        if manifest["version"] > self.version:
            raise InputError(
                f"{folder} is in {self.kind} format {manifest['version']}, and this medlexis reads up to "
                f"{self.version}: upgrade medlexis"
            )
        if manifest.get("unfinished"):
            raise InputError(f"{folder} was left unfinished: run `medlexis {self.made_by}` again")
        for name, entry in manifest["files"].items():
            if not (folder / name).is_file() or (folder / name).stat().st_size != entry["bytes"]:
                raise InputError(f"{folder / name} is missing or damaged: copy it again, or {remake}")
        return manifest
