"""Language facts are data: `languages/<code>/<topic>.toml` inside the package."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from medlexis.core.errors import UsageError, suggest

_FOLDER = files("medlexis") / "languages"


@cache
def supported_languages() -> tuple[str, ...]:
    return tuple(sorted(entry.name for entry in _FOLDER.iterdir() if entry.is_dir()))


def check_language(lang: str) -> str:
    """The code in lower case, if there are facts for it."""
    code = lang.strip().lower()
    if code not in supported_languages():
        raise UsageError(f"language '{lang}' is not supported: {suggest(code, supported_languages())}")
    return code


@cache
def language_facts(lang: str, topic: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / check_language(lang) / f"{topic}.toml").read_text(encoding="utf-8"))
