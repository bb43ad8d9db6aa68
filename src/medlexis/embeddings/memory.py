"""What a model needs, and what the machine has."""

import os
from pathlib import Path

import psutil

from medlexis.core.errors import MedlexisError
from medlexis.embeddings.schedule import noise_size
from medlexis.embeddings.settings import Machine, ModelSettings
from medlexis.embeddings.weights import padded

# Upper values for Spanish, Russian and English vocabularies.
_NGRAM_ROWS_A_WORD = 2.5
_BYTES_A_WORD = 600  # The string, and the list of its rows while that is built.
_PROGRAM_BYTES = 300e6
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def needed_bytes(words: int, settings: ModelSettings) -> float:
    """The peak while training. It follows the vocabulary; the corpus's length plays no part."""
    input_rows = words + min(settings.buckets, _NGRAM_ROWS_A_WORD * words)
    matrices = padded(settings.dim) * (2 * input_rows + 4 * words)
    return matrices + _BYTES_A_WORD * words + 4 * noise_size(words) + _PROGRAM_BYTES


def _available_bytes() -> float:
    limits = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists())
    free = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min([free, *(int(limit) for limit in limits if limit.isdigit())])


def check_fits(words: int, settings: ModelSettings, machine: Machine) -> None:
    needed = needed_bytes(words, settings) / 1e9
    available = machine.memory_gb or _available_bytes() / 1e9
    if needed > available:
        raise MedlexisError(
            f"{settings.name} needs about {needed:.1f} GB for {words:,} words, and {available:.1f} GB is "
            "available: raise --min-count, lower --dim, or use --kind bpe"
        )


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
