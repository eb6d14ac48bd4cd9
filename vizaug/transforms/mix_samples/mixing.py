"""Steps that mix a sample with those after it in the batch. A single sample is mixed with itself."""

import functools
import math
from collections.abc import Container, Sequence
from dataclasses import KW_ONLY
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.move import Matrix, Move
from vizaug.core.sample import Sample
from vizaug.core.seeds import Dice
from vizaug.core.tensors import upload
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.compositing import overlay
from vizaug.pipeline.controls import Chance, Number, Size, Span
from vizaug.pipeline.edit_objects import concat_objects, occlude_objects
from vizaug.pipeline.grouping import group_by
from vizaug.pipeline.registry import transform
from vizaug.pipeline.soft_labels import to_soft_labels
from vizaug.pipeline.stage import FusedStage
from vizaug.pipeline.state import SampleState, Scene, queue_moves, run_pending, to_samples
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import MixingTransform
from vizaug.pipeline.warp_objects import transform_objects
from vizaug.transforms.arguments import Fill, Floats, Ints, as_tuple, require_2d

Alpha = Annotated[
    float,
    Number(
        "The Beta distribution's shape: near 0 one sample dominates, at 1 any mix is equally likely.",
        0.01,
        100,
        slider=(0.1, 4),
        step=0.1,
    ),
]
ClassCount = Annotated[
    int | None,
    Number(
        "The length of a mixed label's class weights. By default up to the last class.",
        1,
        whole=True,
        step=1,
        optional=True,
        advanced=True,
    ),
]
# A box of the last two axes, as (top, left, height, width).
Region = tuple[int, int, int, int]


@transform("Mix samples", example={"alpha": 2.0})
class MixUp(MixingTransform):
    """Blends each image with the batch's next one, and likewise their labels and one-hot planes.

    A sample keeps a weight of at least a half, so what cannot be blended stays: its ids, depth and flow. It
    gains the other's objects.

    Example:
        >>> images, labels = va.MixUp(num_classes=2).batch(torch.rand(2, 3, 8, 8), torch.arange(2), seed=0)
        >>> labels[0]
        tensor([0.7175, 0.2825])
    """

    _: KW_ONLY
    alpha: Alpha = 1.0
    num_classes: ClassCount = None
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"own_share": 1 - _smaller_beta(dice.unit("share"), self.alpha)}

    def _mix(self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn]) -> None:
        layers = resized_partners(states, drawn)
        weights = {state: [1 - params["own_share"]] for state, params in drawn.items()}
        overlay(layers, lambda batch, members: batch.per_sample([weights[state] for state in members])[0])
        _mix_labels(states, layers, drawn, self.num_classes)
        if len(states) > 1:
            _add_objects(layers)


@transform("Mix samples")
class CutMix(MixingTransform):
    """Replaces a random box by that of the batch's next image, with its mask and objects.

    Labels are mixed by area.

    Example:
        >>> images, labels = va.CutMix(num_classes=2).batch(torch.rand(2, 3, 8, 8), torch.arange(2), seed=0)
        >>> labels[0]
        tensor([0.7500, 0.2500])
    """

    _: KW_ONLY
    alpha: Alpha = 1.0
    num_classes: ClassCount = None
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        unit = dice.unit("share")
        smaller = _smaller_beta(1 - abs(2 * unit - 1), self.alpha)
        reach = math.sqrt(smaller if unit < 0.5 else 1 - smaller) / 2
        spans = []
        for name, side in zip("yx", scene.size[-2:], strict=True):
            centre, half = dice.integer(name, 0, side - 1), int(reach * side)
            spans.append((max(centre - half, 0), min(centre + half, side) - max(centre - half, 0)))
        (top, height), (left, width) = spans
        own_share = 1 - height * width / math.prod(scene.size[-2:])
        return {"top": top, "left": left, "height": height, "width": width, "own_share": own_share}

    def _mix(self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn]) -> None:
        regions = {
            state: (params["top"], params["left"], params["height"], params["width"])
            for state, params in drawn.items()
            if params["own_share"] < 1
        }
        layers = resized_partners(states, regions)
        _paste(layers, regions, occlude=len(states) > 1)
        _mix_labels(states, layers, drawn, self.num_classes)


@transform("Mix samples", example={"size": (640, 640)})
class Mosaic(MixingTransform):
    """Lays four images of the batch around a random point, as in YOLO, with their masks and objects.

    Each is resized to fit a quarter of the canvas, and what overhangs is cut off. The sample keeps its label,
    unless that is a vector of 0 or 1 for each class: then it gains the classes of the other three.

    Args:
        size: The canvas's (height, width), in pixels. YOLO's is twice the training size.
        center (low, high): Where the four meet, as a fraction of each side.

    Example:
        >>> va.Mosaic((2, 2), center=0.5).batch(torch.arange(4).byte().view(4, 1, 1, 1), seed=0)[0].tolist()
        [[[3, 0], [1, 2]]]
    """

    size: Annotated[Ints, Size(low=2, lengths=(2,), slider=(2, 2048))]
    center: Annotated[Floats, Span(low=0, high=1)] = (0.25, 0.75)
    fill: Fill = 0
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        require_2d(scene.size)
        y, x = (
            min(max(round(dice.uniform(name, self.center) * side), 1), side - 1)
            for name, side in zip("yx", as_tuple(self.size), strict=True)
        )
        return {"x": x, "y": y, "own_quarter": dice.integer("quarter", 0, 3)}

    def _mix(self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn]) -> None:
        rounds = [_copy_partners(states, drawn, distance) for distance in (1, 2, 3)]
        queue_moves(
            {
                state: self._place_in_quarter(state.size, params, params["own_quarter"])[0]
                for state, params in drawn.items()
            }
        )
        for distance, layers in enumerate(rounds, start=1):
            placed = {
                state: self._place_in_quarter(
                    layer.size, drawn[state], (drawn[state]["own_quarter"] + distance) % 4
                )
                for state, layer in layers.items()
            }
            queue_moves({layers[state]: moves for state, (moves, _) in placed.items()})
            _paste(layers, {state: region for state, (_, region) in placed.items()}, occlude=False)
            _add_objects(layers)
            _add_labels(layers)

    def _place_in_quarter(
        self, size: tuple[int, ...], drawn: Drawn, quarter: int
    ) -> tuple[list[Move], Region]:
        """The moves that put an image into a quarter, counted row by row, and that quarter."""
        canvas = as_tuple(self.size)
        factor = min(full / 2 / side for full, side in zip(canvas, require_2d(size), strict=True))
        fitted = [max(round(side * factor), 1) for side in size]
        axes = list(zip((drawn["y"], drawn["x"]), fitted, canvas, divmod(quarter, 2), strict=True))
        start = [-split if after else side - split for split, side, _, after in axes]
        (top, height), (left, width) = (
            (split, full - split) if after else (0, split) for split, _, full, after in axes
        )
        resize = Move.resize(size, fitted, interpolation="bilinear")
        window = Move.window(resize.size, start, canvas, fill=as_tuple(self.fill))
        return [resize, window], (top, left, height, width)


def _copy_partners(
    states: Sequence[SampleState], mixed: Container[SampleState], distance: int = 1
) -> dict[SampleState, SampleState]:
    """For each sample in `mixed`, a copy of the one `distance` after it."""
    return {
        state: states[(index + distance) % len(states)].clone()
        for index, state in enumerate(states)
        if state in mixed
    }


def resized_partners(
    states: Sequence[SampleState], mixed: Container[SampleState]
) -> dict[SampleState, SampleState]:
    """For each sample in `mixed`, a copy of the next one, resized to match."""
    run_pending(states)  # before copying, so that no sample is resampled twice
    layers = _copy_partners(states, mixed)
    if any(len(layer.size) != len(state.size) for state, layer in layers.items()):
        raise InputError("A 2D image cannot be mixed with a volume. Batch like with like.")
    queue_moves(
        {
            layer: [Move.resize(layer.size, state.size, interpolation="bilinear")]
            for state, layer in layers.items()
            if layer.size != state.size
        }
    )
    return layers


def _add_objects(layers: dict[SampleState, SampleState]) -> None:
    for state, sample, partner in _as_samples(layers):
        state.replace_labels(concat_objects(sample, partner))


def _add_labels(layers: dict[SampleState, SampleState]) -> None:
    """Gives a picture with several labels those of its partner too. Class ids and weights stay."""
    for state, layer in layers.items():
        own, other = state.label, layer.label
        if not isinstance(own, Tensor) or not own.ndim or state.soft_label_size:
            continue
        if not isinstance(other, Tensor) or other.shape != own.shape:
            raise InputError(
                "The samples' labels are not all vectors of one length, so they cannot be joined."
            )
        is_multi_label = ((own == 0) | (own == 1)).all()
        state.label = own.masked_fill(is_multi_label & (other.to(own.device) == 1), 1)


def _as_samples(layers: dict[SampleState, SampleState]) -> list[tuple[SampleState, Sample, Sample]]:
    """Each state with its Sample and its partner's. States of plain tensors are left out."""
    states = [state for state in layers if state.base_sample is not None]
    return list(zip(states, to_samples(states), to_samples([layers[state] for state in states]), strict=True))


def _paste(
    layers: dict[SampleState, SampleState], regions: dict[SampleState, Region], *, occlude: bool
) -> None:
    """Copies each region from the partner. With `occlude`, the objects in it are replaced too."""

    def cover(batch: Batch, states: list[SampleState]) -> Tensor:
        top, left, height, width = batch.per_sample([regions[state] for state in states])
        rows, columns = (torch.arange(side, device=batch.device) for side in batch.size[-2:])
        return (
            (rows[:, None] >= top)
            & (rows[:, None] < top + height)
            & ((columns >= left) & (columns < left + width))
        )

    overlay(layers, cover)
    pairs = _as_samples(layers) if occlude else []
    stages = []
    for state, _, _ in pairs:
        top, left, height, width = regions[state]
        cut = Move.window(state.size, (top, left), (height, width))
        stages.append([FusedStage((cut, Move.window(cut.size, (-top, -left), state.size[-2:])))])
    within = transform_objects([partner for _, _, partner in pairs], stages)
    for (state, sample, partner), fields in zip(pairs, within, strict=True):
        if sample.object_count:
            top, left, height, width = regions[state]
            region = torch.zeros(state.size, dtype=torch.bool, device=sample.image.device)
            region[..., top : top + height, left : left + width] = True
            sample = occlude_objects(sample, region)
        state.replace_labels(concat_objects(sample, partner._replace_unchecked(**fields)))


def _mix_labels(
    states: Sequence[SampleState],
    layers: dict[SampleState, SampleState],
    drawn: dict[SampleState, Drawn],
    count: int | None,
) -> None:
    """Turns labels into class weights, even those of unmixed samples, so that all can be stacked."""
    labels = [state.label for state in states if state.label is not None]
    if not labels:
        return
    if len(labels) < len(states):
        raise InputError("Some of the samples have a label and some have none, so they cannot be mixed.")
    lengths = [len(label) for label in labels if isinstance(label, Tensor) and label.ndim]
    named = [
        max(state.base_sample.classes, default=-1) + 1 for state in states if state.base_sample is not None
    ]
    count = count or max(lengths or named, default=0)
    all_states = [*states, *layers.values()]
    weights = dict(zip(all_states, to_soft_labels(all_states, count), strict=True))
    for mixed in group_by(layers, lambda state: state.batch.device):
        first = torch.stack([weights[state] for state in mixed])
        second = torch.stack([weights[layers[state]] for state in mixed])
        shares = upload([[drawn[state]["own_share"]] for state in mixed], first.device)
        weights.update(zip(mixed, second.lerp(first, shares).unbind(), strict=True))
    for state in states:
        state.label, state.soft_label_size = weights[state], count


def _smaller_beta(unit: float, alpha: float) -> float:
    """min(x, 1 - x) for x from Beta(alpha, alpha). As a quantile, it moves smoothly with alpha."""
    powers, cumulative = _beta_table(alpha)
    return float(np.interp(unit, cumulative, powers) ** (1 / alpha) / 2)


@functools.lru_cache(maxsize=64)
def _beta_table(alpha: float) -> tuple[Matrix, Matrix]:
    """The CDF of x given x <= 1/2, tabulated against (2x)^alpha, in which the density is finite."""
    doubled = np.linspace(0, 1, 1025)
    masses = np.diff(doubled**alpha) * (2 - (doubled[1:] + doubled[:-1]) / 2) ** (alpha - 1)
    return doubled**alpha, np.cumsum(np.append(0, masses)) / masses.sum()
