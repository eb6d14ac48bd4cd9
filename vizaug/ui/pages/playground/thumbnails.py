"""Runs as the tabs' galleries show them."""

import dataclasses

import torch

from vizaug.core.sample import Sample
from vizaug.render import DisplaySettings
from vizaug.ui.recipe import Recipe, get_declaration
from vizaug.ui.run_result import run_recipe
from vizaug.ui.viewer import THUMBNAIL_SIDE, Panel, thumbnail

# The families and the single steps that look at a sample's labels.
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
    """`sample` without its labels, if the picture comes out the same: carrying them is half of a run."""
    for step in recipe.paths.values():
        declaration, is_built_in = (
            get_declaration(step),
            type(step).__module__.startswith("vizaug.transforms."),
        )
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
    """Swaps each thumbnail for an equal earlier one, which the browser has. `earlier` becomes those shown."""
    shown: list[Sample] = []

    def reused(panel: Panel) -> Panel:
        if (new := panel.sample) is None:
            return panel
        shown.append(next(each for each in (*earlier, *shown, new) if torch.equal(each.image, new.image)))
        return dataclasses.replace(panel, sample=shown[-1])

    panels = [reused(panel) for panel in panels]
    earlier[:] = shown
    return panels
