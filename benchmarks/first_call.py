"""The wait for a recipe's first sample: with an empty kernel cache, and in the next process.

Seconds are those of the first call, and in brackets with importing vizaug and building the recipes as well.
torch is imported beforehand.
"""

import tempfile
import time

from benchmarks.core import STANDARD
from benchmarks.inputs import for_recipe
from benchmarks.timing import new_process, print_table


def main() -> None:
    rows = []
    for recipe in [*STANDARD, "photometric", "elastic_3d"]:
        with tempfile.TemporaryDirectory() as cache:
            rows.append([recipe, _in_new_process(recipe, cache), _in_new_process(recipe, cache)])
    print_table(["Recipe, s", "Empty cache", "Filled cache"], rows)


def _in_new_process(recipe: str, cache: str) -> str:
    with new_process(NUMBA_CACHE_DIR=cache) as process:
        return process.submit(_first_call, recipe).result()


def _first_call(recipe: str) -> str:
    inputs, start = for_recipe(recipe), time.perf_counter()
    from benchmarks.recipes import in_vizaug

    call, built = in_vizaug.single(recipe, inputs), time.perf_counter()
    call()
    end = time.perf_counter()
    return f"{end - built:.2f} ({end - start:.2f})"
