"""Exports load in the real scispaCy and MedCAT, which then find the right concept."""

import re

import pytest

TERMS = """concept_id\tterm\tlang\ttypes
HP:2\tFever\ten\tT184
HP:2\tFiebre alta\tes\t
HP:2\tЛихорадка\tru\t
HP:3\tHeadache, "severe"\ten\tT184
HP:3\tDolor encefálico\tes\t
HP:3\tГоловная | боль\tru\t
"""


@pytest.fixture
def export(cli, tmp_path):
    (tmp_path / "terms.tsv").write_text(TERMS, encoding="utf-8")
    cli("terms", tmp_path / "terms.tsv", "--out", tmp_path / "table")

    def file(to, name):
        cli("export-terms", tmp_path / "table", "--to", to, "--out", tmp_path / name)
        return str(tmp_path / name)

    return file


def test_scispacy(export):
    from scispacy.linking_utils import KnowledgeBase

    base = KnowledgeBase(export("scispacy", "kb.jsonl"))
    assert base.cui_to_entity["HP:2"][:4] == ("HP:2", "Fever", ["Fiebre alta", "Лихорадка"], ["T184"])
    assert base.alias_to_cuis["Dolor encefálico"] == base.alias_to_cuis['Headache, "severe"'] == {"HP:3"}


def test_medcat(export):
    from medcat.components.types import CoreComponentType
    from medcat.config import Config
    from medcat.model_creation.cdb_maker import CDBMaker

    config = Config()
    config.general.nlp.provider = "regex"
    # By default it takes only a to z for letters.
    config.cdb_maker.min_letters_required = 0
    maker = CDBMaker(config)
    maker.pipeline.get_component(CoreComponentType.tagging).punct_checker = re.compile(r"[\W_]+$")
    database = maker.prepare_csvs([export("medcat", "cdb.csv")], full_build=True)
    assert database.get_name("HP:2") == "Fever"
    assert database.cui2info["HP:2"]["type_ids"] == {"T184"}
    assert {"лихорадка", "fiebre~alta"} <= database.cui2info["HP:2"]["names"]
    assert {"головная~боль", "dolor~encefálico"} <= database.cui2info["HP:3"]["names"]
