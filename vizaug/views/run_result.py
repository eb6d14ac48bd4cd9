"""Runs a recipe as far as it can go, and describes the parameters that its steps sampled."""

from collections.abc import Callable
from dataclasses import dataclass

from vizaug.core.errors import StepError
from vizaug.core.sample import Sample
from vizaug.pipeline import nesting
from vizaug.pipeline.trace import Run, StepTrace
from vizaug.views.recipe import WHOLE_RECIPE, Recipe
from vizaug.views.text import humanise, quote_backticks
from vizaug.views.time_limits import time_limit

_LISTS_OF_INDICES = {"dropped"}  # these get their length first, since a lone index would read as a count


@dataclass(frozen=True)
class RunResult:
    """A run of the recipe, or of the steps before the one that failed.

    Attributes:
        failure: The error, with the key of the top-level step in which it arose.
        failed_path: The path of the failing step itself, which may be nested.
    """

    run: Run
    failure: StepError | None = None
    failed_path: str = ""

    def error_at(self, path: str) -> str:
        """The error's reason if the step at this path failed, else ""."""
        return self.failure.reason if self.failure and self.failed_path == path else ""


def run_recipe(recipe: Recipe, sample: Sample, seed: int, keep_steps: bool = False) -> RunResult:
    failure, failed_path = None, ""
    while True:  # a shorter pipeline may in turn fail at an earlier step
        pipeline = recipe.pipeline(before=failure.key if failure else None)
        try:
            with time_limit():
                run = pipeline.run(sample, seed=seed, keep_steps=keep_steps, partners=recipe.partners)
            return RunResult(run, failure, failed_path)
        except StepError as error:
            failure = StepError(error.key.partition("/")[0], quote_backticks(error.reason))
            if error.key == WHOLE_RECIPE:
                return RunResult(Recipe().pipeline().run(sample, seed=seed), failure, WHOLE_RECIPE)
            failed_path = recipe.nearest_step(error.key)


def fill_warning(recipe: Recipe, sample: Sample) -> str:
    """A warning if the mask fill is a class id, as 255 is in a mask of 0 and 255, else ""."""
    if recipe.mask_fill is None or recipe.mask_fill not in sample.classes:
        return ""
    return f"Padding passes for {sample.classes[recipe.mask_fill]}: change the mask fill"


def describe_params(trace: StepTrace, separator: str = " · ", title: Callable[[str], str] = str) -> str:
    """A step's sampled parameters, such as "angle −12.4". `title` names a nested step, given its path."""
    if not trace.applied:
        return "skipped at this seed"
    child_keys = {step.key for step in nesting.children(trace.step) or ()}

    def describe(name: str, value: object) -> str:
        entries = value if isinstance(value, tuple | list) else [value]
        if child_keys and all(entry in child_keys for entry in entries):
            return ", ".join(title(f"{trace.key}/{entry}") for entry in entries)
        if name in _LISTS_OF_INDICES and entries:
            return f"{len(entries)} (at index {format_value(value)})"
        return format_value(value)

    shown = (name for name in trace.drawn if not name.endswith("_seed"))  # a seed tells a reader nothing
    return separator.join(f"{humanise(name)} {describe(name, trace.drawn[name])}" for name in shown)


def format_value(value: object, digits: int = 3) -> str:
    """A number, flag or sequence, formatted for a caption."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return (f"{value:.{digits}g}" if abs(value) < 10**digits - 1 else f"{value:.0f}").replace("-", "−")
    if isinstance(value, tuple | list):
        return ", ".join(format_value(entry, digits) for entry in value) or "none"
    return str(value)
