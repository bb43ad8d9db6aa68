"""The steps that a recipe asks for, and what each depends on."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from medlexis.cleaning.pipeline import clean_corpus
from medlexis.core.errors import InputError, UsageError
from medlexis.core.files import write_json
from medlexis.core.fingerprints import Content, fingerprint
from medlexis.core.tasks import Runner
from medlexis.core.workspace import WORK_FOLDER
from medlexis.corpora.inputs import find_inputs
from medlexis.corpora.sources import Source
from medlexis.corpora.store import Corpus
from medlexis.embeddings.grid import TrainingText, train_grid
from medlexis.embeddings.memory import available_threads
from medlexis.embeddings.settings import Machine
from medlexis.ontology.discovery import find_files
from medlexis.ontology.pipeline import build_terms
from medlexis.releases.gold import GoldSet, LabelledSet
from medlexis.releases.packing import pack
from medlexis.releases.recipe import Recipe
from medlexis.releases.scores import score
from medlexis.releases.steps import Step

# Where an input lies does not matter: its content does.
_SOURCES_BY_CONTENT: Any = {"sources": {"__all__": {"path", "paths"}}}


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    out: Path
    work: Path
    runner: Runner
    machine: Machine

    def steps(self, only: str) -> list[Step]:
        """In the order of doing. Terms come first, since they are quick to fail."""
        if only == "terms" and not self._terms:
            raise UsageError("the recipe has no term sources: give it an `ontology`, or add --terms")
        if only == "evaluate" and not self._gold:
            raise UsageError("the recipe has no gold set in its languages: add [[similarity]] or [[tagging]]")
        if only in ("terms", "corpus"):
            return self._terms if only == "terms" else [self._corpus]
        needs_terms = only == "release" or self._taught or (only == "evaluate" and self._scored_terms)
        parts = [*(self._terms if needs_terms else ()), self._corpus, *self._models]
        parts += self._scores if only != "embeddings" else []
        parts += [self._encoder] if only == "release" and self.recipe.has_encoder else []
        return [*parts, self._release(parts)] if only == "release" else parts

    def _step(self, name: str, make: Callable[[Path], bool], **details: Any) -> Step:
        folder = self.out if name == "release" else self.work / name
        return Step(name, folder, lambda: [folder] * make(folder), **details)

    @cached_property
    def _terms(self) -> list[Step]:
        if not (ontology := self.recipe.ontology):
            return []

        def inputs() -> dict[str, str]:
            local = [source for source in ontology.sources if source.path]
            found = find_files(ontology.but(sources=local)) if local else []
            return _digests((path.name, path) for files in found for path in (files.path, *files.companions))

        settings = ontology.model_dump(mode="json", exclude=_SOURCES_BY_CONTENT)
        return [self._step("terms", partial(build_terms, ontology), settings=settings, inputs=inputs)]

    @cached_property
    def _corpus(self) -> Step:
        corpus, cleaning = self.recipe.corpus, self.recipe.cleaning
        # A dry run prints what differs, and a clinical file or source may be named after its patient.
        is_private = corpus.domain == "clinical"

        def inputs() -> dict[str, str]:
            groups = filter(None, (*(source.paths for source in corpus.sources), cleaning.exclude))
            sources = (Source.of(name="local", paths=paths) for paths in groups)
            found = (
                file for source in sources for file in find_inputs(source, corpus.lang, private=is_private)
            )
            digests = _digests((file.name, file.path) for file in found)
            return {"an input file": fingerprint(digests)} if is_private else digests

        settings = corpus.model_dump(mode="json", exclude=_SOURCES_BY_CONTENT)
        settings |= {"sources": fingerprint(settings["sources"])} if is_private else {}
        settings |= cleaning.model_dump(mode="json", exclude={"exclude"})
        # Vectors that had seen the texts that they are scored on would score too well.
        scored = [{"text": text} for gold in self._labelled for text in gold.texts_to_exclude()]
        settings |= {"texts to score on": fingerprint(scored)} if scored else {}

        def make(out: Path) -> bool:
            excluded = [self.work / WORK_FOLDER / "scored.json"] if scored else []
            for path in excluded:
                write_json(path, scored)
            return clean_corpus(
                corpus, cleaning.but(exclude=[*cleaning.exclude, *excluded]), out, runner=self.runner
            )

        return self._step("corpus", make, settings=settings, inputs=inputs)

    @property
    def _taught(self) -> list[Step]:
        return self._terms if self.recipe.learn_from_terms else []

    @cached_property
    def _models(self) -> list[Step]:
        one_thread = (self.machine.threads or available_threads()) == 1
        trainers = {lang: partial(self._train, lang) for lang in self.recipe.corpus.lang}
        return [
            Step(
                name := f"models/{lang}/{model.name}",
                self.work / name,
                train,
                model.model_dump(mode="json") | {"one thread": one_thread},
                after=[self._corpus, *self._taught],
                uses={"corpus": "part-"},
            )
            for lang, train in trainers.items()
            for model in self.recipe.embeddings.models(self.recipe.corpus.domain)
        ]

    def _train(self, lang: str) -> list[Path]:
        text = TrainingText.of_corpus(Corpus(self._corpus.folder), [lang])
        for terms in self._taught:
            text = text.with_terms(terms.folder)
        folders = train_grid(
            text, self.recipe.embeddings, self.machine, self.work / "models" / lang, self.runner
        )
        return [folder for folder, trained in folders.items() if trained]

    @property
    def _encoder(self) -> Step:
        # Of each language's models, the first that has whole words.
        usable = [
            step
            for step in self._models
            if self.recipe.encoder == "vectors" and step.settings["kind"] == "word"
        ]
        models = list({step.folder.parent: step for step in reversed(usable)}.values())

        def make(out: Path) -> bool:
            from medlexis.consumers.linking.building import train_encoder

            return train_encoder(self._terms[0].folder, out=out, vectors=[step.folder for step in models])

        return self._step("encoder", make, settings={}, after=[*self._terms, *models])

    @cached_property
    def _gold(self) -> list[GoldSet | LabelledSet]:
        named: tuple[GoldSet | LabelledSet, ...] = (
            *self.recipe.similarity,
            *self.recipe.tagging,
            *self.recipe.detection,
        )
        return [gold for gold in named if gold.lang in self.recipe.corpus.lang]

    @cached_property
    def _labelled(self) -> list[LabelledSet]:
        return [gold for gold in self._gold if isinstance(gold, LabelledSet)]

    @property
    def _scored_terms(self) -> list[Step]:
        return self._terms if self._labelled else []

    @property
    def _scores(self) -> list[Step]:
        if not self._gold:
            return []
        files = [(gold.name, gold.path) for gold in self._gold if isinstance(gold, GoldSet) and gold.path]
        for name, path in files:
            if not path.is_file():
                raise InputError(f"{path} is not a file: check the path of the gold set '{name}'")
        labelled = {f"{gold.name} ({gold.task})": gold.digest() for gold in self._labelled}
        terms = next((step.folder for step in self._scored_terms), None)
        return [
            self._step(
                "scores",
                partial(score, {step.name: step.folder for step in self._models}, terms, self._gold),
                settings={"gold": [gold.model_dump(exclude={"path", "train", "dev"}) for gold in self._gold]},
                inputs=lambda: _digests(files) | labelled,
                after=[*self._models, *self._scored_terms],
            )
        ]

    def _release(self, parts: list[Step]) -> Step:
        make = partial(pack, self.recipe, {step.name: step.folder for step in parts}, self.work)
        return self._step("release", make, settings=self.recipe.resolved(), after=parts)


def _digests(files: Iterable[tuple[str, Path]]) -> dict[str, str]:
    """Files of one name share an entry. One that cannot be read is for its stage to report."""
    digests: dict[str, str] = defaultdict(str)
    for name, path in files:
        if digest := Content.of(path).digest:
            digests[name.encode(errors="backslashreplace").decode()] += digest
    return digests
