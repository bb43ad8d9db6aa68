"""Commands that check, pack, upload and fetch releases."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import medlexis
from medlexis.core.progress import log

commands = typer.Typer()

Release = Annotated[Path, Argument(help="A folder that `medlexis build` wrote.")]


@commands.command()
def verify(release: Release) -> None:
    """Check that no file of a release is changed, missing or extra. Prints those that are."""
    from medlexis.releases.verify import VerificationError

    try:
        manifest = medlexis.verify(release)
    except VerificationError as error:
        for name, fault in error.faults.items():
            typer.echo(f"{fault}\t{name.encode(errors='backslashreplace').decode()}")
        raise
    log.info(f"{release} is whole: {len(manifest['files'])} files match their checksums.")


@commands.command()
def archive(release: Release, out: Annotated[Path, Option(help="The .zip to write.")]) -> None:
    """Write a release as one zip. The same files always give the same bytes."""
    medlexis.archive(release, out=out)


@commands.command()
def upload(
    context: typer.Context,
    release: Release,
    licence: Annotated[
        str | None, Option("--licence", "--license", help="An SPDX id, unless the recipe gave one.")
    ] = None,
    authors: Annotated[
        list[str] | None, Option("--author", "--creator", help="'Family, Given'; repeatable.")
    ] = None,
    access: Annotated[str | None, Option(help="open, or restricted (the default if clinical).")] = None,
    sandbox: Annotated[bool | None, Option("--sandbox", help="Use it, with ZENODO_SANDBOX_TOKEN.")] = None,
    url: Annotated[str | None, Option(help="Another server with Zenodo's API; also ZENODO_URL.")] = None,
    new_version_of: Annotated[str | None, Option(help="The newest version's number, DOI or address.")] = None,
    publish: Annotated[bool | None, Option("--publish", help="Publish. It cannot be undone.")] = None,
    dry_run: Annotated[bool | None, Option("--dry-run", help="List the files, and send nothing.")] = None,
) -> None:
    """Send a release to a Zenodo draft, with the token in ZENODO_TOKEN. A second run resumes."""
    done = medlexis.upload(**context.params)
    terms = f"licence {done.metadata['license']}, access {done.metadata['access_right']}"
    if dry_run:
        for name, size in done.files.items():
            typer.echo(f"{name}\t{size}")
        log.info(f"Nothing was sent. These {len(done.files)} files would go to {done.server}: {terms}.")
    elif done.doi:
        log.info(f"It is published as {done.doi}; {len(done.sent)} files were sent.")
        typer.echo(f"{done.server}/records/{done.id}")
    else:
        log.info(f"The draft is whole ({terms}); {len(done.sent)} files were sent. --publish publishes it.")
        typer.echo(f"{done.server}/uploads/{done.id}")


@commands.command()
def fetch(
    context: typer.Context,
    source: Annotated[str, Argument(help="A Zenodo DOI, a record's address, or a zip's address or path.")],
    out: Annotated[Path | None, Option(help="Copy the release out of the cache, to this folder.")] = None,
    refresh: Annotated[bool, Option("--refresh", help="Ask the source for a newer version.")] = False,
) -> None:
    """Download and verify a release, unless the cache has it. Prints its folder."""
    typer.echo(medlexis.fetch(**context.params))
