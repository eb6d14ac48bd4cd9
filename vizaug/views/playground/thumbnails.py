"""Thumbnails of runs, for the tabs' galleries."""

import dataclasses

import torch

from vizaug.core.sample import Sample
from vizaug.render import DisplaySettings
from vizaug.views.recipe import Recipe, get_declaration
from vizaug.views.run_result import run_recipe
from vizaug.views.viewer import THUMBNAIL_SIDE, Panel, thumbnail

# The families and the single steps whose output image depends on the sample's labels.
_READ_LABELS = {
    *("Axes", "Labels", "Mix samples"),
    *("AtLeastOneBBoxRandomCrop", "AugMix", "BBoxSafeRandomCrop", "RandomClassCrop", "RandomIoUCrop"),
}


def run_thumbnail(
    title: str,
    recipe: Recipe,
    sample: Sample,
    seed: int,
    display: DisplaySettings,
    side: int = THUMBNAIL_SIDE,
) -> Panel:
    run_result = run_recipe(recipe, drop_unused_labels(sample, recipe), seed)
    if run_result.failure is not None:
        return Panel(title, message=f"{recipe.title(run_result.failed_path)}: {run_result.failure.reason}")
    return Panel(title, thumbnail(run_result.run.output, display, side))


def drop_unused_labels(sample: Sample, recipe: Recipe) -> Sample:
    """Drops the sample's labels if the image does not depend on them, which halves the time of a run."""
    for step in recipe.paths.values():
        declaration = get_declaration(step)
        is_built_in = type(step).__module__.startswith("vizaug.transforms.")
        if not is_built_in or _READ_LABELS & {declaration.family, declaration.name}:
            return sample
    return Sample(
        sample.image,
        name=sample.name,
        value_range=sample.value_range,
        alpha=sample.alpha,
        affine=sample.affine,
    )


def reuse_thumbnails(earlier: list[Sample], panels: list[Panel]) -> list[Panel]:
    """Swaps each thumbnail for an equal one in `earlier`, which the browser has, and updates `earlier`."""
    shown: list[Sample] = []

    def reuse(panel: Panel) -> Panel:
        if (new := panel.sample) is None:
            return panel
        shown.append(next(known for known in (*earlier, *shown, new) if torch.equal(known.image, new.image)))
        return dataclasses.replace(panel, sample=shown[-1])

    panels = [reuse(panel) for panel in panels]
    earlier[:] = shown
    return panels
