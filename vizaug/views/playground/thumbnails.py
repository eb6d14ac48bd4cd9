"""Thumbnails of runs, for the tabs' galleries."""

import contextlib
import dataclasses
import math
from collections.abc import Sequence

import torch

from vizaug.core.errors import StepError
from vizaug.core.mps_lock import locked_on_mps
from vizaug.core.sample import Sample
from vizaug.pipeline.inputs import states_from_samples
from vizaug.pipeline.state import to_samples
from vizaug.render import DisplaySettings, class_id_map, middle_slice
from vizaug.render.display import resize_nearest
from vizaug.views.choices import toggle
from vizaug.views.display import current_display
from vizaug.views.progress import with_progress
from vizaug.views.recipe import Recipe
from vizaug.views.run_result import run_recipe
from vizaug.views.viewer import Panel, thumbnail
from vizaug.views.widgets import Toggle
from vizaug.views.workspace import Workspace

_SIDE = 168  # enough for a high-density screen
_MAX_BATCHED_VALUES = 2**22  # in one image; a batch holds all its images at full size


def run_thumbnail(
    title: str, recipe: Recipe, sample: Sample, seed: int, display: DisplaySettings, side: int = _SIDE
) -> Panel:
    run_result = run_recipe(recipe, sample, seed)
    if run_result.failure is not None:
        return Panel(title, message=f"{recipe.title(run_result.failed_path)}: {run_result.failure.reason}")
    return Panel(title, _with_labels(run_result.run.output, display, side))


def seed_thumbnails(workspace: Workspace, slot: str, title: str, recipe: Recipe, seeds: range) -> list[Panel]:
    """A panel of the open sample for each seed, whose number follows `title`. They are cached in `slot`."""
    sample = workspace.sample()
    display, titles = current_display(workspace, sample), [f"{title} {seed}" for seed in seeds]

    def draw_all() -> list[Panel]:
        # One batch takes a third less time, but mixing steps would mix its samples.
        if not recipe.partners and _is_small(recipe, workspace):
            with contextlib.suppress(StepError):  # the runs below tell which seeds fail
                outputs = _run_as_batch(recipe, sample, seeds)
                return list(map(Panel, titles, (_with_labels(it, display, _SIDE) for it in outputs)))
        pairs = zip(titles, with_progress(seeds, "draws"), strict=True)
        return [run_thumbnail(title, recipe, sample, seed, display) for title, seed in pairs]

    return workspace.cached(slot, (titles, recipe, sample, display), draw_all)


def _with_labels(sample: Sample, display: DisplaySettings, side: int) -> Sample:
    """A thumbnail with the mask as class ids, and with the boxes and keypoints, at its own scale."""
    small = thumbnail(sample := middle_slice(sample), display, side)
    y, x = (new / old for new, old in zip(small.size, sample.size, strict=True))
    fields: dict[str, object] = {
        "classes": sample.classes,
        "box_labels": sample.box_labels,
        "skeleton": sample.skeleton,
    }
    if sample.mask is not None:
        ids, fields["ignore"] = class_id_map(sample)
        fields["mask"] = torch.tensor(resize_nearest(ids, small.size))
    for name, scale in (("boxes", (x, y, x, y)), ("oriented_boxes", (x, y)), ("keypoints", (x, y, 1))):
        if (points := getattr(sample, name)) is not None:
            fields[name] = points.cpu() * torch.tensor(scale)
    return small._replace_unchecked(**fields)


def _is_small(recipe: Recipe, workspace: Workspace) -> bool:
    """Whether `recipe` is the one that has just run, and its image was small after every step."""
    run = workspace.run_result().run
    pixels = max(map(math.prod, [run.source.size, *(step.size for step in run.steps)]))
    return recipe == workspace.playground.recipe and pixels * len(run.source.image) <= _MAX_BATCHED_VALUES


@locked_on_mps
def _run_as_batch(recipe: Recipe, sample: Sample, seeds: range) -> list[Sample]:
    """Like `Transform.batch`, but each sample has a seed of its own, so that it equals a single run."""
    states = [state for seed in seeds for state in states_from_samples([sample], seed, index=0)]
    return to_samples(recipe.pipeline()._run_to_end(states))


def labels_switch(workspace: Workspace, panels: Sequence[Panel]) -> tuple[Toggle | None, list[Panel]]:
    """The switch that all galleries share, if these thumbnails have labels, and the panels as it says."""
    samples = [panel.sample for panel in panels if panel.sample is not None]
    if all(sample.mask is None and not sample.object_count for sample in samples):
        return None, list(panels)
    help_ = "Draws the mask, boxes and keypoints over each picture."
    switch = toggle(workspace, "thumbnail-labels", "Show labels", default=True, help=help_)

    def shown(panel: Panel) -> Panel:
        has_overlay = switch.value and panel.sample is not None and panel.sample.mask is not None
        return dataclasses.replace(panel, show="overlay" if has_overlay else "picture", objects=switch.value)

    return switch, [shown(panel) for panel in panels]
