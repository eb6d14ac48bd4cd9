"""Steps that hide parts of the image. Boxes and outlines stay, since their objects are still there."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Annotated, Any

import torch
from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from vizaug.backends.plan import Clamp, FillHoles, FromUnit, NormalNoise, PixelOp
from vizaug.core.seeds import Dice
from vizaug.core.tensors import upload
from vizaug.core.transfer import cached_constant
from vizaug.ops.cutout import Hole, fill_holes, in_holes
from vizaug.pipeline.batch import Batch, PlannedChange
from vizaug.pipeline.controls import Chance, Flag, Number, Numbers, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.stage import check_mask_fill
from vizaug.pipeline.state import SampleState, Scene, map_batches, resample_extras
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise
from vizaug.transforms.arguments import Floats, Ints, as_tuple
from vizaug.transforms.pixels import axis_scales, draw_integer, draw_log_uniform, fill_values

_ATTEMPTS = 10


@dataclass(frozen=True, eq=False)
class NumbersOrNoise(Numbers):
    """Fill values, or None for noise, which may also be written "random"."""

    def __get_pydantic_core_schema__(self, declared: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_before_validator_function(
            lambda value: None if isinstance(value, str) and value == "random" else value,
            super().__get_pydantic_core_schema__(declared, handler),
        )


HoleFill = Annotated[
    Floats | str | None,
    NumbersOrNoise(
        'The image\'s value in a hole: one number, or one for each channel. None or "random" is noise.',
        optional=True,
    ),
]
IgnoreMask = Annotated[
    bool,
    Flag(
        "Also hide the labels: the mask takes the id that padding would, "
        "one-hot planes take 0, extras other than images are as in padding, and keypoints become invisible."
    ),
]


class DropoutBase(Pixelwise):
    """A step that cuts holes. Subclasses declare `ignore_mask`, and a fill argument (see `_fill`)."""

    def _holes(self, drawn: Drawn) -> Sequence[Hole]:
        raise NotImplementedError

    def _fill(self) -> tuple[str, Any]:
        return "fill", vars(self)["fill"]

    def _noise_seed(self, dice: Dice) -> Drawn:
        return {"noise_seed": dice.bits("noise")} if self._fill()[1] is None else {}

    def _plan_change(self, batch: Batch, drawn: Sequence[Drawn]) -> PlannedChange:
        holes, (name, fill) = [self._holes(params) for params in drawn], self._fill()
        if fill is not None:
            return PlannedChange([FillHoles(holes, fill_values(batch, name, fill))])
        # About the standard normal, once an image is normalised by ImageNet's statistics.
        noise = NormalNoise([params["noise_seed"] for params in drawn], (0.5,), (0.25,))
        ops: list[PixelOp] = [noise, Clamp(0, 1), FromUnit(*batch.levels())]
        return PlannedChange([FillHoles(holes, (0,), batch.rounded(ops))])

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        super()._apply_batch(drawn, key)
        if not vars(self)["ignore_mask"]:
            return
        holes = {state: self._holes(params) for state, params in drawn.items()}

        def cut_masks(batch: Batch, states: list[SampleState]) -> Batch:
            if batch.mask is None:
                return batch
            check_mask_fill(states[0].padding_id(), batch)
            fill_id = 0 if batch.planes is not None else states[0].padding_id()
            fill = cached_constant([fill_id], batch.device, batch.mask.dtype)
            return batch._replace(mask=fill_holes(batch.mask, [holes[state] for state in states], fill))

        map_batches(list(drawn), cut_masks, SampleState.padding_id)
        resample_extras([state for state in drawn if state.extras])
        for state in drawn:
            _hide_keypoints(state, holes[state])
            _hide_extras(state, holes[state])


@transform("Occlusion", example={"p": 1.0, "scale": (0.08, 0.25)})
class RandomErasing(DropoutBase):
    """Erases one rectangle, or a box of a volume. If none fits in ten tries, nothing is erased.

    Args:
        scale (low, high): The fraction of the image that is erased.
        ratio (low, high): The rectangle's height over its width.
        inplace: Accepted as in torchvision, but ignored: no step changes its input.

    Example:
        >>> va.RandomErasing(p=1, scale=0.25, ratio=1)(torch.ones(3, 8, 8)).mean()
        tensor(0.7500)
    """

    p: Chance = 0.5
    scale: Annotated[Floats, Span(low=0, high=1)] = (0.02, 0.33)
    ratio: Annotated[Floats, Span(low=0, above_low=True, slider=(0.1, 5))] = (0.3, 3.3)
    value: HoleFill = 0.0
    inplace: InitVar[bool] = False
    _: KW_ONLY
    ignore_mask: IgnoreMask = False

    def _fill(self) -> tuple[str, Any]:
        return "value", self.value

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        *depth, height, width = scene.size
        *_, row_spacing, column_spacing = scene.spacing
        for attempt in range(_ATTEMPTS):
            # The fraction of each axis.
            fraction = dice.uniform(f"scale {attempt}", self.scale) ** (1 / len(scene.size))
            ratio = draw_log_uniform(dice, f"ratio {attempt}", self.ratio) * column_spacing / row_spacing
            area = height * width * fraction**2
            plane = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if plane[0] < height and plane[1] < width:
                size = (*(max(round(side * fraction), 1) for side in depth), *plane)
                break
        else:
            size = (0,) * len(scene.size)
        return {"start": _draw_start(dice, "", size, scene.size), "size": size, **self._noise_seed(dice)}

    def _holes(self, drawn: Drawn) -> Sequence[Hole]:
        return [Hole(drawn["start"], drawn["size"])]


HoleFraction = Annotated[Floats, Span(low=0, high=1, slider=(0, 0.5))]
HolePixels = Annotated[Ints | None, Span(low=0, whole=True, slider=(1, 128), optional=True, advanced=True)]


@transform("Occlusion", example={"num_holes_range": (5, 9)})
class CoarseDropout(DropoutBase):
    """Cuts several rectangular holes, which may overlap.

    Args:
        num_holes_range (low, high): The number of holes.
        hole_height_range (low, high): A hole's fraction of the height.
        hole_width_range (low, high): Its fraction of the width.
        hole_depth_range (low, high): Its fraction of a volume's first axis.
        hole_height_px (low, high): Its height in pixels, in place of the fraction.
        hole_width_px (low, high): Its width in pixels, likewise.

    Example:
        >>> va.CoarseDropout(2, hole_width_px=2)(torch.ones(1, 10), seed=0)
        tensor([[1., 1., 1., 1., 1., 0., 0., 1., 1., 1.]])
    """

    num_holes_range: Annotated[Ints, Span(low=0, high=1000, whole=True, slider=(0, 32))] = (1, 2)
    hole_height_range: HoleFraction = (0.1, 0.2)
    hole_width_range: HoleFraction = (0.1, 0.2)
    fill: HoleFill = 0.0
    _: KW_ONLY
    hole_depth_range: Annotated[Floats, Span(low=0, high=1, slider=(0, 0.5), advanced=True)] = (0.1, 0.2)
    hole_height_px: HolePixels = None
    hole_width_px: HolePixels = None
    ignore_mask: IgnoreMask = False
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        axes = range(-len(scene.size), 0)
        sizes = tuple(
            tuple(self._draw_side(dice, f"size {hole} {axis}", axis, scene.size[axis]) for axis in axes)
            for hole in range(draw_integer(dice, "holes", self.num_holes_range))
        )
        starts = tuple(_draw_start(dice, str(hole), size, scene.size) for hole, size in enumerate(sizes))
        return {"holes": len(sizes), "starts": starts, "sizes": sizes, **self._noise_seed(dice)}

    def _draw_side(self, dice: Dice, name: str, axis: int, longest: int) -> int:
        pixels = (None, self.hole_height_px, self.hole_width_px)[axis]
        if pixels is not None:
            return draw_integer(dice, name, tuple(min(end, longest) for end in as_tuple(pixels)))
        fractions = (self.hole_depth_range, self.hole_height_range, self.hole_width_range)[axis]
        return math.ceil(longest * dice.uniform(name, fractions) - 1e-9)

    def _holes(self, drawn: Drawn) -> Sequence[Hole]:
        return list(map(Hole, drawn["starts"], drawn["sizes"]))


@transform("Occlusion", example={"unit_size_range": (48, 96)})
class GridDropout(DropoutBase):
    """Cuts a regular grid of square holes, as GridMask does.

    Args:
        ratio: A hole's side, as a fraction of the distance between holes.
        random_offset: Shift the grid at random. If not, a hole lies in the corner.
        unit_size_range (low, high): The distance from one hole to the next, in pixels. In a volume, in voxels
            of the finest axis.
        cells: The number of holes down and across, in place of their distance.

    Example:
        >>> va.GridDropout(0.5, random_offset=False, unit_size_range=4)(torch.ones(1, 8))
        tensor([[0., 0., 1., 1., 0., 0., 1., 1.]])
    """

    ratio: Annotated[float, Number(low=0, high=1)] = 0.5
    random_offset: Annotated[bool, Flag()] = True
    unit_size_range: Annotated[Ints, Span(low=2, high=10**6, whole=True, slider=(2, 256), unit="px")] = (
        16,
        64,
    )
    _: KW_ONLY
    cells: Annotated[
        Ints | None,
        Numbers(
            low=1,
            whole=True,
            lengths=(2,),
            repeat=2,
            parts=("down", "across"),
            slider=(1, 32),
            optional=True,
            advanced=True,
        ),
    ] = None
    fill: HoleFill = 0.0
    ignore_mask: IgnoreMask = False
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        unit = draw_integer(dice, "unit", self.unit_size_range)
        period = tuple(max(round(unit * scale), 2) for scale in axis_scales(scene))
        if self.cells is not None:
            counts = zip(scene.size[-2:], as_tuple(self.cells), strict=True)
            period = (*period[:-2], *(max(round(side / count), 2) for side, count in counts))
        start = tuple(
            dice.integer(f"offset {axis}", 0, length - 1) * self.random_offset
            for axis, length in enumerate(period)
        )
        size = tuple(max(round(length * self.ratio), self.ratio > 0) for length in period)
        return {"period": period, "start": start, "size": size, **self._noise_seed(dice)}

    def _holes(self, drawn: Drawn) -> Sequence[Hole]:
        return [Hole(drawn["start"], drawn["size"], drawn["period"])]


def _draw_start(dice: Dice, name: str, size: Sequence[int], canvas: Sequence[int]) -> tuple[int, ...]:
    """A random start at which a box of `size` lies wholly on the canvas."""
    return tuple(
        dice.integer(f"start {name} {axis}", 0, canvas[axis] - size[axis]) for axis in range(len(size))
    )


def _hide_extras(state: SampleState, holes: Sequence[Hole]) -> None:
    for name, extra in state.extras.items():
        data = extra.data
        fill = upload([state.extra_fill(extra, state.padding_id())], data.device, data.dtype)
        hidden = fill_holes(data.reshape(1, -1, *state.size), [holes], fill).reshape(data.shape)
        state.extras = {**state.extras, name: extra._replace_unchecked(data=hidden)}


def _hide_keypoints(state: SampleState, holes: Sequence[Hole]) -> None:
    if state.base_sample is None or state.base_sample.keypoints is None:
        return
    keypoints = state.sample().keypoints
    assert keypoints is not None
    # Edit the untransformed keypoints, so that the boxes still go through all warps in one pass.
    original = state.base_sample.keypoints.to(keypoints.device)
    visible = original[..., -1:] * ~in_holes(keypoints[..., :-1], holes)[..., None]
    state.base_sample = state.base_sample._replace_unchecked(
        keypoints=torch.cat([original[..., :-1], visible], dim=-1)
    )
