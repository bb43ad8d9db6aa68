"""Model-written notes, put together at random."""

import json
import random

import pytest

PHRASES = {
    "es": (
        ["Hoy", "Por la noche", "Desde ayer", "Tras la comida", "Esta mañana", "Con el esfuerzo"],
        ["tiene", "refiere", "niega", "presenta", "describe", "ya no tiene"],
        ["fiebre", "dolor torácico", "tos seca", "náuseas", "mareo", "cefalea intensa", "disnea", "diarrea"],
        "y",
    ),
    "ru": (
        ["Сегодня", "Ночью", "Со вчерашнего дня", "После еды", "Этим утром", "При нагрузке"],
        ["отмечает", "отрицает", "описывает", "ощущает", "больше не отмечает", "испытывает"],
        ["озноб", "боль в груди", "сухой кашель", "тошноту", "слабость", "сильную одышку", "зуд", "изжогу"],
        "и",
    ),
    "en": (
        ["Today", "During the night", "Since yesterday", "After the meal", "This morning", "With exercise"],
        ["has", "reports", "denies", "describes", "mentions", "no longer has"],
        [
            "fever",
            "chest pain",
            "a dry cough",
            "nausea",
            "dizziness",
            "a severe headache",
            "itching",
            "cramps",
        ],
        "and",
    ),
}


class Ward:
    def __init__(self, folder, seed=0):
        self.folder, self.random, self.records = folder, random.Random(seed), []

    def sentence(self, word="", lang="es"):
        """No cue precedes the word, so masking leaves it for the threshold."""
        *choices, joiner = PHRASES[lang]
        when, verb, first, second = map(self.random.choice, (*choices, choices[-1]))
        return " ".join(filter(None, (when, word, verb, first, joiner, second))) + "."

    def note(self, *words, lang="es"):
        return " ".join(self.sentence(word, lang) for word in (*words, "", "", "", ""))

    def add(self, patient, text):
        self.records.append({"nhc": patient, "text": text})

    def fill(self, patients=30, lang="es"):
        for number in range(patients):
            self.add(f"pac-{lang}-{number}", self.note(lang=lang))
        return self

    def save(self, name="notes.jsonl"):
        (self.folder / name).write_text("".join(json.dumps(record) + "\n" for record in self.records))
        self.records = []
        return self.folder / name


@pytest.fixture
def ward(tmp_path):
    return Ward(tmp_path).fill()


@pytest.fixture(scope="session")
def new_ward(tmp_path_factory):
    return lambda seed=0: Ward(tmp_path_factory.mktemp("ward"), seed)


@pytest.fixture(scope="session")
def small():
    """Options for training in a moment."""
    return {"dim": 8, "preset": "paper", "threads": 1}
