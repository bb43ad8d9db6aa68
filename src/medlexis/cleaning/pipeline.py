"""From raw sources to a stored corpus."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from medlexis.cleaning.contamination import INDEX_EVALUATION
from medlexis.cleaning.copies import ASSIGN_OWNERS
from medlexis.cleaning.dedup import CAP_REPEATS, DROP_COPIES, JUDGE, SENTENCES
from medlexis.cleaning.index import by_hash, by_shard
from medlexis.cleaning.matches import COMPARE, LIST_SHARDS, PAIR_UP
from medlexis.cleaning.parts import PART, WRITE_SHARD
from medlexis.cleaning.report import check_sources, make_report, manifest_facts, write_report
from medlexis.cleaning.settings import CleaningSettings
from medlexis.cleaning.sift import BANDS, SIFT, Job
from medlexis.cleaning.tally import Tally
from medlexis.core.compute import Compute
from medlexis.core.errors import UsageError, suggest
from medlexis.core.files import Location, as_paths, link_or_copy
from medlexis.core.fingerprints import fingerprint
from medlexis.core.formats import Manifest
from medlexis.core.stages import Stage
from medlexis.core.tasks import Runner
from medlexis.core.workspace import WORK_FOLDER, Workspace, check_output, open_workspace
from medlexis.corpora.patients import read_key
from medlexis.corpora.shards import READ, ReadPlan, Shard
from medlexis.corpora.sources import CorpusSettings, ReaderOptions, Source, sources_from_inputs
from medlexis.corpora.store import CORPUS, Corpus, part_name

_KEY = "patient.key"
_STAGES = (
    INDEX_EVALUATION,
    SIFT,
    PAIR_UP,
    COMPARE,
    JUDGE,
    ASSIGN_OWNERS,
    DROP_COPIES,
    CAP_REPEATS,
    WRITE_SHARD,
)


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
    recipe. `options` are the fields of CleaningSettings, ReaderOptions and Compute, and `compute`, a file
    of the last.
    """
    compute = Compute.taken_from(options)
    reading = ReaderOptions.taken_from(options).model_dump(exclude_unset=True)
    for name in options.keys() - CleaningSettings.model_fields.keys():
        known = [*ReaderOptions.model_fields, *CleaningSettings.model_fields, *Compute.model_fields]
        raise UsageError(f"unknown option '{name}': {suggest(name, known)}")
    paths = as_paths(inputs)
    declared = {"lang": lang, "domain": domain, "patient": patient, "patient_key": patient_key}
    if len(paths) == 1 and paths[0].suffix.lower() == ".toml":
        corpus = CorpusSettings.read(paths[0])
        corpus = corpus.but(**declared, sources=[source.but(**reading) for source in corpus.sources])
    else:
        corpus = CorpusSettings.of(**declared, sources=sources_from_inputs(paths, **reading))
    settings = CleaningSettings.read(Path(recipe)) if recipe else CleaningSettings()
    with closing(Runner(compute, Path(out, WORK_FOLDER), private=corpus.domain == "clinical")) as runner:
        clean_corpus(corpus, settings.but(**options), Path(out), runner)
    return Corpus(out)


def clean_corpus(corpus: CorpusSettings, cleaning: CleaningSettings, out: Path, runner: Runner) -> bool:
    """Returns False if `out` was already current."""
    corpus = _with_patients_protected(corpus)
    clinical = corpus.domain == "clinical"
    check_output(out, CORPUS)
    with open_workspace(out / WORK_FOLDER, runner) as workspace:
        plan = ReadPlan(corpus, read_key(corpus.patient_key or workspace.folder / _KEY) if clinical else "")
        excluded = _plan_evaluation(corpus, cleaning)
        credits = [
            source.model_dump(include={"licence", "credit", "redistributable"}) for source in corpus.sources
        ]
        settings, versions = cleaning.model_dump(exclude={"exclude"}), [stage.version for stage in _STAGES]
        key = fingerprint(plan.key, excluded and excluded.key, credits, settings, versions)
        tallies = {source.name: Tally() for source in corpus.sources}
        try:
            if workspace.is_current(out, key):
                return False
            evaluation = _index_evaluation(excluded, workspace) if excluded else None
            job = Job(corpus.lang, corpus.domain, cleaning, evaluation)
            parts = _run_stages(plan.shards(workspace), job, workspace, tallies)
        finally:  # What was read, by this run or by a killed one, is not yet masked.
            workspace.discard(lambda key: clinical and key.startswith(f"{READ.name}-"))
        report = make_report(corpus, cleaning, tallies)
        check_sources(report)

        def write(folder: Path) -> Manifest:
            for number, part in enumerate(part / PART for part in parts if (part / PART).exists()):
                link_or_copy(part, folder / part_name(number))
            write_report(folder, report)
            return manifest_facts(report)

        workspace.publish(out, CORPUS, key, write, private=clinical)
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
    names, sources = [folder.name for folder in sifted], [shard.source for shard in shards]
    [listed] = workspace.run([LIST_SHARDS.task(names, sources, depends_on=names)], "Listing shards")

    def run(stage: Stage, title: str, arguments: Iterable[tuple[Any, ...]]) -> list[Path]:
        """From here on, each result depends on all the shards."""
        calls, versions = list(arguments), [each.version for each in _STAGES]
        whole = fingerprint(listed.name, versions, len(calls))
        return workspace.run(
            [stage.task(*call, depends_on=(whole, n)) for n, call in enumerate(calls)], title
        )

    bands = by_hash([folder / BANDS for folder in sifted], workspace)
    pairs = by_shard(run(PAIR_UP, "Pairing", ((each,) for each in bands)), len(shards), workspace)
    matches = run(COMPARE, "Comparing", ((n, listed, each, job) for n, each in enumerate(pairs)))
    [verdicts] = run(JUDGE, "Judging", [(listed, matches)])
    [owners] = (
        run(ASSIGN_OWNERS, "Telling patients apart", [(listed, matches)])
        if job.domain == "clinical"
        else [None]
    )
    calls = ((n, listed, verdicts, each, job) for n, each in enumerate(matches))
    deduped = run(DROP_COPIES, "Removing duplicates", calls)

    sentences = by_hash([folder / SENTENCES for folder in deduped], workspace)
    counted = run(CAP_REPEATS, "Counting sentences", ((each, job.settings.max_repeats) for each in sentences))
    repeats = by_shard(counted, len(shards), workspace)
    parts = run(
        WRITE_SHARD, "Writing", ((n, listed, deduped[n], each, owners, job) for n, each in enumerate(repeats))
    )
    for source, *folders in zip(sources, sifted, deduped, parts, strict=True):
        for folder in folders:
            tallies[source].add(folder)
    return parts
