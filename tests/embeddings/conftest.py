import random

import pytest

import medlexis

# Model-written. Words of one topic share sentences, so that a working trainer brings them together.
TOPICS = [
    "fiebre infección antibiótico cultivo sepsis amoxicilina año CD4",
    "печень желтуха цирроз гепатит билирубин асцит йод CD8",
    "fractura hueso escayola radiografía fémur caída ano 10⁹",
]


@pytest.fixture(scope="session")
def topics():
    return [topic.lower().split() for topic in TOPICS]


@pytest.fixture(scope="session")
def token_file(tmp_path_factory):
    choose = random.Random(0)
    lines = [" ".join(choose.choices(topic.split(), k=8)) + "\n" for topic in TOPICS * 600]
    choose.shuffle(lines)
    path = tmp_path_factory.mktemp("tokens") / "tokens.txt"
    path.write_text("".join(lines), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def train(token_file):
    def call(out, **options):
        defaults = {"tokens": token_file, "domain": "biomedical", "dim": 20, "threads": 1, "subsample": 1}
        return medlexis.train(out=out, **defaults | {"preset": "paper"} | options)

    return call


@pytest.fixture(scope="session")
def models(train, tmp_path_factory):
    """By preset, kind and architecture."""
    return {
        (preset, *folder.name.split("-")[:2]): folder
        for preset in ("paper", "best")
        for folder in train(
            tmp_path_factory.mktemp(preset),
            preset=preset,
            kind="word,bpe",
            model="skipgram,cbow",
            window=3,
            epochs=15,
        )
    }
