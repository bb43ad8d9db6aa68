"""How every Numba kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compiled once, then cached: beside the source or, if that is read-only, in the user's cache folder."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder can be written, as in a locked-down container.
        return numba.njit(**options)(function)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """One that makes no array, so it need not count references: that can take most of a small one's time."""
    return kernel(function, _nrt=False)


def inlined(function: Callable[..., Any]) -> Any:
    """A lean step of a hot loop, compiled into its caller."""
    return kernel(function, _nrt=False, forceinline=True)
