"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Workers = Annotated[int | None, Option(help="Run on so many processes of this machine.")]
Scheduler = Annotated[str | None, Option(help="Run on the Dask cluster at this address.")]
ComputeFile = Annotated[
    Path | None, Option(help="A file (.toml) with Slurm jobs, or a scheduler and its TLS.")
]
