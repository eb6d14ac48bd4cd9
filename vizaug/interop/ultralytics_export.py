"""The Ultralytics settings that come nearest to a pipeline."""

from collections.abc import Iterator
from typing import Any

from vizaug.interop.converter_registry import ArgumentTracker
from vizaug.interop.converter_utils import max_abs, rescale_range, round_float
from vizaug.pipeline.compose import Compose, as_steps
from vizaug.pipeline.registry import registered_transforms
from vizaug.pipeline.transform import Transform

_NUMBERS = (
    "hsv_h", "hsv_s", "hsv_v", "degrees", "translate", "scale", "shear", "perspective", "flipud", "fliplr",
    "bgr", "mosaic", "mixup", "cutmix", "copy_paste",
)  # fmt: skip
# The steps of which only the probability is a setting.
_CHANCES = {
    "RandomHorizontalFlip": "fliplr", "RandomVerticalFlip": "flipud", "RandomChannelPermutation": "bgr",
    "Mosaic": "mosaic", "MixUp": "mixup", "CutMix": "cutmix", "RandomErasing": "erasing",
}  # fmt: skip
_POLICIES = {"RandAugment": "randaugment", "AutoAugment": "autoaugment", "AugMix": "augmix"}
_CLASSIFYING = {"RandomResizedCrop", "RandomErasing", *_POLICIES}
_DETECTING = {
    "Mosaic", "MixUp", "CutMix", "CopyPaste", "RandomAffine", "RandomRotation", "RandomPerspective",
    "RandomChannelPermutation",
}  # fmt: skip
MIN_SCALE = 0.01  # stands for Ultralytics' zoom of 0
# The limits by which Ultralytics drops boxes after its affine map (`RandomPerspective.box_candidates`).
BOX_FILTER: dict[str, Any] = {
    "min_size": 2.0,
    "min_visibility": 0.1,
    "min_outline_visibility": 0.01,
    "max_aspect_ratio": 100.0,
}
# What Ultralytics does in one way only, and with which arguments that is.
_FIXED = {"fill": (114.0,), "alpha": 32.0, **BOX_FILTER}


def pipeline_to_settings(pipe: Transform) -> tuple[dict[str, Any], list[str]]:
    """The settings, with 0 for whatever the pipeline lacks, and notes on what they leave out."""
    steps = list(_flat(pipe if isinstance(pipe, Compose) else Compose([pipe])))
    kinds = {type(step).__name__ for step in steps}
    classifies = bool(kinds & _CLASSIFYING) and not kinds & {"Mosaic", "CopyPaste", "SanitizeBoundingBoxes"}
    found: dict[str, Any] = {}
    notes = []
    for place, step in enumerate(steps):
        kind, watched = type(step).__name__, ArgumentTracker(step)
        is_usable = kind not in (_DETECTING if classifies else _CLASSIFYING)
        own = _own(kind, watched, steps[:place], steps[place + 1 :]) if is_usable else None
        if own is None:
            notes.append(f"{step.key}: Left out. No setting stands for it.")
            continue
        if classifies and kind == "ColorJitter" and watched.wrapped.contrast == watched.brightness:
            watched.mark_used("contrast")  # there, `hsv_v` sets both
        if kind == "CenterCrop" and _lacks_canvas(steps[:place]):
            notes.append(
                f"{step.key}: Without a mosaic it pads with black. Ultralytics pads with grey, and shifts "
                "by a share of the output. Before the affine step, Pad to twice the size with a fill of 114."
            )
        defaults = {each.name: each.default for each in registered_transforms()[kind].arguments}
        for name in watched.unread_arguments(defaults):
            if getattr(step, name) != _FIXED.get(name):
                notes.append(f"{step.key}: `{name}` is not carried over.")
        for name, value in own.items():
            if isinstance(value, tuple):
                if value[0] != -value[1]:
                    notes.append(f"{step.key}: `{name}` reaches equally far both ways.")
                value = max_abs(value)
            if value and name != "imgsz" and found.get(name):
                notes.append(f"{step.key}: Left out, since an earlier step gave `{name}`.")
            elif value:
                found[name] = value
    if "perspective" in found:
        found["perspective"] = round_float(found["perspective"] / found.get("imgsz", 640))
    if "auto_augment" in found and "ColorJitter" in kinds:
        notes.append("With `auto_augment`, Ultralytics ignores the `hsv` settings.")
    first = {"task": "classify"} if classifies else {}
    size = {"imgsz": found["imgsz"]} if "imgsz" in found else {}
    last = {"auto_augment": None, "erasing": 0.0} if classifies else {}
    return {**first, **size, **dict.fromkeys(_NUMBERS, 0.0), **last, **found}, notes


def _own(kind: str, step: Any, before: list[Transform], after: list[Transform]) -> dict[str, Any] | None:
    """One step's settings. A pair is a range about 0."""
    if kind == "Mosaic":
        return {"mosaic": step.p, "imgsz": max(step.size) // 2}
    if kind in _CHANCES:
        return {_CHANCES[kind]: step.p}
    if kind in _POLICIES:
        return {"auto_augment": _POLICIES[kind]}
    match kind:
        case "Resize":
            return _side(step) if step.size else {"imgsz": step.max_size}
        case "CenterCrop" | "LetterBox":
            return _side(step)
        case "RandomResizedCrop":
            return {**_side(step), "scale": round_float(1 - step.scale[0])}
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
            step.mark_used(*["p"] * (step.wrapped.p == 1))
            return {"perspective": step.distortion_scale}
        case "RandomRotation":
            return {"degrees": step.degrees}
        case "RandomAffine":
            return {
                "degrees": step.degrees,
                "translate": min(round_float(max(step.translate) * _canvas_ratio(before, after)), 1.0),
                "scale": _scale(*step.scale),
                "shear": (min(step.shear), max(step.shear)),
            }
        case "ColorJitter":
            value, saturation = (
                rescale_range(span, offset=-1) for span in (step.brightness, step.saturation)
            )
            return {"hsv_h": step.hue, "hsv_s": saturation, "hsv_v": value}
    return None


def _scale(low: float, high: float) -> float | list[float]:
    """One number where that says the same, since older versions of Ultralytics take no pair."""
    gain = round_float(high - 1)
    return (
        gain if 0 <= gain <= 1 and round_float(low) == max(round_float(1 - gain), MIN_SCALE) else [low, high]
    )


def _lacks_canvas(before: list[Any]) -> bool:
    """Whether a picture that was scaled by its longer side may reach a crop without being padded."""
    kinds = {type(step).__name__ for step in before if getattr(step, "p", 1) == 1}
    is_fitted = any(type(step).__name__ == "Resize" and step.size is None for step in before)
    return is_fitted and not kinds & {"Mosaic", "Pad", "LetterBox"}


def _side(step: Any) -> dict[str, Any]:
    return {"imgsz": max(step.size)}


def _canvas_ratio(before: list[Any], after: list[Any]) -> float:
    """How much larger the canvas is between these steps than the crop that follows."""
    canvases = [max(step.size) for step in before if type(step).__name__ in ("Mosaic", "Pad")]
    crops = [max(step.size) for step in after if type(step).__name__ == "CenterCrop"]
    return float(canvases[-1] / crops[0]) if canvases and crops else 1.0


def _flat(pipe: Compose) -> Iterator[Transform]:
    for step in as_steps(pipe.transforms):
        if isinstance(step, Compose) and step.p == 1:
            yield from _flat(step)
        else:
            yield step
