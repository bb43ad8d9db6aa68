import json

import pytest

import medlexis

POSTS = 'name = "publicaciones"\nlang = "es"\ntrain = "posts-es-train.jsonl"\ndev = "posts-es-dev.jsonl"\n'
GOLD = f"[[tagging]]\n{POSTS}[[detection]]\n{POSTS}"
CORPUS = '[corpus]\nlang = "es"\nsources = [{ name = "sample", paths = "texts.jsonl" }]\n'


@pytest.mark.parametrize("domain", ['domain = "biomedical"', 'domain = "clinical"\npatient = "document"'])
def test_the_card_scores_a_tagger_and_a_detector_on_texts_that_the_vectors_never_saw(cli, project, domain):
    (recipe := project / "tasks.toml").write_text(
        f"{GOLD}{CORPUS}{domain}\n[embeddings]\ndim = 8\nepochs = 1\n"
    )
    dev = [json.loads(line)["text"] for line in (project / "posts-es-dev.jsonl").read_text().splitlines()]
    with (project / "texts.jsonl").open("a") as texts:
        texts.write(
            json.dumps({"id": "leak", "text": f"El paciente escribió esto. {max(dev, key=len)}"}) + "\n"
        )
    built = medlexis.build(recipe, out=project / "tasks", threads=1)
    report = json.loads((built.steps["corpus"] / "report.json").read_text())
    assert report["dropped"]["documents"]["evaluation_text"] >= 1
    tagging, detection = built.manifest["tasks"]
    tagger = medlexis.train_tagger(
        project / "posts-es-train.jsonl", out=project / "t", lang="es", release=built.folder
    )
    assert tagging["f1"] == round(medlexis.evaluate_tagger(tagger, project / "posts-es-dev.jsonl")[0].f1, 1)
    assert (
        f"| publicaciones | detection | {detection['precision']} |"
        in (built.folder / "README.md").read_text()
    )
    assert not [name for name in built.manifest["files"] if name.endswith(".safetensors")]
    assert str(project) not in (built.folder / "recipe.toml").read_text()
    printed = cli("build", recipe, "--out", built.folder, "--threads", 1, "--only", "evaluate")
    assert "\ttagging\t" in printed.out and "was built" not in printed.err
