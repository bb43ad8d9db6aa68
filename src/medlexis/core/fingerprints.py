"""Fingerprints: what a result depends on, as one hash."""

import hashlib
import json
from pathlib import Path
from typing import Any


def file_digest(path: Path) -> str:
    """SHA-256 of the content. Size and date are not trusted, since an edit can keep both."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*parts: Any) -> str:
    """A hash of JSON values, settings and other fingerprints."""
    text = json.dumps(parts, sort_keys=True, default=lambda settings: settings.model_dump(mode="json"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]
