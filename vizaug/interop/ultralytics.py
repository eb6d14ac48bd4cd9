"""Converts between pipelines and Ultralytics' (YOLO) augmentation settings, such as `hsv_h` and `mosaic`."""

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
_MAX_SCALE = 100


def from_ultralytics(settings: Mapping[str, Any] | None = None) -> Compose:
    """Builds the pipeline that Ultralytics (YOLO) trains with, for uint8 images.

    The steps follow the documented meaning of the settings; their pixels are not compared with Ultralytics'.

    Args:
        settings: Any of `task`, `imgsz`, `hsv_h`, `hsv_s`, `hsv_v`, `degrees`, `translate`, `scale`, `shear`,
            `perspective`, `flipud`, `fliplr`, `bgr`, `mosaic`, `mixup`, `cutmix`, `copy_paste`,
            `auto_augment` and `erasing`, in Ultralytics' units and with its defaults. Other settings are
            ignored, so a run's whole `args.yaml` will do, but a likely misspelling raises an `InputError`.

    Returns:
        A `Compose` for detection, or for classification if `task` is "classify".

    Example:
        >>> pipe = va.from_ultralytics({"imgsz": 320, "degrees": 10})
        >>> [type(step).__name__ for step in pipe.transforms[:5]]
        ['Resize', 'Mosaic', 'Pad', 'RandomAffine', 'CenterCrop']
    """
    config = _validate_settings({} if settings is None else settings)
    return Compose(
        list(_classification_steps(config) if config["task"] == "classify" else _detection_steps(config))
    )


def to_ultralytics(pipeline: Transform) -> dict[str, Any]:
    """Finds the Ultralytics (YOLO) augmentation settings that come closest to a pipeline.

    Args:
        pipeline: A `Compose` or one transform. A warning names its steps and arguments that have no setting.

    Returns:
        Keyword arguments for `model.train`, with 0 for each augmentation that the pipeline lacks.

    Example:
        >>> settings = va.to_ultralytics(va.Compose([va.RandomRotation(10), va.RandomHorizontalFlip()]))
        >>> settings["degrees"], settings["fliplr"], settings["mosaic"]
        (10.0, 0.5, 0.0)
    """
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
        location = f" at line {mark.line + 1}" if mark else ""
        raise InputError(
            f"The Ultralytics settings are not YAML{location}. Write `name: value` lines."
        ) from None
    return from_ultralytics(settings)


def to_ultralytics_yaml(pipeline: Transform) -> str:
    """The text of a file for `yolo train cfg=FILE`. Its comments name what has no setting."""
    import yaml

    settings, notes = pipeline_to_settings(pipeline)
    comments = "".join(f"{line}\n" for note in notes for line in format_comment(note))
    return comments + yaml.safe_dump(settings, sort_keys=False)


def _detection_steps(config: Mapping[str, Any]) -> Iterator[Transform]:
    side = int(config["imgsz"])
    canvas = (2 * side, 2 * side)
    yield Resize(None, max_size=side)
    if config["mosaic"]:
        yield Mosaic(canvas, fill=_GREY, p=config["mosaic"])
    # Centres a single image on the mosaic's canvas. Kept even if `mosaic` is 1, which the user may yet lower.
    yield Pad(canvas, fill=_GREY)
    if config["copy_paste"]:
        yield CopyPaste(config["copy_paste"])
    scale = config["scale"]
    scale_range = scale if isinstance(scale, tuple) else rescale_range((-scale, scale), offset=1)
    shear = (-config["shear"] + 0.0, config["shear"])
    # `translate` is a fraction of the output, which is half as large as the canvas.
    zooms = [max(zoom, MIN_SCALE) for zoom in scale_range]
    yield RandomAffine(config["degrees"], config["translate"] / 2, zooms, shear * 2, fill=_GREY)
    yield CenterCrop(side)
    if config["perspective"]:
        yield RandomPerspective(min(round_float(config["perspective"] * side), 1), p=1, fill=_GREY)
    yield SanitizeBoundingBoxes(**BOX_FILTER)
    if config["mixup"]:
        yield MixUp(alpha=32, p=config["mixup"])
    if config["cutmix"]:
        yield CutMix(p=config["cutmix"])
    yield from _colour_steps(config)
    yield from _flip_steps(config)
    if config["bgr"]:
        yield RandomChannelPermutation(p=config["bgr"])


def _classification_steps(config: Mapping[str, Any]) -> Iterator[Transform]:
    if isinstance(config["scale"], tuple):
        raise InputError("With `task: classify`, Ultralytics' `scale` must be one number from 0 to 1.")
    yield RandomResizedCrop(int(config["imgsz"]), (max(round_float(1 - config["scale"]), MIN_SCALE), 1))
    yield from _flip_steps(config)
    if config["auto_augment"]:
        yield _POLICIES[config["auto_augment"]]()
    else:
        yield from _colour_steps(config, contrast=config["hsv_v"])
    if config["erasing"]:
        yield RandomErasing(config["erasing"])


def _colour_steps(config: Mapping[str, Any], contrast: float = 0) -> Iterator[Transform]:
    if config["hsv_h"] or config["hsv_s"] or config["hsv_v"]:
        yield ColorJitter(config["hsv_v"], contrast, config["hsv_s"], min(config["hsv_h"], 0.5))


def _flip_steps(config: Mapping[str, Any]) -> Iterator[Transform]:
    if config["flipud"]:
        yield RandomVerticalFlip(config["flipud"])
    if config["fliplr"]:
        yield RandomHorizontalFlip(config["fliplr"])


def _validate_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(settings, Mapping):
        raise InputError("The Ultralytics settings must be names with values, such as `mosaic: 0.5`.")
    config = dict(DEFAULTS)
    for name, value in settings.items():
        if name in DEFAULTS:
            config[name] = _validate_value(name, value)
        elif name != "copy_paste_mode" and (close := difflib.get_close_matches(str(name), DEFAULTS, 1, 0.8)):
            raise InputError(f"Ultralytics has no setting `{name}`. Did you mean `{close[0]}`?")
    return config


def _validate_value(name: str, value: Any) -> Any:
    if name == "task":
        return value
    if name == "auto_augment":
        if value and value not in tuple(_POLICIES):
            raise InputError(f"Ultralytics' `auto_augment` must be empty or one of {', '.join(_POLICIES)}.")
        return value
    if name == "imgsz" and isinstance(value, list | tuple) and value:
        return max(_validate_value(name, side) for side in value)  # Ultralytics trains on squares
    if name == "scale" and isinstance(value, list | tuple):
        if len(value) != 2:
            raise InputError("Ultralytics' `scale` must be one number, or the least and the largest zoom.")
        return tuple(sorted(_validate_number(name, zoom, 0, _MAX_SCALE) for zoom in value))
    return _validate_number(name, value, *_LIMITS.get(name, (0, 1)))


def _validate_number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, str):  # PyYAML reads 1e-4 as a string
        with contextlib.suppress(ValueError):
            value = float(value)
    if not isinstance(value, numbers.Real) or not low <= cast("float", value) <= high:
        raise InputError(
            f"Ultralytics' `{name}` must be a number from {low} to {high}, but got {reprlib.repr(value)}."
        )
    return float(value)
