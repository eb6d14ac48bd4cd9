"""Fixes as edits of our own pipelines."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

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

_FILTERED = {"antialias": True, "convention": None}


def find_auto_fix(
    fault: str, adapter: Adapter, guilty: StepRecord, terms: Mapping[str, Any]
) -> AutoFix | None:
    """None for another library's pipeline, and where the fix needs the user's judgement."""
    path = guilty.name
    if not isinstance(adapter, VizaugAdapter) or path is None or (step := adapter.step(path)) is None:
        return None
    match fault:
        case "fill-as-class":
            return AutoFix(
                f"Set mask_fill={terms['void']}", lambda pipeline: _filled(pipeline, terms["void"])
            )
        case "no-effect":
            return _editing("Remove this step", path, lambda _: [])
        case "value-range twice":
            return _editing(f"Remove {terms['spare']}", terms["spare"], lambda _: [])
        case "lost-objects empty":
            return _adding("Add SanitizeBoundingBoxes", SanitizeBoundingBoxes())
        case "aliasing" | "misaligned shifted":
            return _filtering(path, step)
        case "wraparound" | "value-range signed" | "value-range squeezed" if _is_cast(step):
            return _scaling(path)
        case "value-range squeezed" if isinstance(step, Normalize) and _largest(step.std) > 2:
            return _editing("Divide mean and std by 255", path, _in_unit_range)
        case "value-range blown":
            casts = [
                each for each in adapter.steps[: adapter.steps.index(path)] if _is_cast(adapter.step(each))
            ]
            return _scaling(casts[-1]) if casts else None
    return None


def _editing(label: str, path: str, edit: Edit) -> AutoFix:
    return AutoFix(label, lambda pipeline: _edited(pipeline, path, edit))


def _adding(label: str, step: Transform) -> AutoFix:
    return AutoFix(label, lambda pipeline: with_children(pipeline, [*(children(pipeline) or ()), step]))


def _edited(holder: T, path: str, edit: Edit) -> T:
    """`holder` with what `edit` gives in place of the step at `path`, if that is still there."""
    key, _, rest = path.partition("/")
    steps: list[Transform] = []
    for step in children(holder) or ():
        steps += [step] if step.key != key else [_edited(step, rest, edit)] if rest else edit(step)
    return with_children(holder, steps)


def _filled(pipeline: Compose, void: int) -> Compose:
    for path, step in list(walk(pipeline)):
        if isinstance(step, Compose) and step.mask_fill is not None:
            pipeline = _edited(pipeline, path, lambda inner: [inner.replace(mask_fill=None)])
    return pipeline.replace(mask_fill=void)


def _filtering(path: str, step: Transform) -> AutoFix | None:
    changes: dict[str, Any] = {
        name: good for name, good in _FILTERED.items() if getattr(step, name, good) != good
    }
    if str(getattr(step, "interpolation", "")).startswith("nearest"):
        changes["interpolation"] = "bilinear"
    label = "Set " + ", ".join(f"{name}={value!r}" for name, value in changes.items())
    return _editing(label, path, lambda step: [step.replace(**changes)]) if changes else None


def _is_cast(step: Transform | None) -> bool:
    return isinstance(step, TypeCast) or (isinstance(step, ToDtype) and not step.scale)


def _scaling(path: str) -> AutoFix:
    def scaled(cast: Any) -> list[Transform]:
        return [ToDtype(cast.dtype, scale=True, p=cast.p, key=cast.key)]

    return _editing(f"Make {path} a ToDtype with scale=True", path, scaled)


def _largest(values: Any) -> float:
    return float(max(values) if isinstance(values, tuple) else values)


def _in_unit_range(step: Any) -> list[Transform]:
    def divided(values: Any) -> Any:
        return tuple(each / 255 for each in values) if isinstance(values, tuple) else values / 255

    return [step.replace(mean=divided(step.mean), std=divided(step.std))]
