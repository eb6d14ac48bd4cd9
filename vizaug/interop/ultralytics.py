"""Ultralytics' augmentation settings, such as `hsv_h` and `mosaic`, as steps and back."""

import contextlib
import difflib
import numbers
import reprlib
import warnings
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, cast

from vizaug.core.errors import InputError
from vizaug.interop.converter_utils import rescale_range, round_float
from vizaug.interop.syntax_tree import format_comment
from vizaug.interop.ultralytics_export import BOX_FILTER, MIN_SCALE, pipeline_to_settings
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform
from vizaug.transforms.choice.policies import AugMix, AutoAugment, RandAugment
from vizaug.transforms.colour.channels import RandomChannelPermutation
from vizaug.transforms.colour.jitter import ColorJitter
from vizaug.transforms.crop_and_pad.crops import CenterCrop
from vizaug.transforms.crop_and_pad.padding import Pad
from vizaug.transforms.distort import RandomPerspective
from vizaug.transforms.flip_and_turn.flips import RandomHorizontalFlip, RandomVerticalFlip
from vizaug.transforms.flip_and_turn.rotation import RandomAffine
from vizaug.transforms.labels.boxes import SanitizeBoundingBoxes
from vizaug.transforms.mix_samples.copy_paste import CopyPaste
from vizaug.transforms.mix_samples.mixing import CutMix, MixUp, Mosaic
from vizaug.transforms.occlusion.erasing import RandomErasing
from vizaug.transforms.resize.to_size import RandomResizedCrop, Resize

DEFAULTS: Mapping[str, Any] = MappingProxyType({
    "task": "detect", "imgsz": 640, "hsv_h": 0.015, "hsv_s": 0.7, "hsv_v": 0.4, "degrees": 0.0,
    "translate": 0.1, "scale": 0.5, "shear": 0.0, "perspective": 0.0, "flipud": 0.0, "fliplr": 0.5,
    "bgr": 0.0, "mosaic": 1.0, "mixup": 0.0, "cutmix": 0.0, "copy_paste": 0.0,
    "auto_augment": "randaugment", "erasing": 0.4,
})  # fmt: skip
_LIMITS = {"imgsz": (2, 16384), "degrees": (0, 180), "shear": (0, 89)}  # the others run from 0 to 1
_POLICIES = {"randaugment": RandAugment, "autoaugment": AutoAugment, "augmix": AugMix}
_GREY = 114
_LARGEST_SCALE = 100


def from_ultralytics(settings: Mapping[str, Any] | None = None) -> Compose:
    """The pipeline that Ultralytics trains uint8 pictures with. Settings that are left out keep its defaults.

    Settings that are not about augmentation are ignored, so a run's whole `args.yaml` will do.
    """
    given = _checked({} if settings is None else settings)
    return Compose(list(_classifying(given) if given["task"] == "classify" else _detecting(given)))


def to_ultralytics(pipeline: Transform) -> dict[str, Any]:
    """Arguments for `model.train`. A warning names the steps and arguments that no setting stands for."""
    settings, notes = pipeline_to_settings(pipeline)
    if notes:
        warnings.warn("\n  ".join(["Ultralytics has no setting for everything:", *notes]), stacklevel=2)
    return settings


def from_ultralytics_yaml(text: str) -> Compose:
    """`from_ultralytics` for the text of a settings file."""
    import yaml

    try:
        settings = yaml.safe_load(text.removeprefix("\ufeff"))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise InputError(
            f"The Ultralytics settings are not YAML{place}. Write `name: value` lines."
        ) from None
    return from_ultralytics(settings)


def to_ultralytics_yaml(pipeline: Transform) -> str:
    """The text of a file for `yolo train cfg=FILE`. Its comments name what no setting stands for."""
    import yaml

    settings, notes = pipeline_to_settings(pipeline)
    remarks = "".join(f"{line}\n" for note in notes for line in format_comment(note))
    return remarks + yaml.safe_dump(settings, sort_keys=False)


def _detecting(given: Mapping[str, Any]) -> Iterator[Transform]:
    side = int(given["imgsz"])
    canvas = (2 * side, 2 * side)
    yield Resize(None, max_size=side)
    if given["mosaic"]:
        yield Mosaic(canvas, fill=_GREY, p=given["mosaic"])
    # A lone picture lies in the middle of the same canvas. After a mosaic this does nothing, but the user may
    # yet lower that step's `p` or switch it off.
    yield Pad(canvas, fill=_GREY)
    if given["copy_paste"]:
        yield CopyPaste(given["copy_paste"])
    scale = given["scale"]
    zooms = scale if isinstance(scale, tuple) else rescale_range((-scale, scale), offset=1)
    shear = (-given["shear"] + 0.0, given["shear"])
    # `translate` is a share of the output, which is half of the canvas.
    yield RandomAffine(
        given["degrees"],
        given["translate"] / 2,
        [max(zoom, MIN_SCALE) for zoom in zooms],
        shear * 2,
        fill=_GREY,
    )
    yield CenterCrop(side)
    if given["perspective"]:
        yield RandomPerspective(min(round_float(given["perspective"] * side), 1), p=1, fill=_GREY)
    yield SanitizeBoundingBoxes(**BOX_FILTER)
    if given["mixup"]:
        yield MixUp(alpha=32, p=given["mixup"])
    if given["cutmix"]:
        yield CutMix(p=given["cutmix"])
    yield from _colours(given)
    yield from _flips(given)
    if given["bgr"]:
        yield RandomChannelPermutation(p=given["bgr"])


def _classifying(given: Mapping[str, Any]) -> Iterator[Transform]:
    if isinstance(given["scale"], tuple):
        raise InputError("With `task: classify`, Ultralytics' `scale` must be one number from 0 to 1.")
    yield RandomResizedCrop(int(given["imgsz"]), (max(round_float(1 - given["scale"]), MIN_SCALE), 1))
    yield from _flips(given)
    if given["auto_augment"]:
        yield _POLICIES[given["auto_augment"]]()
    else:
        yield from _colours(given, contrast=given["hsv_v"])
    if given["erasing"]:
        yield RandomErasing(given["erasing"])


def _colours(given: Mapping[str, Any], contrast: float = 0) -> Iterator[Transform]:
    if given["hsv_h"] or given["hsv_s"] or given["hsv_v"]:
        yield ColorJitter(given["hsv_v"], contrast, given["hsv_s"], min(given["hsv_h"], 0.5))


def _flips(given: Mapping[str, Any]) -> Iterator[Transform]:
    if given["flipud"]:
        yield RandomVerticalFlip(given["flipud"])
    if given["fliplr"]:
        yield RandomHorizontalFlip(given["fliplr"])


def _checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(settings, Mapping):
        raise InputError("The Ultralytics settings must be names with values, such as `mosaic: 0.5`.")
    given = dict(DEFAULTS)
    for name, value in settings.items():
        if name in DEFAULTS:
            given[name] = _value(name, value)
        elif name != "copy_paste_mode" and (close := difflib.get_close_matches(str(name), DEFAULTS, 1, 0.8)):
            raise InputError(f"Ultralytics has no setting `{name}`. Did you mean `{close[0]}`?")
    return given


def _value(name: str, value: Any) -> Any:
    if name == "task":
        return value
    if name == "auto_augment":
        if value and value not in tuple(_POLICIES):
            raise InputError(f"Ultralytics' `auto_augment` must be empty or one of {', '.join(_POLICIES)}.")
        return value
    if name == "imgsz" and isinstance(value, list | tuple) and value:
        return max(_value(name, side) for side in value)  # it trains on squares
    if name == "scale" and isinstance(value, list | tuple):
        if len(value) != 2:
            raise InputError("Ultralytics' `scale` must be one number, or the least and the largest zoom.")
        return tuple(sorted(_number(name, zoom, 0, _LARGEST_SCALE) for zoom in value))
    return _number(name, value, *_LIMITS.get(name, (0, 1)))


def _number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, str):  # YAML takes 1e-4 for text
        with contextlib.suppress(ValueError):
            value = float(value)
    if not isinstance(value, numbers.Real) or not low <= cast("float", value) <= high:
        raise InputError(
            f"Ultralytics' `{name}` must be a number from {low} to {high}, but got {reprlib.repr(value)}."
        )
    return float(value)
