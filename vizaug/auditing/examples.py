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
Function = Callable[[Tensor, Tensor], Pair]


def format_pipeline(pipeline: Compose) -> str:
    """The pipeline as a Python expression, with one-space indents to fit a narrow column."""
    text = "\n".join(format_lines(VizaugExporter().call(pipeline)))
    return re.sub(r"^ +", lambda indent: " " * (len(indent[0]) // 4), text, flags=re.MULTILINE)


def format_example(pipeline: Compose | Function) -> str:
    """As code. A function loses its type hints, which would not fit the column."""
    if isinstance(pipeline, Compose):
        return format_pipeline(pipeline)
    return re.sub(": Tensor| -> Pair", "", inspect.getsource(pipeline))


class BrokenExample(NamedTuple):
    """A function has no steps that a fix could edit, so it comes `mended`, for the `check` that it fails."""

    title: str
    about: str
    pipeline: Compose | Function
    mended: Function | None = None
    check: str = ""
    takes_volumes: bool = False


# The page shows these functions in a narrow column, hence the short lines.
# fmt: off
def flip(image: Tensor, mask: Tensor) -> Pair:
    if torch.rand(1) < 0.5:
        image = image.flip(-1)
    if torch.rand(1) < 0.5:
        mask = mask.flip(-1)
    return image, mask


def flip_both(image: Tensor, mask: Tensor) -> Pair:
    if torch.rand(1) < 0.5:
        image = image.flip(-1)
        mask = mask.flip(-1)
    return image, mask


def resize(image: Tensor, mask: Tensor) -> Pair:
    x = image[None].float()
    x = interpolate(
        x, 224, mode="bilinear", antialias=True
    ).to(image.dtype)
    y = mask[None, None].float()
    y = interpolate(y, 224, mode="bilinear")
    return x[0], y[0, 0].round().long()


def resize_ids(image: Tensor, mask: Tensor) -> Pair:
    x = image[None].float()
    x = interpolate(
        x, 224, mode="bilinear", antialias=True
    ).to(image.dtype)
    y = mask[None, None].float()
    y = interpolate(y, 224, mode="nearest-exact")
    return x[0], y[0, 0].round().long()


def brighten(image: Tensor, mask: Tensor) -> Pair:
    shift = int(torch.randint(60, ()))
    image = image + shift
    return image, mask


def add_floats(image: Tensor, mask: Tensor) -> Pair:
    shift = int(torch.randint(60, ()))
    image = image.float() + shift
    return image, mask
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
        "two coin tosses",
        "Broken on purpose: picture and mask each toss their own coin.",
        flip,
        flip_both,
        "misaligned",
        takes_volumes=True,
    ),
    "smooth": BrokenExample(
        "a smooth mask",
        "Broken on purpose: it resizes the mask as it does the picture.",
        resize,
        resize_ids,
        "invented-labels",
    ),
    "overflow": BrokenExample(
        "brighter, then black",
        "Broken on purpose: it adds to integers, which overflow.",
        brighten,
        add_floats,
        "wraparound",
        takes_volumes=True,
    ),
}
