"""Options that `tag`, `detect` and `extract` share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Texts = Annotated[Path, Argument(help="JSONL, a table, a text a line, or a folder. - is standard input.")]
Lang = Annotated[str, Option(help="The texts' language: es, ru or en.")]
Out = Annotated[Path, Option(help="The folder to write.")]
Release = Annotated[Path | None, Option(help="The release whose vectors and terms to build on.")]
Vectors = Annotated[Path | None, Option(help="A model folder, in place of the release's.")]
Terms = Annotated[Path | None, Option(help="A term table, in place of the release's.")]
