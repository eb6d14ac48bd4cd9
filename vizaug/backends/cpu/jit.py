"""`kernel`: the decorator that compiles a function with Numba, on its first call for each dtype."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., object])

# Dividing by 0 gives infinity instead of raising, since a check would stop loops from being vectorised.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]


def kernel(function: F, options: dict[str, object] = _OPTIONS) -> F:
    """Compiles `function`, and caches the result on disk."""
    # Numba's cache misses a change to a kernel's helper in another file, so name it after all these files.
    function.__qualname__ += f"_{_VERSION}"
    try:
        return cast("F", numba.njit(function, cache=True, **options))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast("F", numba.njit(function, **options))


def summing_kernel(function: F) -> F:
    """A `kernel` that may add in any order, without which a sum is not vectorised."""
    return kernel(function, _OPTIONS | {"fastmath": {"contract", "reassoc"}})


def helper(function: F) -> F:
    """Compiles a function that only kernels call. It is cached as a part of them."""
    return cast("F", register_jitable(**_OPTIONS)(function))
