"""The step picker's thumbnails: what each step, alone, does to a small copy of the open sample."""

import base64
from collections.abc import Callable, Iterable
from typing import TypedDict

import torch

import vizaug as va
from vizaug.core.errors import StepError
from vizaug.core.sample import Sample
from vizaug.pipeline.edit_objects import select_objects
from vizaug.pipeline.registry import TransformSpec
from vizaug.pipeline.transform import MixingTransform, Transform
from vizaug.render.class_stats import class_id_map
from vizaug.render.display import DisplaySettings, middle_slice, preview_size, resize_nearest
from vizaug.render.palette import colourise_mask
from vizaug.views.editor.step_defaults import make_step
from vizaug.views.recipe import available_steps
from vizaug.views.text import error_message, quote_backticks
from vizaug.views.viewer.assets import encode_jpeg

_WORKING_SIDE = 192
# Only one slice across a volume's first axis is shown, so that axis may be coarse.
_WORKING_SIDE_IN_VOLUMES, _WORKING_DEPTH = 96, 25
_THUMBNAIL_SIDE = 128
_MAX_OBJECTS = 8
_SEED = 1
_MASK_FAMILY = "Labels"  # its steps leave the image unchanged, so their previews show the mask


class StepPreview(TypedDict, total=False):
    picture: str  # a data URL
    problem: str  # why the step cannot run on this sample


def build_previews(
    sample: Sample,
    display: DisplaySettings,
    declarations: Iterable[TransformSpec] | None = None,
    fit: Callable[[TransformSpec, Sample], Transform] = make_step,
    picture_of: Callable[[Sample], Sample] = middle_slice,
) -> dict[str, StepPreview]:
    """A preview of each step, by name.

    Args:
        declarations: The steps to preview. By default, all available ones.
        fit: Makes a step with arguments that suit the small copy.
        picture_of: What to show of a step's output.
    """
    small = _small_copy(sample)
    # Mixed with an exact copy of itself, a picture would show no change.
    partners = [va.RandomVerticalFlip(1)(small)]

    def preview(declaration: TransformSpec) -> StepPreview:
        try:
            step = fit(declaration, small)
            if hasattr(step, "p"):
                step = step.replace(p=1.0)
            mixes = isinstance(step, MixingTransform)
            output = picture_of(step.run(small, seed=_SEED, partners=partners if mixes else ()).output)
            if declaration.family == _MASK_FAMILY and output.mask is not None:
                ids, ignore = class_id_map(output)
                size = preview_size(output.size, _THUMBNAIL_SIDE)
                pixels = colourise_mask(resize_nearest(ids, size), ignore, output.classes)
            else:
                pixels = display.to_rgb(output, max_side=_THUMBNAIL_SIDE)
        except StepError as error:
            return {"problem": quote_backticks(error.reason)}
        except Exception as error:  # a plugin may raise anything, and the other previews must still show
            return {"problem": error_message(error)}
        return {"picture": f"data:image/jpeg;base64,{base64.b64encode(encode_jpeg(pixels)).decode()}"}

    listed = available_steps().values() if declarations is None else declarations
    return {spec.name: preview(spec) for spec in listed}


def _small_copy(sample: Sample) -> Sample:
    reduced = select_objects(sample, range(min(sample.object_count, _MAX_OBJECTS)))
    if len(sample.size) == 2:
        return va.Resize(preview_size(sample.size, _WORKING_SIDE))(reduced)
    depth, *plane = sample.size
    small = va.Resize((min(depth, _WORKING_DEPTH), *preview_size(plane, _WORKING_SIDE_IN_VOLUMES)))
    # The affine keeps the proportions through this uneven shrink.
    return small(reduced if reduced.affine is not None else reduced.replace(affine=torch.eye(4)))
