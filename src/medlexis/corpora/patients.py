"""Patients' identifiers are stored only as keyed hashes."""

import hmac
import os
import re
import secrets
import unicodedata
from pathlib import Path

from medlexis.core.errors import InputError

_SHORTEST_KEY, _LONGEST_KEY = 16, 4096  # In bytes.
# What exports write for a missing value.
_MISSING = frozenset(["", "-", "?", "na", "n/a", "nan", "null", "none", "unknown", "\\n"])


def read_key(path: Path) -> str:
    """The secret in this file, which is first made if there is none. Only its owner can read a new one."""
    if not path.exists():
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as new:
            new.write(f"{secrets.token_hex(32)}\n")
    with path.open("rb") as file:
        secret = file.read(_LONGEST_KEY).strip()
    if len(secret) < _SHORTEST_KEY:
        raise InputError(
            f"{path} is too short for a key: give {_SHORTEST_KEY} random bytes, or a new file's name"
        )
    return secret.hex()


def plain_identifier(written: str) -> str | None:
    """The same for `P 007` and `p007`, and for `0012` and the `12.0` that a spreadsheet makes of it."""
    plain = "".join(unicodedata.normalize("NFKC", written).casefold().split())
    return None if plain in _MISSING else re.sub(r"^0*(\d+)(\.0+)?$", r"\1", plain)


def keyed_hash(identifier: str, key: str) -> str:
    return hmac.digest(key.encode(), identifier.encode(errors="surrogatepass"), "sha256")[:8].hex()
