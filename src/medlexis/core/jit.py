"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled once, then cached: beside the source or, if that is read-only, in the user's cache folder."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder can be written, as in a locked-down container.
        return numba.njit(**options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A step of a hot loop. It is compiled into its caller, and cannot make arrays."""
    options: dict[str, Any] = {"forceinline": True, "error_model": "numpy", "_nrt": False}
    return numba.njit(**options)(function)
