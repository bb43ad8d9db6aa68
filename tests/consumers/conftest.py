import re
import shlex
import shutil
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import pytest

import medlexis
from medlexis.releases.demo.sample import write_sample

PAGES = Path(__file__).parents[2] / "docs" / "consumers"
DIM = 12
# Model-written.
TEXTS = {
    "es": "Dolor TORÁCICO, 5 mg/día. Niño con ASMA; CD4 y CD8: 9,8×10⁹/l (IL-6, HbA1c, SARS-CoV-2).",
    "ru": "ОСТРЫЙ Бронхит, 5 мг/сут. У ребёнка АСТМА; лимфоциты CD4 и CD8: 9,8×10⁹/л (ИЛ-6).",
}


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """A release of word and BPE models, cased and uncased, in Spanish and Russian."""
    folder = tmp_path_factory.mktemp("grid")
    write_sample(folder)
    for lang, text in TEXTS.items():
        (folder / f"{lang}.txt").write_text(text, encoding="utf-8")
    inputs = [folder / name for name in ("texts.jsonl", "es.txt", "ru.txt")]
    axes = {"lang": "es,ru", "kind": "word,bpe", "case": "cased,uncased", "dim": DIM, "threads": 1}
    return medlexis.build(
        inputs, out=folder / "release", domain="biomedical", bpe_size=300, subsample=0.01, **axes
    ).folder


@dataclass
class User:
    """Someone in an empty folder, with a release and one language and case in mind."""

    cli: object
    lang: str
    case: str

    @property
    def texts(self):
        """As typed, with accents set apart, with odd spaces, and with signs that training never saw."""
        text = TEXTS[self.lang]
        return [
            text,
            unicodedata.normalize("NFD", text),
            f" {text}\n".replace(" ", "\xa0\t"),
            "№ ☃☃ Ñandú Щёлочь",
        ]

    def vectors(self, kind):
        return medlexis.load("release", lang=self.lang, kind=kind, case=self.case)

    def follow(self, page, kind="word"):
        """Runs the snippets of a page of the docs on this user's model. Returns their variables."""
        variables = {}
        blocks = re.findall(r"```(\w+)\n(.*?)```", (PAGES / f"{page}.md").read_text(), re.S)
        assert blocks
        for language, code in blocks:
            code = re.sub(r"(?<=[/\"])es(?=[/\"])", self.lang, code).replace("uncased", self.case)
            code = code.replace("-100-", f"-{DIM}-").replace('kind="word"', f'kind="{kind}"')
            if language == "python":
                exec(code, variables)
            else:
                for line in code.splitlines():
                    self.cli(*shlex.split(line)[1:])
        return variables


@pytest.fixture(params=[("es", "uncased"), ("ru", "uncased"), ("es", "cased"), ("ru", "cased")], ids="-".join)
def user(request, cli, grid, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(grid, "release")
    return User(cli, *request.param)
