"""Accuracy on the dev splits, with the defaults, and what each kind of pretraining adds."""

from pathlib import Path
from unittest.mock import patch

import medlexis
from benchmarks.harness import data_folder, print_table
from benchmarks.linking.sets import FOLDER, SETS, GoldSet, built
from medlexis.consumers.linking import building, training
from medlexis.evaluation.normalisation import LinkingScores


def scores(name: str, gold: GoldSet, encoder: Path | None = None) -> dict[str, LinkingScores]:
    linker = medlexis.Linker(gold.table(name), gold.train, encoder, lang=gold.lang)
    return {each.part: each for each in medlexis.evaluate_linking(linker, gold.dev)}


def row(name: str, parts: dict[str, LinkingScores]) -> list[object]:
    whole = parts["all"]
    unseen = (parts.get(f"unseen {what}") for what in ("mentions", "concepts"))
    return [
        name, whole.mentions, *(f"{100 * share:.1f}" for share in whole[2:]),
        *(f"{100 * each.acc1:.1f} ({each.mentions})" if each else "" for each in unseen),
    ]  # fmt: skip


HEADER = ("Set", "Mentions", "Coverage", "Acc@1", "Acc@5", "MRR", "Unseen mentions", "Unseen concepts")


def accuracy(*names: str) -> None:
    def rows(name: str) -> list[object]:
        gold, encoder = SETS[name](False), None
        if name.startswith("bionne"):  # As from a release, which holds its encoder.
            medlexis.train_encoder(gold.table(name), out=(encoder := FOLDER / "bionne-encoder"))
        return row(name, scores(name, gold, encoder))

    print_table(HEADER, map(rows, names or SETS))


def pretraining(*names: str) -> None:
    """The same linkers, with no training on the table's synonyms and translations."""

    def rows(name: str) -> list[object]:
        gold = SETS[name](False)
        with patch.object(training, "_TABLE_EPOCHS", 0), patch.object(building, "_VERSION", "no pretraining"):
            return row(f"{name}, no pretraining", scores(name, gold))

    print_table(HEADER, map(rows, names or ("ncbi", "icd-ru", "bionne-en")))


def open_encoder(*names: str) -> None:
    """Starting from one encoder of HPO, the Disease Ontology and ICD-10 in three languages."""
    files = (
        "hpo/hp.obo",
        "hpo/hp-es.babelon.tsv",
        "doid/doid-2016-09-01.obo",
        "icd10/en/icd_10_v2019.xml",
        "icd10/es/es.po",
        "icd10/ru/1.2.643.5.1.13.13.11.1005_2.27.csv",
        "icd10/en/icd10cm-tabular-April-1-2026.xml",
    )
    table = built("open", *(data_folder() / f"ontologies/{name}.xz" for name in files))
    medlexis.train_encoder(table, out=(encoder := FOLDER / "encoder"))
    names = names or ("codiesp", "cadec", "rudrec", "ruccon")
    print_table(HEADER, (row(name, scores(name, SETS[name](False), encoder)) for name in names))
