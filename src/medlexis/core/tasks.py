"""Running independent calls, inline or on Dask."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from pydantic import PositiveInt

from medlexis.core.settings import Settings

Call = Callable[[], Any]
# Runs the calls, and yields their results as they end.
Runner = Callable[[Sequence[Call]], Iterator[Any]]


class Compute(Settings):
    """Where tasks run. It never changes their results, so it enters no fingerprint."""

    workers: PositiveInt = 1


def run_inline(calls: Sequence[Call]) -> Iterator[Any]:
    return (call() for call in calls)


@contextmanager
def open_runner(compute: Compute) -> Iterator[Runner]:
    """The cluster starts with the first job that is worth sharing."""
    clients: list[Any] = []
    with ExitStack() as stack:

        def run(calls: Sequence[Call]) -> Iterator[Any]:
            if compute.workers == 1 or len(calls) < 2:
                return run_inline(calls)
            from distributed import Client, LocalCluster, as_completed

            if not clients:
                cluster = LocalCluster(
                    n_workers=compute.workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    memory_limit=0,
                    silence_logs=logging.CRITICAL,
                )
                clients.append(stack.enter_context(Client(stack.enter_context(cluster))))
            futures = [clients[0].submit(call, pure=False) for call in calls]
            return (future.result() for future in as_completed(futures))

        yield run
