"""A declaration's example, which is for an RGB photograph of middling size, made to suit a sample."""

from typing import Any

from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Numbers, Size
from vizaug.pipeline.registry import TransformSpec
from vizaug.pipeline.transform import Transform

_EXAMPLE_SIDE = 384  # the shorter side of the pictures that the examples are made for
_WINDOWS = "Crop and pad"  # the family whose sizes must fit within the picture, or around it
_PAD_SHARE = 1.25
_NEED_RGB = ("saturation", "hue")


def make_step(declaration: TransformSpec, sample: Sample) -> Transform:
    """A first instance for when `sample` is what reaches the step."""
    arguments, channels = dict(declaration.example), len(sample.image)
    for argument in declaration.arguments:
        name, control, value = argument.name, argument.control, arguments.get(argument.name)
        if value is None:
            continue
        if isinstance(control, Size) and isinstance(value, tuple) and declaration.family == _WINDOWS:
            arguments[name] = _window(value, sample.size[-len(value) :])
        elif type(control) is Numbers and not control.lengths and isinstance(value, tuple):
            if len(value) == 3 != channels and not control.whole:  # one for each of red, green and blue
                arguments[name] = (round(sum(value) / 3, 3),)
        elif name in _NEED_RGB and channels != 3:
            del arguments[name]
        elif name == "mapping":
            arguments[name] = _merging(value, sample)
    return declaration.cls(**arguments)


def _window(example: tuple[int, ...], size: tuple[int, ...]) -> tuple[int, ...]:
    if max(example) > _EXAMPLE_SIDE:  # it pads, and would do nothing to a picture that is larger still
        return tuple(max(own, round(side * _PAD_SHARE)) for own, side in zip(example, size, strict=True))
    share = min(min(size) / _EXAMPLE_SIDE, 1)
    return tuple(max(round(own * share), 1) for own in example)


def _merging(example: Any, sample: Sample) -> Any:
    """Where the example names ids that the sample lacks: its last class joins the one before."""
    ids = sorted(sample.classes)
    if len(ids) < 2 or not isinstance(example, dict) or {*example, *example.values()} <= {*ids}:
        return example
    return {ids[-1]: ids[-2]}
