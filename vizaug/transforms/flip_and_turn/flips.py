"""Flips and quarter turns. They copy whole pixels, so they are exact for any dtype."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from vizaug.core.errors import InputError
from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.pipeline.controls import Chance, Flag, IntPairs, Number, Span
from vizaug.pipeline.keypoint_flip import is_mirror, swap_keypoints
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric
from vizaug.transforms.arguments import Ints, as_pairs, as_tuple
from vizaug.transforms.labels.class_ids import remap_class_ids


def _swap_pairs(help: str) -> IntPairs:
    return IntPairs(help, 0, optional=True, advanced=True)


@dataclass(frozen=True, repr=False)
class FlipBase(Geometric):
    """A flip that can swap left and right labels. With an affine, only a flip of the left–right axis does."""

    _: KW_ONLY
    swap_keypoints: Annotated[
        Sequence[Any] | None,
        _swap_pairs(
            "Pairs of keypoint indices to swap in a mirror image. By default the sample's `flip_idx`."
        ),
    ] = None
    swap_classes: Annotated[
        Sequence[Any] | None,
        _swap_pairs("Pairs of class ids to swap in a mirror image, such as the kidneys."),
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

    def _flip_keypoints(self, moves: Mapping[SampleState, Sequence[Move]]) -> None:
        has_pairs = self.swap_keypoints or self.swap_classes
        mirrored = [
            state
            for state in moves
            if (has_pairs or state.flip_idx) and _swaps_left_and_right(state, moves[state])
        ]
        if not mirrored:
            return
        if self.swap_classes:
            remap_class_ids(mirrored, partners := _symmetric_mapping(self.swap_classes))
            for state in mirrored:
                if state.tracer is not None:
                    state.tracer.swapped_classes = partners
        swap_keypoints({state: order for state in mirrored if (order := self._flip_idx(state))})

    def _flip_idx(self, state: SampleState) -> tuple[int, ...] | None:
        """`swap_keypoints` as a permutation of the keypoints, or else the sample's `flip_idx`."""
        sample, partner = state.base_sample, _symmetric_mapping(self.swap_keypoints or ())
        if not partner or sample is None or sample.keypoints is None or not sample.object_count:
            return state.flip_idx
        count = sample.keypoints.shape[1]
        if max(partner) >= count:
            raise InputError(f"`swap_keypoints` names keypoint {max(partner)}, but the last is {count - 1}.")
        return tuple(partner.get(index, index) for index in range(count))


@transform("Flip and turn")
class RandomFlip(FlipBase):
    """Mirrors left and right, top and bottom, or both, each with its own probability. Always returns copies.

    Args:
        h: May mirror left and right: the last axis.
        v: May mirror top and bottom: the axis before it.
        p: The probability of each flip.
        d: May mirror a volume's first axis.

    Example:
        >>> va.RandomFlip(h=True, v=True, p=1)(torch.tensor([[1, 2], [3, 4]])).tolist()
        [[4, 3], [2, 1]]
    """

    h: Annotated[bool, Flag()] = True
    v: Annotated[bool, Flag()] = False
    p: Annotated[float, Number(low=0, high=1)] = 0.5
    _: KW_ONLY
    d: Annotated[bool, Flag(advanced=True)] = False

    def _probability(self) -> float:
        return 1.0  # `p` applies to each axis, not to the whole step

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        drawn = {"h": self.h and dice.chance("h", self.p), "v": self.v and dice.chance("v", self.p)}
        if len(scene.size) == 3:
            drawn["d"] = self.d and dice.chance("d", self.p)
        return drawn

    def _axes(self, drawn: Drawn) -> list[int]:
        return [-count for count, flipped in enumerate(drawn.values(), start=1) if flipped]


@transform("Flip and turn")
class RandomHorizontalFlip(FlipBase):
    """Mirrors left and right.

    Example:
        >>> va.RandomHorizontalFlip(p=1)(torch.tensor([[1, 2, 3]]))
        tensor([[3, 2, 1]])
    """

    p: Chance = 0.5

    def _axes(self, drawn: Drawn) -> list[int]:
        return [-1]


@transform("Flip and turn")
class RandomVerticalFlip(FlipBase):
    """Mirrors top and bottom.

    Example:
        >>> va.RandomVerticalFlip(p=1)(torch.tensor([[1, 2], [3, 4]])).tolist()
        [[3, 4], [1, 2]]
    """

    p: Chance = 0.5

    def _axes(self, drawn: Drawn) -> list[int]:
        return [-2]


@transform("Flip and turn")
class RandomRotate90(Geometric):
    """Rotates by a random number of quarter turns. An odd number swaps height and width.

    Args:
        turns (low, high): The number of quarter turns, anticlockwise.

    Example:
        >>> va.RandomRotate90(turns=1)(torch.tensor([[1, 2], [3, 4]])).tolist()
        [[2, 4], [1, 3]]
    """

    turns: Annotated[Ints, Span(low=0, high=3, whole=True)] = (0, 3)
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"turns": dice.integer("turns", *as_tuple(self.turns))}

    def moves(self, drawn: Drawn, size: tuple[int, ...]) -> Sequence[Move]:
        flip = Move.flip(size, ([], [-1], [-1, -2], [-2])[drawn["turns"]])
        return [flip, Move.swap(size, -1, -2)] if drawn["turns"] % 2 else [flip]


def _swaps_left_and_right(state: SampleState, flips: Sequence[Move]) -> bool:
    affine = state.affine()
    if affine is None:
        return is_mirror(flips)
    directions = affine[:3, :3] / affine[:3, :3].norm(dim=0)
    coordinate = 2 - int(directions[0].abs().argmax())  # of the axis that runs from left to right
    return bool(flips[0].matrix[coordinate, coordinate] < 0)


def _symmetric_mapping(stored: Sequence[Any] | None) -> dict[int, int]:
    return {old: new for pair in as_pairs(stored) for old, new in (pair, pair[::-1])}
