import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from medlexis.cli.app import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora, ontologies and gold sets."""
    folder = Path(os.environ.get("MEDLEXIS_DATA", "absent"))
    if not folder.is_dir():
        pytest.skip("MEDLEXIS_DATA names no folder")
    return folder.resolve()


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs `medlexis ARGUMENTS...` in this process and checks its exit status."""

    def call(*arguments, status=0):
        capsys.readouterr()
        outcome = Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return call
