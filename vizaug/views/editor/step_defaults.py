"""Adapts a transform's example arguments, which are for a medium-sized RGB photograph, to a sample."""

from typing import Any

from vizaug.core.sample import Sample
from vizaug.pipeline.controls import Numbers, Size
from vizaug.pipeline.registry import TransformSpec
from vizaug.pipeline.transform import Transform

EXAMPLE_SIDE = 384  # the shorter side of the pictures that the examples are made for
_CROP_FAMILY = "Crop and pad"  # the family whose sizes must fit within the picture, or around it
_PAD_FACTOR = 1.25
_NEED_RGB = ("saturation", "hue")


def make_step(declaration: TransformSpec, sample: Sample) -> Transform:
    """A new step whose arguments suit `sample` as its input."""
    arguments, channels = dict(declaration.example), len(sample.image)
    for argument in declaration.arguments:
        name, control, value = argument.name, argument.control, arguments.get(argument.name)
        if value is None:
            continue
        if isinstance(control, Size) and isinstance(value, tuple) and declaration.family == _CROP_FAMILY:
            arguments[name] = _fit_size(value, sample.size[-len(value) :])
        elif type(control) is Numbers and not control.lengths and isinstance(value, tuple):
            if len(value) == 3 != channels and not control.whole:  # one for each of red, green and blue
                arguments[name] = (round(sum(value) / 3, 3),)
        elif name in _NEED_RGB and channels != 3:
            del arguments[name]
        elif name == "mapping":
            arguments[name] = _fit_class_mapping(value, sample)
    return declaration.cls(**arguments)


def _fit_size(example: tuple[int, ...], size: tuple[int, ...]) -> tuple[int, ...]:
    if max(example) > EXAMPLE_SIDE:  # it pads, and would do nothing to a picture that is larger still
        return tuple(
            max(length, round(side * _PAD_FACTOR)) for length, side in zip(example, size, strict=True)
        )
    scale = min(min(size) / EXAMPLE_SIDE, 1)
    return tuple(max(round(length * scale), 1) for length in example)


def _fit_class_mapping(example: Any, sample: Sample) -> Any:
    """If the example names ids that the sample lacks, merges its last class into the one before."""
    ids = sorted(sample.classes)
    if len(ids) < 2 or not isinstance(example, dict) or {*example, *example.values()} <= {*ids}:
        return example
    return {ids[-1]: ids[-2]}
