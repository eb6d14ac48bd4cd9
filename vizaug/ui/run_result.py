"""What a recipe makes of a sample, even when one of its steps cannot run."""

from collections.abc import Callable
from dataclasses import dataclass

from vizaug.core.errors import StepError
from vizaug.core.sample import Sample
from vizaug.pipeline import nesting
from vizaug.pipeline.trace import Run, StepTrace
from vizaug.ui.recipe import WHOLE_RECIPE, Recipe, parent_paths
from vizaug.ui.text import humanise, quote_backticks
from vizaug.ui.time_limits import time_limit


@dataclass(frozen=True)
class RunResult:
    """The library's run. After a `failure`, the run of the steps before it.

    The failure's key is that of an outermost step. `failed_path` is its path, or that of the step within it
    that cannot run.
    """

    run: Run
    failure: StepError | None = None
    failed_path: str = ""

    def error_at(self, path: str) -> str:
        """Why the step at this path cannot run, if it is the one."""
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
            # A policy's operations have paths too, but no cards.
            failed_path = [path for path in (*parent_paths(error.key), error.key) if path in recipe.paths][-1]


def fill_warning(recipe: Recipe, sample: Sample) -> str:
    """Says so if padding would pass for a class, as 255 does in a mask of 0 and 255."""
    if recipe.mask_fill is None or recipe.mask_fill not in sample.classes:
        return ""
    return f"Padding passes for {sample.classes[recipe.mask_fill]}: change the mask fill"


def describe_params(trace: StepTrace, separator: str = " · ", title: Callable[[str], str] = str) -> str:
    """A step's draws, such as "angle −12.4". `title` names a step that it chose, given its path."""
    if not trace.applied:
        return "skipped at this seed"
    inner = {step.key for step in nesting.children(trace.step) or ()}

    def told(value: object) -> str:
        entries = value if isinstance(value, tuple | list) else [value]
        if inner and all(entry in inner for entry in entries):
            return ", ".join(title(f"{trace.key}/{entry}") for entry in entries)
        return format_value(value)

    shown = (name for name in trace.drawn if not name.endswith("_seed"))  # a seed tells a reader nothing
    return separator.join(f"{humanise(name)} {told(trace.drawn[name])}" for name in shown)


def format_value(value: object) -> str:
    """A plain value as a caption shows it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return (f"{value:.3g}" if abs(value) < 999 else str(round(value))).replace("-", "−")
    if isinstance(value, tuple | list):
        return ", ".join(format_value(entry) for entry in value) or "none"
    return str(value)
