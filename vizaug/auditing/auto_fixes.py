"""Turns a finding's fix into an edit of a vizaug pipeline, for the app's "Apply the fix" button."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from vizaug.auditing.adapters.base import Adapter, StepRecord
from vizaug.auditing.adapters.for_vizaug import VizaugAdapter
from vizaug.auditing.findings import AutoFix
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.nesting import children, walk, with_children
from vizaug.pipeline.transform import Transform
from vizaug.transforms.labels.boxes import SanitizeBoundingBoxes
from vizaug.transforms.normalise import Normalize, ToDtype, TypeCast

T = TypeVar("T", bound=Transform)
Edit = Callable[[Transform], Sequence[Transform]]

_ANTIALIASED = {"antialias": True, "convention": None}


def find_auto_fix(
    fault: str, adapter: Adapter, culprit: StepRecord, terms: Mapping[str, Any]
) -> AutoFix | None:
    """None for another library's pipeline, and where the fix needs the user's judgement."""
    path = culprit.name
    if not isinstance(adapter, VizaugAdapter) or path is None or (step := adapter.step(path)) is None:
        return None
    match fault:
        case "fill-as-class":
            ignore_id = terms["void"]
            return AutoFix(f"Set mask_fill={ignore_id}", lambda pipeline: _set_mask_fill(pipeline, ignore_id))
        case "no-effect":
            return _edit_fix("Remove this step", path, lambda _: [])
        case "value-range twice":
            return _edit_fix(f"Remove {terms['spare']}", terms["spare"], lambda _: [])
        case "lost-objects empty":
            return AutoFix("Add SanitizeBoundingBoxes", _append_sanitize)
        case "aliasing" | "misaligned shifted":
            return _antialias_fix(path, step)
        case "wraparound" | "value-range signed" | "value-range squeezed" if _is_cast(step):
            return _scaled_cast_fix(path)
        case "value-range squeezed" if isinstance(step, Normalize) and np.max(step.std) > 2:
            return _edit_fix("Divide mean and std by 255", path, _divide_statistics)
        case "value-range blown":
            earlier = adapter.steps[: adapter.steps.index(path)]
            casts = [name for name in earlier if _is_cast(adapter.step(name))]
            return _scaled_cast_fix(casts[-1]) if casts else None
    return None


def _edit_fix(label: str, path: str, edit: Edit) -> AutoFix:
    return AutoFix(label, lambda pipeline: _edit_step(pipeline, path, edit))


def _append_sanitize(pipeline: Compose) -> Compose:
    return with_children(pipeline, [*(children(pipeline) or ()), SanitizeBoundingBoxes()])


def _edit_step(parent: T, path: str, edit: Edit) -> T:
    """A copy of `parent` in which `edit(step)` replaces the step at `path`, if that still exists."""
    key, _, rest = path.partition("/")
    steps: list[Transform] = []
    for step in children(parent) or ():
        steps += [step] if step.key != key else [_edit_step(step, rest, edit)] if rest else edit(step)
    return with_children(parent, steps)


def _set_mask_fill(pipeline: Compose, ignore_id: int) -> Compose:
    for path, step in list(walk(pipeline)):
        if isinstance(step, Compose) and step.mask_fill is not None:
            pipeline = _edit_step(pipeline, path, lambda inner: [inner.replace(mask_fill=None)])
    return pipeline.replace(mask_fill=ignore_id)


def _antialias_fix(path: str, step: Transform) -> AutoFix | None:
    changes: dict[str, Any] = {
        key: value for key, value in _ANTIALIASED.items() if getattr(step, key, value) != value
    }
    if str(getattr(step, "interpolation", "")).startswith("nearest"):
        changes["interpolation"] = "bilinear"
    label = "Set " + ", ".join(f"{name}={value!r}" for name, value in changes.items())
    return _edit_fix(label, path, lambda step: [step.replace(**changes)]) if changes else None


def _is_cast(step: Transform | None) -> bool:
    return isinstance(step, TypeCast) or (isinstance(step, ToDtype) and not step.scale)


def _scaled_cast_fix(path: str) -> AutoFix:
    def to_scaled_cast(cast: Any) -> list[Transform]:
        return [ToDtype(cast.dtype, scale=True, p=cast.p, key=cast.key)]

    return _edit_fix(f"Make {path} a ToDtype with scale=True", path, to_scaled_cast)


def _divide_statistics(step: Any) -> list[Transform]:
    def divide(values: Any) -> Any:
        return tuple(value / 255 for value in values) if isinstance(values, tuple) else values / 255

    return [step.replace(mean=divide(step.mean), std=divide(step.std))]
