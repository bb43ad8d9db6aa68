"""Installed outside the checkout, with only its declared dependencies, `medlexis build` runs."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from medlexis.releases.demo.sample import write_sample

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, text=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a new environment, and a git repository of the package as it now is."""
    folder = tmp_path_factory.mktemp("install")
    shutil.copytree(ROOT / "src", folder / "repository" / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder / "repository")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message=Test"]):
        run("git", *command, cwd=folder / "repository")
    run(sys.executable, "-m", "venv", "environment", cwd=folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_build_runs(folder, origin):
    pip, medlexis = (folder / "environment" / "bin" / name for name in ("pip", "medlexis"))
    run(pip, "uninstall", "--yes", "medlexis", cwd=folder)
    package = f"git+{(folder / 'repository').as_uri()}"
    if origin == "wheel":
        run(pip, "wheel", "--no-deps", "./repository", cwd=folder)
        [package] = folder.glob("*.whl")
    run(pip, "install", "--no-compile", package, cwd=folder)
    run(medlexis, "build", write_sample(folder / "sample"), "--kind", "word,bpe", "--out", origin, cwd=folder)
    run(medlexis, "verify", origin, cwd=folder)
    assert "naproxeno" in run(
        medlexis, "neighbours", f"{origin}/models/es/word-skipgram-50-uncased", "ibuprofeno", cwd=folder
    )
