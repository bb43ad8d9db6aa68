"""From raw sources to a stored corpus."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from medlexis.cleaning.contamination import INDEX_EVALUATION
from medlexis.cleaning.copies import ASSIGN_OWNERS
from medlexis.cleaning.dedup import JUDGE, PAIR_UP
from medlexis.cleaning.index import partitions
from medlexis.cleaning.parts import CAP_REPEATS, PART, WRITE_SHARD
from medlexis.cleaning.report import check_sources, make_report, manifest_facts, write_report
from medlexis.cleaning.settings import CleaningSettings
from medlexis.cleaning.sift import BANDS, SENTENCES, SIFT, Job
from medlexis.cleaning.tally import Tally
from medlexis.core.errors import UsageError, suggest
from medlexis.core.files import Location, as_paths, remove
from medlexis.core.fingerprints import fingerprint
from medlexis.core.formats import MANIFEST, Manifest
from medlexis.core.tasks import Compute, open_runner
from medlexis.core.workspace import WORK_FOLDER, Workspace, check_output, open_workspace
from medlexis.corpora.patients import read_key
from medlexis.corpora.shards import ReadPlan, Shard
from medlexis.corpora.sources import CorpusSettings, ReaderOptions, Source, sources_from_inputs
from medlexis.corpora.store import CORPUS, Corpus, part_name

_KEY = "patient.key"
_STAGES = (INDEX_EVALUATION, SIFT, PAIR_UP, JUDGE, ASSIGN_OWNERS, CAP_REPEATS, WRITE_SHARD)


def clean(
    inputs: Location | Iterable[Location],
    *,
    lang: str | Sequence[str] | None = None,
    domain: str | None = None,
    patient: str | None = None,
    patient_key: Location | None = None,
    out: Location,
    recipe: Location | None = None,
    **options: Any,
) -> Corpus:
    """Clean files, folders or globs into the corpus folder `out`.

    One input ending in .toml is a corpus recipe, which may give `lang` and `domain`. `recipe` is a cleaning
    recipe. `options` are the fields of CleaningSettings, ReaderOptions and Compute.
    """
    kinds = (ReaderOptions, CleaningSettings, Compute)
    known = [name for kind in kinds for name in kind.model_fields]
    for name in options.keys() - known:
        raise UsageError(f"unknown option '{name}': {suggest(name, known)}")
    reading, cleaning, compute = (
        {name: value for name, value in options.items() if name in kind.model_fields} for kind in kinds
    )
    paths = as_paths(inputs)
    declared = {"lang": lang, "domain": domain, "patient": patient, "patient_key": patient_key}
    if len(paths) == 1 and paths[0].suffix.lower() == ".toml":
        corpus = CorpusSettings.read(paths[0])
        corpus = corpus.but(**declared, sources=[source.but(**reading) for source in corpus.sources])
    else:
        corpus = CorpusSettings.of(**declared, sources=sources_from_inputs(paths, **reading))
    settings = CleaningSettings.read(Path(recipe)) if recipe else CleaningSettings()
    clean_corpus(corpus, settings.but(**cleaning), Path(out), Compute.of(**compute))
    return Corpus(out)


def clean_corpus(corpus: CorpusSettings, cleaning: CleaningSettings, out: Path, compute: Compute) -> bool:
    """Returns False if `out` was already current."""
    corpus = _with_patients_protected(corpus)
    clinical = corpus.domain == "clinical"
    check_output(out, CORPUS)
    with open_runner(compute) as runner, open_workspace(out / WORK_FOLDER, runner) as workspace:
        plan = ReadPlan(corpus, read_key(corpus.patient_key or workspace.folder / _KEY) if clinical else "")
        excluded = _plan_evaluation(corpus, cleaning)
        credits = [
            source.model_dump(include={"licence", "credit", "redistributable"}) for source in corpus.sources
        ]
        settings, versions = cleaning.model_dump(exclude={"exclude"}), [stage.version for stage in _STAGES]
        key = fingerprint(plan.key, excluded and excluded.key, credits, settings, versions)
        if workspace.is_current(out, key):
            return False
        tallies = {source.name: Tally() for source in corpus.sources}
        try:
            job = Job(
                corpus.lang,
                corpus.domain,
                cleaning,
                _index_evaluation(excluded, workspace) if excluded else None,
            )
            parts = _run_stages(plan.shards(workspace), job, workspace, tallies)
        finally:
            for task in plan.tasks if clinical else ():  # What was read is not yet masked.
                remove(workspace.path(task.key))
        report = make_report(corpus, cleaning, tallies)
        check_sources(report)

        def write(folder: Path) -> Manifest:
            for number, part in enumerate(part / PART for part in parts if (part / PART).exists()):
                shutil.copyfile(part, folder / part_name(number))
            write_report(folder, report)
            if clinical:
                out.chmod(0o700)
                for file in folder.iterdir():
                    file.chmod(0o600)
            return manifest_facts(report)

        workspace.publish(out, CORPUS, key, write)
        if clinical:
            (out / MANIFEST).chmod(0o600)
        return True


def _with_patients_protected(corpus: CorpusSettings) -> CorpusSettings:
    if corpus.domain == "biomedical":
        if corpus.patient or corpus.patient_key:
            raise UsageError(
                "text that has patients is clinical: use --domain clinical, or leave --patient out"
            )
        return corpus
    if not corpus.patient:
        raise UsageError(
            "clinical text must say how patients are told apart: add --patient with a field's name, "
            "`folder` (a folder a patient) or `document` (one document a patient)"
        )
    # A source may be named after its file, and a clinical file after its patient.
    sources = [
        source.model_copy(update={"name": f"source {n}"}) for n, source in enumerate(corpus.sources, 1)
    ]
    return corpus.but(sources=sources)


def _plan_evaluation(corpus: CorpusSettings, cleaning: CleaningSettings) -> ReadPlan | None:
    if not cleaning.exclude:
        return None
    source = Source.of(name="exclude", paths=cleaning.exclude)
    return ReadPlan(CorpusSettings.of(lang=corpus.lang, domain=corpus.domain, sources=[source]))


def _index_evaluation(plan: ReadPlan, workspace: Workspace) -> Path:
    shards = plan.shards(workspace)
    task = INDEX_EVALUATION.task(shards, depends_on=[shard.digest for shard in shards])
    return workspace.run([task], "Reading evaluation texts")[0]


def _run_stages(shards: list[Shard], job: Job, workspace: Workspace, tallies: dict[str, Tally]) -> list[Path]:
    """The folder of each shard's part. A result's name is its key, so later tasks depend on the names."""
    settings = job.settings.model_dump(exclude={"exclude"})
    decisive = (job.languages, job.domain, settings, job.evaluation and job.evaluation.name)
    tasks = [SIFT.task(shard, job, depends_on=(shard.digest, decisive)) for shard in shards]
    sifted = workspace.run(tasks, "Cleaning")
    all_shards = fingerprint([folder.name for folder in sifted])

    spans = partitions([folder / BANDS for folder in sifted])
    pairs = workspace.run(
        [PAIR_UP.task(sifted, span, depends_on=(all_shards, span)) for span in spans], "Pairing"
    )
    sources = [shard.source for shard in shards]
    task = JUDGE.task(sifted, sources, pairs, job, depends_on=[path.name for path in pairs])
    [verdicts] = workspace.run([task], "Removing duplicates")
    owners = None
    if job.domain == "clinical":
        task = ASSIGN_OWNERS.task(sifted, sources, pairs, job, depends_on=verdicts.name)
        [owners] = workspace.run([task], "Telling patients apart")

    tasks = [
        CAP_REPEATS.task(sifted, verdicts, span, job.settings.max_repeats, depends_on=(verdicts.name, span))
        for span in partitions([folder / SENTENCES for folder in sifted])
    ]
    first_copies = workspace.run(tasks, "Counting sentences")
    all_copies = fingerprint([path.name for path in first_copies], owners and owners.name)
    tasks = [
        WRITE_SHARD.task(
            number, source, folder, verdicts, first_copies, owners, job, depends_on=(all_copies, number)
        )
        for number, (source, folder) in enumerate(zip(sources, sifted, strict=True))
    ]
    parts = workspace.run(tasks, "Writing")
    for number, source in enumerate(sources):
        for folder in (sifted[number], verdicts / str(number), parts[number]):
            tallies[source].add(folder)
    return parts
