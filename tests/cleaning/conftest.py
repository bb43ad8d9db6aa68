import json
import random
from itertools import count

import pytest

import medlexis


@pytest.fixture
def jsonl(tmp_path):
    """Writes texts as the documents 0, 1, 2... of a source."""

    def write(texts, name="notes"):
        path = tmp_path / f"{name}.jsonl"
        path.write_text(
            "".join(json.dumps({"id": str(id), "text": text}) + "\n" for id, text in enumerate(texts))
        )
        return path

    return write


@pytest.fixture
def cleaned(jsonl, tmp_path):
    """The sentences left of these texts by id, and the report."""
    numbers = count()

    def clean(texts, lang="es", domain="biomedical", **options):
        out = tmp_path / f"corpus{next(numbers)}"
        left, options = {}, options | {"patient": "document" if domain == "clinical" else None}
        for document in medlexis.clean(jsonl(texts), lang=lang, domain=domain, out=out, **options):
            left.setdefault(int(document.id), []).extend(document.sentences)
        return left, json.loads((out / "report.json").read_bytes())

    return clean


@pytest.fixture
def words():
    """Gives so many Spanish words in a seeded order."""
    vocabulary = "el la del con sin por para una los que dolor fiebre paciente herida tos sangre riñón hígado"
    vocabulary += " mejora empeora presenta refiere leve grave izquierdo derecho mañana noche después ingreso"
    return lambda size, seed: random.Random(seed).choices(vocabulary.split(), k=size)
