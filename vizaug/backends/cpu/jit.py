"""`kernel`: the decorator that compiles a function with Numba, on its first call for each dtype."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from vizaug.backends.compiling import cache_lock, compile_lock
from vizaug.backends.warp_plan import EDGE_TIE_BREAK, TIE_BREAK
from vizaug.core.move import POSITION_SLACK
from vizaug.ops.colour import GREY_CHROMA, TINY
from vizaug.ops.noise import EXACT_COUNTS, SCRAMBLE_ROUNDS, UNLIKELY_RATE
from vizaug.ops.resizing.kernels import TORCH_CUBIC_A

F = TypeVar("F", bound=Callable[..., object])

# Dividing by 0 gives infinity instead of raising, since a check would stop loops from being vectorised.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
# All that is compiled into kernels: this package's files, and the constants that they import.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CONSTANTS = (
    EDGE_TIE_BREAK,
    POSITION_SLACK,
    EXACT_COUNTS,
    GREY_CHROMA,
    SCRAMBLE_ROUNDS,
    TIE_BREAK,
    TINY,
    TORCH_CUBIC_A,
    UNLIKELY_RATE,
)
_VERSION = hashlib.sha256(_SOURCES + repr(_CONSTANTS).encode()).hexdigest()[:8]


def kernel(function: F, options: dict[str, Any] = _OPTIONS) -> F:
    """Compiles `function`, and caches the result on disk."""
    # Numba's cache misses a change to a kernel's helper in another file, so its name holds the version.
    function.__qualname__ += f"_{_VERSION}"
    try:
        dispatcher = numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        dispatcher = numba.njit(function, **options)
    _lock_compiling(dispatcher, function.__name__)
    return cast("F", dispatcher)


def summing_kernel(function: F) -> F:
    """A `kernel` that may add in any order, without which a sum is not vectorised."""
    return kernel(function, {**_OPTIONS, "fastmath": {"contract", "reassoc"}})


def helper(function: F) -> F:
    """Compiles a function that only kernels call. It is cached as a part of them."""
    return register_jitable(**_OPTIONS)(function)


def _lock_compiling(dispatcher: Any, name: str) -> None:
    load_or_compile = dispatcher.compile  # Numba calls this for each new combination of argument types

    def locked(signature: object) -> object:
        with compile_lock():
            _start_numba()
            with cache_lock(dispatcher.stats.cache_path, name):
                return load_or_compile(signature)

    dispatcher.compile = locked


@functools.cache
def _start_numba() -> None:
    """Numba's first compilation in a process takes half a second, for which other processes need not wait."""
    numba.njit("void()")(lambda: None)
