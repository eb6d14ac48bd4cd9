"""The Ultralytics settings that come nearest to a pipeline."""

from collections.abc import Iterator
from typing import Any

from vizaug.interop.argument_tracker import ArgumentTracker
from vizaug.interop.converter_utils import max_abs, rescale_range, round_float
from vizaug.pipeline.compose import Compose, as_steps
from vizaug.pipeline.transform import Transform

_NUMERIC_SETTINGS = (
    "hsv_h", "hsv_s", "hsv_v", "degrees", "translate", "scale", "shear", "perspective", "flipud", "fliplr",
    "bgr", "mosaic", "mixup", "cutmix", "copy_paste",
)  # fmt: skip
# Steps whose only setting is their probability.
_PROBABILITY_SETTINGS = {
    "RandomHorizontalFlip": "fliplr", "RandomVerticalFlip": "flipud", "RandomChannelPermutation": "bgr",
    "MixUp": "mixup", "CutMix": "cutmix", "RandomErasing": "erasing",
}  # fmt: skip
_POLICIES = {"RandAugment": "randaugment", "AutoAugment": "autoaugment", "AugMix": "augmix"}
_CLASSIFICATION_STEPS = {"RandomResizedCrop", "RandomErasing", *_POLICIES}
_DETECTION_STEPS = {
    "Mosaic", "MixUp", "CutMix", "CopyPaste", "RandomAffine", "RandomRotation", "RandomPerspective",
    "RandomChannelPermutation",
}  # fmt: skip
_IMPLY_DETECTION = {"Mosaic", "CopyPaste", "SanitizeBoundingBoxes"}  # even beside steps for classification
MIN_SCALE = 0.01  # replaces a zoom of 0, which Ultralytics allows
# The limits by which Ultralytics drops boxes after its affine map (`RandomPerspective.box_candidates`).
BOX_FILTER: dict[str, Any] = {
    "min_size": 2.0,
    "min_visibility": 0.1,
    "min_outline_visibility": 0.01,
    "max_aspect_ratio": 100.0,
}
# Argument values that Ultralytics hard-codes, so that nothing is lost by leaving them out.
_HARD_CODED = {"fill": (114.0,), "alpha": 32.0, **BOX_FILTER}


def pipeline_to_settings(pipe: Transform) -> tuple[dict[str, Any], list[str]]:
    """The settings, with 0 for whatever the pipeline lacks, and notes on what they leave out."""
    steps = list(_flatten(pipe if isinstance(pipe, Compose) else Compose([pipe])))
    kinds = {type(step).__name__ for step in steps}
    classifies = bool(kinds & _CLASSIFICATION_STEPS) and not kinds & _IMPLY_DETECTION
    settings: dict[str, Any] = {}
    notes = []
    for index, step in enumerate(steps):
        kind, tracked = type(step).__name__, ArgumentTracker(step)
        is_usable = kind not in (_DETECTION_STEPS if classifies else _CLASSIFICATION_STEPS)
        step_settings = _convert_step(kind, tracked, steps[:index], steps[index + 1 :]) if is_usable else None
        if step_settings is None:
            notes.append(f"{step.key}: Left out. No setting stands for it.")
            continue
        if classifies and kind == "ColorJitter" and tracked.wrapped.contrast == tracked.brightness:
            tracked.mark_used("contrast")  # in classification, `hsv_v` sets both
        if kind == "CenterCrop" and _lacks_canvas(steps[:index]):
            notes.append(
                f"{step.key}: Without a mosaic it pads with black. Ultralytics pads with grey, and shifts "
                "by a share of the output. Before the affine step, Pad to twice the size with a fill of 114."
            )
        for name in tracked.unread_arguments():
            if getattr(step, name) != _HARD_CODED.get(name):
                notes.append(f"{step.key}: `{name}` is not carried over.")
        for name, value in step_settings.items():
            if isinstance(value, tuple):
                if value[0] != -value[1]:
                    notes.append(f"{step.key}: `{name}` reaches equally far both ways.")
                value = max_abs(value)
            if value and name != "imgsz" and settings.get(name):
                notes.append(f"{step.key}: Left out, since an earlier step gave `{name}`.")
            elif value:
                settings[name] = value
    if "perspective" in settings:
        settings["perspective"] = round_float(settings["perspective"] / settings.get("imgsz", 640))
    if "auto_augment" in settings and "ColorJitter" in kinds:
        notes.append("With `auto_augment`, Ultralytics ignores the `hsv` settings.")
    first = {"task": "classify"} if classifies else {}
    size = {"imgsz": settings["imgsz"]} if "imgsz" in settings else {}
    last = {"auto_augment": None, "erasing": 0.0} if classifies else {}
    return {**first, **size, **dict.fromkeys(_NUMERIC_SETTINGS, 0.0), **last, **settings}, notes


def _convert_step(
    kind: str, step: Any, before: list[Transform], after: list[Transform]
) -> dict[str, Any] | None:
    """One step's settings, or None if it has no equivalent. A tuple is a range around 0."""
    if kind in _PROBABILITY_SETTINGS:
        return {_PROBABILITY_SETTINGS[kind]: step.p}
    if kind in _POLICIES:
        return {"auto_augment": _POLICIES[kind]}
    match kind:
        case "Mosaic":
            return {"mosaic": step.p, "imgsz": max(step.size) // 2}
        case "Resize":
            return {"imgsz": max(step.size) if step.size else step.max_size}
        case "CenterCrop" | "LetterBox":
            return {"imgsz": max(step.size)}
        case "RandomResizedCrop":
            return {"imgsz": max(step.size), "scale": round_float(1 - step.scale[0])}
        case "Pad":
            step.mark_used("size")
            return {} if _canvas_ratio([step.wrapped], after) > 1 else None
        case "SanitizeBoundingBoxes":
            return {}
        case "RandomFlip":
            return {"fliplr": step.p * step.h, "flipud": step.p * step.v}
        case "CopyPaste":
            return {"copy_paste": round_float(step.share * step.p)}
        case "RandomPerspective":
            if step.wrapped.p == 1:
                step.mark_used("p")
            return {"perspective": step.distortion_scale}
        case "RandomRotation":
            return {"degrees": step.degrees}
        case "RandomAffine":
            return {
                "degrees": step.degrees,
                "translate": min(round_float(max(step.translate) * _canvas_ratio(before, after)), 1.0),
                "scale": _convert_scale(*step.scale),
                "shear": (min(step.shear), max(step.shear)),
            }
        case "ColorJitter":
            value, saturation = (
                rescale_range(span, offset=-1) for span in (step.brightness, step.saturation)
            )
            return {"hsv_h": step.hue, "hsv_s": saturation, "hsv_v": value}
    return None


def _convert_scale(low: float, high: float) -> float | list[float]:
    """One number if the range is symmetric around 1, since older versions of Ultralytics take no pair."""
    gain = round_float(high - 1)
    is_symmetric = 0 <= gain <= 1 and round_float(low) == max(round_float(1 - gain), MIN_SCALE)
    return gain if is_symmetric else [low, high]


def _lacks_canvas(before: list[Any]) -> bool:
    """Whether a picture that was scaled by its longer side may reach a crop without being padded."""
    kinds = {type(step).__name__ for step in before if getattr(step, "p", 1) == 1}
    is_fitted = any(type(step).__name__ == "Resize" and step.size is None for step in before)
    return is_fitted and not kinds & {"Mosaic", "Pad", "LetterBox"}


def _canvas_ratio(before: list[Any], after: list[Any]) -> float:
    """The side of the last Mosaic or Pad in `before`, divided by that of the first CenterCrop in `after`."""
    canvases = [max(step.size) for step in before if type(step).__name__ in ("Mosaic", "Pad")]
    crops = [max(step.size) for step in after if type(step).__name__ == "CenterCrop"]
    return float(canvases[-1] / crops[0]) if canvases and crops else 1.0


def _flatten(pipe: Compose) -> Iterator[Transform]:
    for step in as_steps(pipe.transforms):
        if isinstance(step, Compose) and step.p == 1:
            yield from _flatten(step)
        else:
            yield step
