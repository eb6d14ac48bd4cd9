"""Mirrors and quarter turns: whole pixels only, so exact for any dtype."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import torch

from vizaug.core.errors import InputError
from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.core.uploads import constant
from vizaug.pipeline.controls import Chance, Flag, Number, Pairs, Span
from vizaug.pipeline.gathering import grouped
from vizaug.pipeline.lane import Lane, Scene
from vizaug.pipeline.registry import transform
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import Ints, entries, pairs
from vizaug.transforms.labels import remap_lanes


def _partners(help: str) -> Pairs:
    return Pairs(help, 0, optional=True, advanced=True)


@dataclass(frozen=True, repr=False)
class Mirror(Geometric):
    """A flip that can trade left for right. In a volume with an affine, only a flip of that axis does."""

    _: KW_ONLY
    swap_keypoints: Annotated[
        Sequence[Any] | None,
        _partners("Pairs of keypoint numbers that trade places in a mirror, such as the eyes."),
    ] = None
    swap_classes: Annotated[
        Sequence[Any] | None,
        _partners("Pairs of class ids that trade places in a mirror, such as the kidneys."),
    ] = None

    def __post_init__(self) -> None:
        for name in ("swap_keypoints", "swap_classes"):
            listed = getattr(self, name) or ()
            if len(set(listed)) < len(listed):
                raise ValueError(f"`{name}` lists a number twice. Each can have one partner.")

    def _axes(self, drawn: Drawn) -> list[int]:
        """The flipped axes, counted back from the last."""
        raise NotImplementedError

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        return [Move.flip(size, self._axes(drawn))]

    def _act(self, drawn: dict[Lane, Drawn], key: str) -> None:
        super()._act(drawn, key)
        if self.swap_keypoints or self.swap_classes:
            mirrored = [lane for lane, own in drawn.items() if _trades_sides(lane, self._axes(own))]
            if self.swap_classes:
                remap_lanes(mirrored, _both_ways(self.swap_classes))
            if self.swap_keypoints:
                _swap_keypoints(mirrored, _both_ways(self.swap_keypoints))


@transform("Flip and turn")
class RandomFlip(Mirror):
    """Mirrors left and right, top and bottom, or both, each by its own chance. Always returns copies."""

    h: Annotated[bool, Flag("May mirror left and right: the last axis.")] = True
    v: Annotated[bool, Flag("May mirror top and bottom: the axis before it.")] = False
    p: Annotated[float, Number("The probability of each flip.", 0, 1)] = 0.5
    _: KW_ONLY
    d: Annotated[bool, Flag("May mirror a volume's first axis.", advanced=True)] = False

    def _gate(self) -> float:
        return 1.0  # `p` gates each axis, not the step

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        drawn = {"h": self.h and dice.chance("h", self.p), "v": self.v and dice.chance("v", self.p)}
        if len(scene.size) == 3:
            drawn["d"] = self.d and dice.chance("d", self.p)
        return drawn

    def _axes(self, drawn: Drawn) -> list[int]:
        return [-count for count, flipped in enumerate(drawn.values(), start=1) if flipped]


@transform("Flip and turn")
class RandomHorizontalFlip(Mirror):
    """Mirrors left and right."""

    p: Chance = 0.5

    def _axes(self, drawn: Drawn) -> list[int]:
        return [-1]


@transform("Flip and turn")
class RandomVerticalFlip(Mirror):
    """Mirrors top and bottom."""

    p: Chance = 0.5

    def _axes(self, drawn: Drawn) -> list[int]:
        return [-2]


@transform("Flip and turn")
class RandomRotate90(Geometric):
    """Rotates by a random number of quarter turns. An odd number swaps height and width."""

    turns: Annotated[Ints, Span("How many quarter turns, anticlockwise.", 0, 3, whole=True, step=1)] = (0, 3)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"turns": dice.integer("turns", *entries(self.turns))}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        flip = Move.flip(size, ([], [-1], [-1, -2], [-2])[drawn["turns"]])
        return [flip, Move.swap(size, -1, -2)] if drawn["turns"] % 2 else [flip]


def _trades_sides(lane: Lane, axes: list[int]) -> bool:
    affine = lane.affine()
    if affine is None:
        return len(axes) % 2 == 1  # two mirrors make a half turn
    directions = affine[:3, :3] / affine[:3, :3].norm(dim=0)
    return int(directions[0].abs().argmax()) - 3 in axes


def _both_ways(stored: Sequence[Any] | None) -> dict[int, int]:
    return {old: new for pair in pairs(stored) for old, new in (pair, pair[::-1])}


def _swap_keypoints(lanes: Sequence[Lane], partner: dict[int, int]) -> None:
    tables = [
        (lane, lane.origin, lane.origin.keypoints)
        for lane in lanes
        if lane.origin is not None and lane.origin.keypoints is not None and lane.origin.object_count
    ]
    for alike in grouped(tables, lambda entry: (entry[2].shape[1:], entry[2].dtype, entry[2].device)):
        points = torch.cat([own for _, _, own in alike])
        if max(partner) >= points.shape[1]:
            raise InputError(
                f"`swap_keypoints` names keypoint {max(partner)}, but the last is {points.shape[1] - 1}."
            )
        order = constant(
            [partner.get(each, each) for each in range(points.shape[1])], points.device, torch.int64
        )
        swapped = points.index_select(1, order).split_with_sizes([len(own) for _, _, own in alike])
        for (lane, origin, _), keypoints in zip(alike, swapped, strict=True):
            lane.origin = origin._with(keypoints=keypoints)
