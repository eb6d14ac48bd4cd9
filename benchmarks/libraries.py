"""Times recipes with each library in a process of its own, on one thread. The processes take turns.

Albumentations and AlbumentationsX are both imported as `albumentations`, so they cannot share a process.
"""

import contextlib
import functools
import importlib
import importlib.metadata
import importlib.util
import math
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor

from benchmarks.recipes import Call
from benchmarks.timing import new_process, print_table, take_turns

ALBUMENTATIONSX = "ALBUMENTATIONSX_DIR"
TURN_S = 0.04


def time_recipes(
    recipes: Sequence[str], libraries: Sequence[str], rounds: int
) -> dict[str, dict[str, float]]:
    """Median milliseconds a sample, by recipe and then by library, for the libraries that have the steps."""
    with contextlib.ExitStack() as stack:
        processes = {library: stack.enter_context(new_process()) for library in installed(libraries)}
        loading = {library: process.submit(_load, library) for library, process in processes.items()}
        print(", ".join(f"{library} {done.result()}" for library, done in loading.items() if done.result()))
        print(flush=True)
        return {recipe: _time_recipe(recipe, processes, rounds) for recipe in recipes}


def speed_up(times: dict[str, float], rivals: Sequence[str]) -> float:
    """How many times faster vizaug is than the fastest of the rivals."""
    return min((times[name] for name in rivals if name in times), default=math.nan) / times["vizaug"]


def print_times(times: dict[str, dict[str, float]], rivals: Sequence[str]) -> None:
    libraries = list(dict.fromkeys(library for row in times.values() for library in row))
    rows = []
    for recipe, row in times.items():
        cells = [f"{row[name]:.{3 if row[name] < 10 else 1}f}" if name in row else "" for name in libraries]
        rows.append([recipe, *cells, f"{speed_up(row, rivals):.2f} ×" if row.keys() & rivals else ""])
    print_table(["Recipe, ms", *libraries, "Speed-up"], rows)


def installed(libraries: Sequence[str]) -> Iterator[str]:
    """Says which are left out."""
    for library in libraries:
        if library == "AlbumentationsX":
            if os.environ.get(ALBUMENTATIONSX):
                yield library
            else:
                print(
                    f"{library} was not timed: set {ALBUMENTATIONSX}, as docs/contributing/testing.md shows."
                )
        elif importlib.util.find_spec(library.lower()):
            yield library
        else:
            print(f"{library} was not timed: it is not installed.")


def _time_recipe(recipe: str, processes: dict[str, Executor], rounds: int) -> dict[str, float]:
    outputs = {library: process.submit(_output, recipe).result() for library, process in processes.items()}
    outputs = {library: output for library, output in outputs.items() if output}
    if len(set(outputs.values())) > 1:
        raise RuntimeError(f"The libraries' outputs for {recipe} differ: {outputs}")

    def turn(library: str) -> float:
        return processes[library].submit(_turn, recipe).result()

    return take_turns({library: functools.partial(turn, library) for library in outputs}, rounds)


# The rest runs in the library's process.

_library = None


def _load(library: str) -> str | None:
    """Returns a peer's version."""
    global _library
    if library == "AlbumentationsX":
        sys.path.insert(0, os.environ[ALBUMENTATIONSX])
    # For a folder without AlbumentationsX, this fails before the other Albumentations is timed in its name.
    version = None if library == "vizaug" else importlib.metadata.version(library)
    _library = importlib.import_module(f"benchmarks.recipes.in_{library.removesuffix('X').lower()}")
    return version


@functools.cache
def _call(recipe: str) -> Call:
    from benchmarks.inputs import for_recipe  # imports torch, which the parent process can do without

    return _library.single(recipe, for_recipe(recipe))


def _output(recipe: str) -> str | None:
    if recipe not in _library.PIPELINES:
        return None
    image = _call(recipe)()
    return f"{tuple(image.shape)} {image.dtype}"


def _turn(recipe: str) -> float:
    """CPU time, which leaves out the waits for a core on a busy machine."""
    call, calls, start = _call(recipe), 0, time.process_time()
    while (seconds := time.process_time() - start) < TURN_S:
        call()
        calls += 1
    return seconds / calls * 1000
