"""Writing files so that a failure leaves the earlier ones whole."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Location = str | os.PathLike[str]


def as_paths(given: Location | Iterable[Location]) -> list[Path]:
    return [Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A path to write a file or a new folder at. It becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.partial{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(value, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


def files_under(folder: Path) -> list[str]:
    """Relative names, with forward slashes, in a fixed order."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
