"""Steps that mix the samples of a batch. A sample's partners are those after it; alone, it meets itself."""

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
from vizaug.pipeline.controls import Chance, Number, Size, Span
from vizaug.pipeline.gathering import grouped
from vizaug.pipeline.lane import Lane, Scene, add_moves, resample, samples_of
from vizaug.pipeline.layers import overlay
from vizaug.pipeline.objects import carried
from vizaug.pipeline.registry import transform
from vizaug.pipeline.rows import hidden_under, with_objects_of
from vizaug.pipeline.stage import Stage
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Mixing
from vizaug.pipeline.weights import class_weights
from vizaug.transforms.arguments import Fill, Floats, Ints, entries, flat_size

Alpha = Annotated[
    float,
    Number(
        "The Beta distribution's shape: near 0 one sample dominates, at 1 any share is as likely.",
        0.01,
        100,
        slider=(0.1, 4),
        step=0.1,
    ),
]
ClassCount = Annotated[
    int | None,
    Number(
        "How many class weights a label becomes. By default up to the last class.",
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
class MixUp(Mixing):
    """Blends each picture with the next one, and likewise their labels and one-hot planes.

    The sample's own share is at least a half, so its mask of ids, which cannot be blended, stays. It gains
    the partner's objects.
    """

    _: KW_ONLY
    alpha: Alpha = 1.0
    num_classes: ClassCount = None
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"own_share": 1 - _smaller_beta(dice.unit("share"), self.alpha)}

    def _mix(self, lanes: Sequence[Lane], drawn: dict[Lane, Drawn]) -> None:
        layers = fitted_partners(lanes, drawn)
        overlay(
            layers,
            lambda batch, members: batch.per_sample([[1 - drawn[lane]["own_share"]] for lane in members])[0],
        )
        _mix_labels(lanes, layers, drawn, self.num_classes)
        if len(lanes) > 1:
            add_objects(layers)


@transform("Mix samples")
class CutMix(Mixing):
    """Replaces a random box by that of the next picture, with its mask and objects. Labels mix by area."""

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

    def _mix(self, lanes: Sequence[Lane], drawn: dict[Lane, Drawn]) -> None:
        regions = {
            lane: (own["top"], own["left"], own["height"], own["width"])
            for lane, own in drawn.items()
            if own["own_share"] < 1
        }
        layers = fitted_partners(lanes, regions)
        _paste(layers, regions, hides=len(lanes) > 1)
        _mix_labels(lanes, layers, drawn, self.num_classes)


@transform("Mix samples", example={"size": (640, 640)})
class Mosaic(Mixing):
    """Lays four pictures around a random point, as in YOLO, with their masks and objects.

    Each is scaled to fit a quarter of the canvas, and what overhangs is cut off. The sample keeps its label.
    """

    size: Annotated[
        Ints,
        Size(
            "The canvas's (height, width): YOLO's is twice the training size.",
            2,
            lengths=(2,),
            slider=(2, 2048),
        ),
    ]
    center: Annotated[Floats, Span("Where the four meet, as a share of each side.", 0, 1)] = (0.25, 0.75)
    fill: Fill = 0
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        flat_size(scene.size)
        y, x = (
            min(max(round(dice.uniform(name, self.center) * side), 1), side - 1)
            for name, side in zip("yx", entries(self.size), strict=True)
        )
        return {"x": x, "y": y, "own_quarter": dice.integer("quarter", 0, 3)}

    def _mix(self, lanes: Sequence[Lane], drawn: dict[Lane, Drawn]) -> None:
        rounds = [partners(lanes, drawn, distance) for distance in (1, 2, 3)]
        add_moves({lane: self._placing(lane.size, own, own["own_quarter"])[0] for lane, own in drawn.items()})
        for distance, layers in enumerate(rounds, start=1):
            placings = {
                lane: self._placing(layer.size, drawn[lane], (drawn[lane]["own_quarter"] + distance) % 4)
                for lane, layer in layers.items()
            }
            add_moves({layers[lane]: moves for lane, (moves, _) in placings.items()})
            _paste(layers, {lane: region for lane, (_, region) in placings.items()}, hides=False)
            add_objects(layers)

    def _placing(self, size: tuple[int, ...], drawn: Drawn, quarter: int) -> tuple[list[Move], Region]:
        """The moves that put a picture into a quarter, counted row by row, and that quarter."""
        canvas = entries(self.size)
        factor = min(room / 2 / side for room, side in zip(canvas, flat_size(size), strict=True))
        fitted = [max(round(side * factor), 1) for side in size]
        axes = list(zip((drawn["y"], drawn["x"]), fitted, canvas, divmod(quarter, 2), strict=True))
        start = [-meet if after else side - meet for meet, side, _, after in axes]
        (top, height), (left, width) = (
            (meet, room - meet) if after else (0, meet) for meet, _, room, after in axes
        )
        resize = Move.resize(size, fitted, interpolation="bilinear")
        window = Move.window(resize.size, start, canvas, fill=entries(self.fill))
        return [resize, window], (top, left, height, width)


def partners(lanes: Sequence[Lane], mixed: Container[Lane], distance: int = 1) -> dict[Lane, Lane]:
    """For each mixed lane, a fork of the one `distance` after it."""
    return {
        lane: lanes[(place + distance) % len(lanes)].fork()
        for place, lane in enumerate(lanes)
        if lane in mixed
    }


def fitted_partners(lanes: Sequence[Lane], mixed: Container[Lane]) -> dict[Lane, Lane]:
    """For each mixed lane, a fork of the next one, stretched to its size."""
    resample(lanes)  # once, rather than in the lane and again in its fork
    layers = partners(lanes, mixed)
    if any(len(layer.size) != len(lane.size) for lane, layer in layers.items()):
        raise InputError("A picture cannot be mixed with a volume. Batch like with like.")
    add_moves(
        {
            layer: [Move.resize(layer.size, lane.size, interpolation="bilinear")]
            for lane, layer in layers.items()
            if layer.size != lane.size
        }
    )
    return layers


def add_objects(layers: dict[Lane, Lane]) -> None:
    for lane, own, theirs in _as_samples(layers):
        lane.restart(with_objects_of(own, theirs))


def _as_samples(layers: dict[Lane, Lane]) -> list[tuple[Lane, Sample, Sample]]:
    """Each lane with its own sample and its layer's. Bare tensors have none."""
    lanes = [lane for lane in layers if lane.origin is not None]
    return list(zip(lanes, samples_of(lanes), samples_of([layers[lane] for lane in lanes]), strict=True))


def _paste(layers: dict[Lane, Lane], regions: dict[Lane, Region], *, hides: bool) -> None:
    """Replaces each region by the layer's. If it `hides`, the layer's objects there replace the lane's."""

    def cover(batch: Batch, lanes: list[Lane]) -> Tensor:
        top, left, height, width = batch.per_sample([regions[lane] for lane in lanes])
        rows, columns = (torch.arange(side, device=batch.device) for side in batch.size[-2:])
        return (
            (rows[:, None] >= top)
            & (rows[:, None] < top + height)
            & ((columns >= left) & (columns < left + width))
        )

    overlay(layers, cover)
    pairs = _as_samples(layers) if hides else []
    stages = []
    for lane, _, _ in pairs:
        top, left, height, width = regions[lane]
        cut = Move.window(lane.size, (top, left), (height, width))
        stages.append([Stage((cut, Move.window(cut.size, (-top, -left), lane.size[-2:])))])
    within = carried([theirs for _, _, theirs in pairs], stages)
    for (lane, own, theirs), fields in zip(pairs, within, strict=True):
        if own.object_count:
            top, left, height, width = regions[lane]
            region = torch.zeros(lane.size, dtype=torch.bool, device=own.image.device)
            region[..., top : top + height, left : left + width] = True
            own = hidden_under(own, region)
        lane.restart(with_objects_of(own, theirs._with(**fields)))


def _mix_labels(
    lanes: Sequence[Lane], layers: dict[Lane, Lane], drawn: dict[Lane, Drawn], count: int | None
) -> None:
    """Every label becomes class weights, also where the gate stayed shut, so that they can be stacked."""
    labels = [lane.label for lane in lanes if lane.label is not None]
    if not labels:
        return
    if len(labels) < len(lanes):
        raise InputError("Some of the samples have a label and some have none, so they cannot be mixed.")
    lengths = [len(label) for label in labels if isinstance(label, Tensor) and label.ndim]
    named = [max(lane.origin.classes, default=-1) + 1 for lane in lanes if lane.origin is not None]
    count = count or max(lengths or named, default=0)
    everyone = [*lanes, *layers.values()]
    weights = dict(zip(everyone, class_weights(everyone, count), strict=True))
    for mixed in grouped(layers, lambda lane: lane.batch.device):
        own = torch.stack([weights[lane] for lane in mixed])
        theirs = torch.stack([weights[layers[lane]] for lane in mixed])
        shares = upload([[drawn[lane]["own_share"]] for lane in mixed], own.device)
        weights.update(zip(mixed, theirs.lerp(own, shares).unbind(), strict=True))
    for lane in lanes:
        lane.label, lane.mixed_classes = weights[lane], count


def _smaller_beta(unit: float, alpha: float) -> float:
    """min(x, 1 - x) for x from Beta(alpha, alpha). As a quantile, it moves smoothly with alpha."""
    powers, cumulative = _beta_table(alpha)
    return float(np.interp(unit, cumulative, powers) ** (1 / alpha) / 2)


@functools.lru_cache(maxsize=64)
def _beta_table(alpha: float) -> tuple[Matrix, Matrix]:
    """(2x)^alpha, in which the density has no pole, and the chance of at most x given x <= 1/2."""
    doubled = np.linspace(0, 1, 1025)
    masses = np.diff(doubled**alpha) * (2 - (doubled[1:] + doubled[:-1]) / 2) ** (alpha - 1)
    return doubled**alpha, np.cumsum(np.append(0, masses)) / masses.sum()
