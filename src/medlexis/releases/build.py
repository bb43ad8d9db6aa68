"""From a recipe to a release. The corpus and other intermediate results stay in a folder beside it."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from medlexis.cleaning.pipeline import clean_corpus
from medlexis.core.errors import UsageError
from medlexis.core.fingerprints import fingerprint
from medlexis.core.formats import MANIFEST, Manifest
from medlexis.core.tasks import Compute
from medlexis.core.workspace import WORK_FOLDER, check_output, open_workspace
from medlexis.corpora.sources import CorpusSettings, ReaderOptions, sources_from_inputs
from medlexis.corpora.store import Corpus
from medlexis.embeddings.grid import TrainingText, check_domain, train_grid
from medlexis.embeddings.settings import Machine
from medlexis.embeddings.store import MODEL
from medlexis.ontology.pipeline import build_terms
from medlexis.ontology.settings import TermSettings
from medlexis.ontology.store import TERMS
from medlexis.releases.recipe import Recipe
from medlexis.releases.store import RELEASE

Location = str | PathLike[str]


@dataclass(frozen=True)
class Built:
    """`done` names the parts that had to be made; the others were current."""

    folder: Path
    work: Path
    manifest: Manifest
    done: list[str]


def build(
    inputs: Location | Iterable[Location],
    *,
    out: Location,
    terms: Iterable[Location] | None = None,
    lang: Any = None,
    domain: str | None = None,
    **options: Any,
) -> Built:
    """Build a release from one recipe, or from raw files. Options are those of `medlexis build`."""
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | PathLike) else inputs)]
    compute, machine = Compute.taken_from(options), Machine.taken_from(options)
    reading = ReaderOptions.taken_from(options).model_dump(exclude_unset=True)
    if not any(path.suffix.lower() == ".toml" for path in paths):
        sources = sources_from_inputs(paths, **reading)
        recipe = Recipe.of(corpus=CorpusSettings.of(lang=lang, domain=domain, sources=sources))
    elif len(paths) > 1 or reading or domain:
        raise UsageError("a recipe describes its own sources: give it without other inputs or --domain")
    else:
        recipe = Recipe.read(paths[0])
    recipe = recipe.but(
        corpus=recipe.corpus.but(lang=lang),
        embeddings=recipe.embeddings.but(**options),
        ontology=TermSettings.of_paths(list(map(Path, terms))) if terms else None,
    )
    return build_release(recipe, Path(out), compute, machine)


def build_release(recipe: Recipe, out: Path, compute: Compute, machine: Machine) -> Built:
    check_domain(recipe.corpus.domain)
    check_output(out, RELEASE)
    work = out.resolve().with_name(out.resolve().name + WORK_FOLDER)
    parts: dict[str, tuple[Path, Manifest]] = {}
    made: dict[str, bool] = {}
    with open_workspace(work) as workspace:
        if recipe.ontology:
            made["terms"] = build_terms(recipe.ontology, work / "terms")
            parts["terms"] = work / "terms", TERMS.open(work / "terms")
        made["corpus"] = clean_corpus(recipe.corpus, recipe.cleaning, work / "corpus", compute)
        corpus = Corpus(work / "corpus")
        for lang, text in {
            lang: TrainingText.of_corpus(corpus, [lang]) for lang in recipe.corpus.lang
        }.items():
            for model, trained in train_grid(
                text, recipe.embeddings, machine, work / "models" / lang
            ).items():
                name = model.relative_to(work).as_posix()
                made[name], parts[name] = trained, (model, MODEL.open(model))
        facts = _facts(recipe, corpus, {name: manifest for name, (_, manifest) in parts.items()})

        def write(folder: Path) -> Manifest:
            for name, (source, manifest) in parts.items():
                for file in (*manifest["files"], MANIFEST):
                    (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(source / file, folder / name / file)
            return facts

        key = fingerprint(facts, [manifest for _, manifest in parts.values()])
        made["release"] = not workspace.is_current(out, key)
        if made["release"]:
            workspace.publish(out, RELEASE, key, write)
    return Built(out, work, RELEASE.open(out), [name for name, done in made.items() if done])


def _facts(recipe: Recipe, corpus: Corpus, parts: dict[str, Manifest]) -> Manifest:
    terms = parts.get("terms")
    return {
        "name": recipe.name,
        "domain": corpus.domain,
        "languages": corpus.manifest["languages"],
        "sources": corpus.manifest["sources"],
        "models": {
            name: {key: manifest[key] for key in ("languages", "tokens", "words")}
            for name, manifest in parts.items()
            if name != "terms"
        },
        "terms": terms and {key: terms[key] for key in ("languages", "sources", "redistributable")},
    }
