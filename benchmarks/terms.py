"""Term tables: HPO beside pronto, a generated MRCONSO, and the matcher beside spaCy's PhraseMatcher.

Give part names to run only those. PEER_PYTHON names another interpreter that has pronto and spaCy.
"""

import lzma
import os
import shutil
import sys
from pathlib import Path

import numpy as np

from benchmarks.harness import MEDLEXIS, SCRATCH, Run, data_folder, print_table, timed

FOLDER = SCRATCH / "terms"
PEER_PYTHON = os.environ.get("PEER_PYTHON", sys.executable)
MRCONSO_TERMS = 4_000_000


def unpacked(name: str) -> Path:
    """Plain files, so that no tool pays for decompression."""
    path = FOLDER / Path(name).stem
    if not path.exists():
        path.write_bytes(lzma.decompress((data_folder() / "ontologies" / name).read_bytes()))
    return path


def build(out: str, *sources: Path) -> Run:
    shutil.rmtree(FOLDER / out, ignore_errors=True)
    return timed(MEDLEXIS, "terms", *sources, "--out", FOLDER / out)


def hpo_files() -> list[Path]:
    return [unpacked("hpo/hp.obo.xz"), unpacked("hpo/hp-es.babelon.tsv.xz")]


def hpo() -> None:
    load = "import sys, pronto; pronto.Ontology(sys.argv[1], encoding='utf-8')"
    files = hpo_files()
    runs = [(build("hpo", *files), timed(PEER_PYTHON, "-c", load, files[0])) for _ in range(3)]
    ours, pronto = (min(each, key=lambda run: run.seconds) for each in zip(*runs, strict=True))
    tools = {"medlexis terms, with the Spanish labels": ours, "pronto, loading hp.obo only": pronto}
    print_table(
        ("HPO, best of 3", "Seconds", "Peak MB", "Ratio"),
        (
            (name, f"{r.seconds:.2f}", f"{r.peak_mb:.0f}", f"{r.seconds / ours.seconds:.1f}")
            for name, r in tools.items()
        ),
    )


def write_mrconso(folder: Path) -> None:
    """Invented terms of 2 to 7 words, nearly all different, 3 to a concept on average, 5% suppressed."""
    random = np.random.default_rng(0)
    alphabets = {"ENG": "abcdefghiklmnoprstuv", "SPA": "abcdeéfgilmnñoóprstu", "RUS": "абвгдеиклмнопрстуыья"}
    words = {
        lang: ["".join(random.choice(list(letters), size)) for size in random.integers(3, 12, 50_000)]
        for lang, letters in alphabets.items()
    }
    kinds = [
        ("MSH", "MH", 0),
        ("MSH", "ET", 0),
        ("MDR", "LLT", 3),
        ("SNOMEDCT_US", "SY", 9),
        ("NCI", "SY", 0),
    ]
    folder.mkdir()
    with (
        (folder / "MRCONSO.RRF").open("w", encoding="utf-8") as names,
        (folder / "MRSTY.RRF").open("w") as types,
    ):
        concept = 0
        for start in range(0, MRCONSO_TERMS, 10_000):
            for row, draw in enumerate(random.integers(0, 50_000, (10_000, 12)).tolist(), start):
                if is_new := draw[0] % 3 == 0 or not row:
                    concept += 1
                    types.write(f"C{concept:07d}|T{draw[0] % 200:03d}|A1.2|Invented type|AT{row}||\n")
                lang = ("ENG", "ENG", "ENG", "SPA", "RUS")[draw[1] % 5]
                term = " ".join(words[lang][at] for at in draw[5 : 7 + draw[2] % 6])
                source, term_type, level = kinds[draw[3] % 5]
                status = "P" if is_new else "S"
                names.write(
                    f"C{concept:07d}|{lang}|{status}|L{row:07d}|PF|S{row:07d}|Y|A{row:08d}||||"
                    f"{source}|{term_type}|{row}|{term}|{level}|{'N' if draw[4] % 20 else 'O'}|256|\n"
                )


def mrconso() -> None:
    if not (folder := FOLDER / "META").exists():
        write_mrconso(folder)
    run = build("umls", folder)
    megabytes = (folder / "MRCONSO.RRF").stat().st_size / 1e6
    print_table(
        ("MRCONSO terms", "MB", "Seconds", "Peak MB"),
        [(f"{MRCONSO_TERMS:,}", f"{megabytes:.0f}", f"{run.seconds:.1f}", f"{run.peak_mb:.0f}")],
    )


PARTS = {"hpo": hpo, "mrconso": mrconso}

if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
