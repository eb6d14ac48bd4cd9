"""Walks and edits nested steps, for the app, recipes and the audit. A path is keys joined by "/"."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

from vizaug.pipeline.transform import Transform

T = TypeVar("T", bound=Transform)


def children(step: Transform) -> Sequence[Transform] | None:
    """The steps within a container such as `Compose`, or None if `step` is not a container."""
    return getattr(step, "transforms", None)


def with_children(step: T, steps: Sequence[Transform]) -> T:
    """A copy that holds `steps`. `RandomChoice` weights follow their keys; a new step gets their mean."""
    weights = getattr(step, "weights", None)
    if weights is None:
        return step.replace(transforms=steps)
    by_key = {child.key: weight for child, weight in zip(children(step) or (), weights, strict=True)}
    kept = [by_key.get(child.key, sum(weights) / len(weights)) for child in steps]
    return step.replace(transforms=steps, weights=kept if any(kept) else None)


def walk(step: Transform, prefix: str = "") -> Iterator[tuple[str, Transform]]:
    """The path and step of every descendant, parents first."""
    for child in children(step) or ():
        yield f"{prefix}{child.key}", child
        yield from walk(child, f"{prefix}{child.key}/")


def remove_steps(step: T, paths: Collection[str], prefix: str = "") -> T:
    """`step` without the descendants at these paths."""
    inner = children(step)
    if not inner or not paths:
        return step
    kept = (child for child in inner if f"{prefix}{child.key}" not in paths)
    return with_children(step, [remove_steps(child, paths, f"{prefix}{child.key}/") for child in kept])
