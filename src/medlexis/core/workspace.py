"""Fingerprinted stages and outputs: the one mechanism behind resuming, rebuilding and scaling out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from medlexis import __version__
from medlexis.core.errors import MedlexisError
from medlexis.core.files import atomic, files_under, remove, write_json
from medlexis.core.fingerprints import file_digest, fingerprint
from medlexis.core.formats import CHECKSUMS, MANIFEST, Format, Manifest, read_manifest
from medlexis.core.progress import progress
from medlexis.core.tasks import Runner, run_inline

WORK_FOLDER = ".work"


@dataclass(frozen=True, slots=True)
class Stage:
    """`function(out, *arguments)` writes one file or folder at `out`. Raise `version` when that changes."""

    name: str
    version: int
    function: Callable[..., None]

    def task(self, *arguments: Any, depends_on: Any) -> "Task":
        """`depends_on` holds all that decides the result: content digests, settings, other tasks' keys."""
        return Task(self, arguments, f"{self.name}-{fingerprint(__version__, self.version, depends_on)}")


@dataclass(frozen=True, slots=True)
class Task:
    stage: Stage
    arguments: tuple[Any, ...]
    key: str


def _perform(task: Task, out: Path) -> None:
    with atomic(out) as draft:
        task.stage.function(draft, *task.arguments)


class Workspace:
    """A private, locked folder of stage results, with a record of what each output was built from.

    Fingerprints stay here and out of the manifests, since they derive from input that may be private.
    """

    def __init__(self, folder: Path, runner: Runner) -> None:
        self.folder = folder
        self._runner = runner
        self._used: set[str] = set()

    def path(self, key: str) -> Path:
        """Where the result with this key lies. Asking for it keeps it from being cleared."""
        self._used.add(key)
        return self.folder / "stages" / key

    def run(self, tasks: Sequence[Task], title: str) -> list[Path]:
        """The results of the tasks, in order. Only those that are missing are computed."""
        paths = [self.path(task.key) for task in tasks]
        missing = {path: task for task, path in zip(tasks, paths, strict=True) if not path.exists()}
        if missing:
            with progress(title, len(missing)) as advance:
                for _ in self._runner([partial(_perform, task, path) for path, task in missing.items()]):
                    advance()
        return paths

    def is_current(self, out: Path, key: str) -> bool:
        """Whether `out` was published with this key, and is unchanged since."""
        manifest = read_manifest(out)
        return (
            manifest is not None
            and self._receipt(key, manifest).exists()
            and not any(changed_files(out, manifest))
        )

    def publish(self, out: Path, stored_as: Format, key: str, write: Callable[[Path], Manifest]) -> Manifest:
        """Replace the output in `out` by what `write(folder)` makes; `write` returns the manifest's facts.

        Nothing in `out` changes until `write` has succeeded, and other people's files are never touched.
        """
        earlier = check_output(out, stored_as)
        draft = self.folder / "stages" / f"draft-{key}"
        remove(draft)
        draft.mkdir(parents=True)
        try:
            head: Manifest = {"format": stored_as.name, "version": stored_as.version, "medlexis": __version__}
            head |= {"checksums": CHECKSUMS} if stored_as.checksums else {}
            manifest = head | write(draft)
            manifest["files"] = {
                name: {"bytes": (draft / name).stat().st_size, "sha256": file_digest(draft / name)}
                for name in files_under(draft)
            }
            write_json(draft / MANIFEST, manifest)
            names = list(manifest["files"])
            if stored_as.checksums:
                (draft / CHECKSUMS).write_bytes(_checksums(draft, manifest))
                names.append(CHECKSUMS)
            for name in names:
                if name not in earlier and (out / name).exists():
                    raise MedlexisError(f"{out / name} was not written by medlexis: move it, or change --out")
            # If the process dies among the renames, this says so, and which files are ours.
            write_json(out / MANIFEST, head | {"unfinished": True, "files": earlier | manifest["files"]})
            for name in earlier:
                _remove_with_empty_parents(out, name)
            for name in (*names, MANIFEST):
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).replace(out / name)
        finally:
            remove(draft)
        receipt = self._receipt(key, manifest)
        receipt.parent.mkdir(exist_ok=True)
        receipt.touch()
        return manifest

    def _receipt(self, key: str, manifest: Manifest) -> Path:
        return self.folder / "published" / fingerprint(__version__, key, manifest)

    def _clear_unused(self) -> None:
        # A run that found its outputs current has used nothing, and keeps all for the next change.
        for path in (self.folder / "stages").glob("*") if self._used else ():
            if path.name not in self._used:
                remove(path)


def _checksums(folder: Path, manifest: Manifest) -> bytes:
    digests = {name: entry.get("sha256") for name, entry in manifest["files"].items()}
    digests[MANIFEST] = file_digest(folder / MANIFEST)
    return "".join(f"{digest}  {name}\n" for name, digest in digests.items()).encode()


def changed_files(folder: Path, manifest: Manifest) -> Iterator[str]:
    """Those that are missing, or no longer as they were published."""
    for name, entry in manifest["files"].items():
        if not (folder / name).is_file() or file_digest(folder / name) != entry.get("sha256"):
            yield name
    sums = folder / CHECKSUMS
    if manifest.get("checksums") and not (
        sums.is_file() and sums.read_bytes() == _checksums(folder, manifest)
    ):
        yield CHECKSUMS


def _remove_with_empty_parents(out: Path, name: str) -> None:
    (out / name).unlink(missing_ok=True)
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (out / parent).rmdir()


def check_output(out: Path, stored_as: Format) -> dict[str, Any]:
    """Refuse a folder that holds another kind of output. Returns the files of an earlier output."""
    if not (out / MANIFEST).exists():
        return {}
    manifest = read_manifest(out)
    if manifest is None or manifest["format"] != stored_as.name:
        raise MedlexisError(f"{out} holds something other than a {stored_as.kind}: choose another --out")
    return dict(manifest["files"]) | ({CHECKSUMS: {"bytes": 0}} if stored_as.checksums else {})


@contextmanager
def open_workspace(folder: Path, runner: Runner = run_inline) -> Iterator[Workspace]:
    """`folder` is usually `out / WORK_FOLDER`. A run that ends well clears the results it did not use."""
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise MedlexisError(f"a file is in the way of the folder {folder}: choose another --out") from None
    try:
        with FileLock(folder / "lock", blocking=False):
            workspace = Workspace(folder.absolute(), runner)
            try:
                yield workspace
            except MedlexisError:
                if new_folders and not any((folder / "published").glob("*")):
                    _undo_creation(new_folders)
                raise
            workspace._clear_unused()
    except Timeout:
        raise MedlexisError(f"another run is using {folder}: wait for it, or choose another --out") from None


def _undo_creation(new_folders: list[Path]) -> None:
    """A refused first run leaves nothing behind."""
    remove(new_folders[0])
    with suppress(OSError):
        for parent in new_folders[1:]:
            parent.rmdir()
