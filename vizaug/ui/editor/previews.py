"""The step picker's thumbnails: what each step, alone, does to a small copy of the open sample."""

import base64
from collections.abc import Callable, Iterable
from typing import TypedDict

import torch

import vizaug as va
from vizaug.core.errors import StepError
from vizaug.core.sample import Sample
from vizaug.pipeline.registry import Declaration
from vizaug.pipeline.rows import rows_of
from vizaug.pipeline.transform import Mixing, Transform
from vizaug.render.classes import class_ids
from vizaug.render.display import Display, flat, preview_size, shrink_nearest
from vizaug.render.palette import paint_mask
from vizaug.ui.editor.fitting import fitted_step
from vizaug.ui.recipe import offered
from vizaug.ui.text import explain, plain
from vizaug.ui.viewer.assets import jpeg

_WORKING_SIDE = 192
# Only one slice across a volume's first axis is shown, so that axis may be coarse.
_WORKING_SIDE_IN_VOLUMES, _WORKING_DEPTH = 96, 25
_SHOWN_SIDE = 128
_MOST_OBJECTS = 8
_SEED = 1
_ON_MASKS = "Labels"  # the family that leaves the picture as it is


class Preview(TypedDict, total=False):
    picture: str  # a data address
    problem: str  # why the step cannot run on this sample


def previews(
    sample: Sample,
    display: Display,
    declarations: Iterable[Declaration] | None = None,
    fit: Callable[[Declaration, Sample], Transform] = fitted_step,
    picture_of: Callable[[Sample], Sample] = flat,
) -> dict[str, Preview]:
    """
    Args:
        declarations: By default all that are on offer.
        fit: Makes a step with arguments that suit the small copy.
        picture_of: What to show of a step's output.
    """
    small = _small_copy(sample)
    # Mixed with an exact copy of itself, a picture would show no change.
    partners = [va.RandomVerticalFlip(1)(small)]

    def tried(declaration: Declaration) -> Sample:
        step = fit(declaration, small)
        if hasattr(step, "p"):
            step = step.replace(p=1.0)
        mixes = isinstance(step, Mixing)
        return picture_of(step.run(small, seed=_SEED, partners=partners if mixes else ()).output)

    listed = offered().values() if declarations is None else declarations
    return {each.name: _preview(each, tried, display) for each in listed}


def _small_copy(sample: Sample) -> Sample:
    few = rows_of(sample, range(min(sample.object_count, _MOST_OBJECTS)))
    if len(sample.size) == 2:
        return va.Resize(preview_size(sample.size, _WORKING_SIDE))(few)
    depth, *plane = sample.size
    small = va.Resize((min(depth, _WORKING_DEPTH), *preview_size(plane, _WORKING_SIDE_IN_VOLUMES)))
    # The affine keeps the proportions through this uneven shrink.
    return small(few if few.affine is not None else few.replace(affine=torch.eye(4)))


def _preview(declaration: Declaration, tried: Callable[[Declaration], Sample], display: Display) -> Preview:
    try:
        output = tried(declaration)
        if declaration.family == _ON_MASKS and output.mask is not None:
            ids, ignore = class_ids(output)
            pixels = paint_mask(shrink_nearest(ids, preview_size(output.size, _SHOWN_SIDE)), ignore)
        else:
            pixels = display.to_rgb(output, max_side=_SHOWN_SIDE)
    except StepError as error:
        return {"problem": plain(error.reason)}
    except Exception as error:  # a plugin may fail in any way, and must not take the others with it
        return {"problem": explain(error)}
    return {"picture": f"data:image/jpeg;base64,{base64.b64encode(jpeg(pixels)).decode()}"}
