"""Writing NumPy arrays."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike


def save_array(path: Path, array: ArrayLike) -> None:
    """As `np.save`, which given a real file writes through C and can miss that the disk is full."""
    with path.open("wb") as file:
        np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)
