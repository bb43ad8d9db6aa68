"""A release's scores on the gold sets that its recipe names."""

from pathlib import Path
from typing import Any

from medlexis.core.fingerprints import file_digest, fingerprint
from medlexis.core.formats import Format, Manifest
from medlexis.core.workspace import WORK_FOLDER, open_workspace
from medlexis.embeddings.store import MODEL, write_lines
from medlexis.evaluation.similarity import Similarity, evaluate_similarity
from medlexis.releases.recipe import GoldSet

SCORES = Format("scores", 1, made_by="build")
SIMILARITY = "similarity.tsv"


def score(models: dict[str, Path], gold_sets: list[GoldSet], out: Path) -> bool:
    """False if `out` already held these very scores."""
    manifests = {name: MODEL.open(folder) for name, folder in models.items()}
    key = fingerprint(manifests, [(gold.name, gold.lang, file_digest(gold.file())) for gold in gold_sets])

    def write(folder: Path) -> Manifest:
        rows = []
        for gold in gold_sets:
            names = [name for name, manifest in manifests.items() if gold.lang in manifest["languages"]]
            results = evaluate_similarity([models[name] for name in names], [gold.file()])
            rows += [_row(name, gold, result) for name, result in zip(names, results, strict=True)]
        lines = [list(rows[0]), *(row.values() for row in rows)]
        write_lines(folder / SIMILARITY, ("\t".join(map(str, line)) for line in lines))
        return {"similarity": rows}

    with open_workspace(out / WORK_FOLDER) as workspace:
        if stale := not workspace.is_current(out, key):
            workspace.publish(out, SCORES, key, write)
    return stale


def _row(model: str, gold: GoldSet, result: Similarity) -> dict[str, Any]:
    return {"model": model, "gold": gold.name, "pairs": result.pairs, "scored": result.scored} | {
        f"{measure}{end}": round(value, 3)
        for measure in ("pearson", "spearman")
        for end, value in zip(("", "_low", "_high"), getattr(result, measure), strict=True)
    }
