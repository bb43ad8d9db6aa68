import json

import numpy as np

from medlexis import Linker
from medlexis.consumers.linking.encoder import Encoder
from medlexis.ontology.store import TermTable


def test_a_release_links_with_its_own_encoder(rebuild, project):
    rebuild(old="name =", new='encoder = "vectors"\nname =')
    release = project / "release"
    manifest = json.loads((release / "encoder/manifest.json").read_text())
    assert (manifest["corpus_models"], manifest["redistributable"]) == (2, True)
    linker, row = Linker(release), TermTable(release / "terms").terms.to_pylist()[-1]
    assert np.array_equal(linker.index.encoder.vectors, Encoder.load(release / "encoder").vectors)
    assert linker.link(row["term"])[0].concept_id == row["concept_id"]
    assert "medlexis link" in (release / "README.md").read_text()


def test_the_encoder_can_be_left_out(rebuild, project):
    assert (project / "release/encoder").is_dir()
    rebuild(old="name =", new='encoder = "none"\nname =')
    assert not (project / "release/encoder").exists()


def test_a_clinical_recipe_refuses_an_encoder(rebuild, project):
    recipe = project / "recipe.toml"
    recipe.write_text(recipe.read_text().replace('"biomedical"', '"clinical"\npatient = "document"'))
    assert (
        "only a biomedical recipe" in rebuild(old="name =", new='encoder = "vectors"\nname =', status=2).err
    )
