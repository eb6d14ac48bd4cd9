"""Broken pipelines to try the audit on. They need no library but torch."""

import inspect
import re
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from vizaug.interop.syntax_tree import format_lines
from vizaug.interop.vizaug_code import VizaugExporter
from vizaug.pipeline.compose import Compose
from vizaug.transforms.colour.jitter import ColorJitter
from vizaug.transforms.flip_and_turn.rotation import RandomRotation
from vizaug.transforms.resize.to_size import Resize

Pair = tuple[Tensor, Tensor]


def format_pipeline(pipeline: Compose) -> str:
    """The pipeline as a Python expression, with one-space indents to fit a narrow column."""
    text = "\n".join(format_lines(VizaugExporter().call(pipeline)))
    return re.sub(r"^ +", lambda indent: " " * (len(indent[0]) // 4), text, flags=re.MULTILINE)


class BrokenExample(NamedTuple):
    title: str
    about: str
    pipeline: Compose | Callable[[Tensor, Tensor], Pair]
    takes_volumes: bool = False

    def code(self) -> str:
        pipeline = self.pipeline
        return format_pipeline(pipeline) if isinstance(pipeline, Compose) else inspect.getsource(pipeline)


# The page shows these functions in a narrow column, hence the short lines.
# fmt: off
def flip(image: Tensor, mask: Tensor) -> Pair:
    if torch.rand(1) < 0.5:
        image = image.flip(-1)
    if torch.rand(1) < 0.5:
        mask = mask.flip(-1)
    return image, mask


def resize(image: Tensor, mask: Tensor) -> Pair:
    def smooth(x: Tensor) -> Tensor:
        return interpolate(
            x[None].float(), (224, 224),
            mode="bilinear", antialias=True,
        )[0].round().to(x.dtype)
    return smooth(image), smooth(mask[None])[0]


def brighten(image: Tensor, mask: Tensor) -> Pair:
    shift = int(torch.randint(60, ()))
    return image + shift, mask
# fmt: on


EXAMPLES = {
    "corners": BrokenExample(
        "a hasty recipe",
        "Broken on purpose: it labels the corners of a turn as class 0, and shrinks with no prefilter.",
        Compose(
            [RandomRotation(30), Resize((160, 160), antialias=False), ColorJitter(0.2, 0.2)], mask_fill=0
        ),
    ),
    "flips": BrokenExample(
        "two coin tosses", "Broken on purpose: picture and mask each toss their own coin.", flip, True
    ),
    "smooth": BrokenExample(
        "a smooth mask", "Broken on purpose: it resizes the mask as it does the picture.", resize
    ),
    "overflow": BrokenExample(
        "brighter, then black", "Broken on purpose: it adds to integers, which overflow.", brighten, True
    ),
}
