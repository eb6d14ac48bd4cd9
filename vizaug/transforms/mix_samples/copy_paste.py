"""Copy-paste of objects between the samples of a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from vizaug.core.errors import InputError
from vizaug.core.instance_mask import InstanceMask
from vizaug.core.sample import Sample
from vizaug.core.seeds import Dice
from vizaug.labels.rasterise import paint
from vizaug.pipeline.compositing import overlay
from vizaug.pipeline.controls import Chance, Number
from vizaug.pipeline.edit_objects import concat_objects, occlude_objects, select_objects
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene, run_pending
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import MixingTransform
from vizaug.transforms.mix_samples.mixing import resized_partners


@transform("Mix samples")
class CopyPaste(MixingTransform):
    """Pastes some objects of the batch's next image, along their outlines and in place, with their labels.

    If that image has no outlines, whole classes of its mask are pasted instead, apart from class 0.

    Args:
        share: The probability that each object, or class, is pasted.

    Example:
        >>> samples = [va.Sample(torch.rand(3, 1, 3), torch.tensor([ids])) for ids in ([1, 1, 0], [0, 2, 2])]
        >>> va.CopyPaste(share=1).batch(samples)[0].mask
        tensor([[1, 2, 2]])
    """

    share: Annotated[float, Number(low=0, high=1)] = 0.5
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        return {"choice_seed": dice.bits("choice")}

    def _mix(self, states: Sequence[SampleState], drawn: dict[SampleState, Drawn]) -> None:
        if any(state.base_sample is None for state in states):
            raise InputError("This step needs to know the objects or classes. Pass a list of Samples.")
        if len(states) == 1:
            return
        layers = resized_partners(states, drawn)
        run_pending(layers.values())
        pasted = {
            state: self._choose_objects(layer.sample(), drawn[state]) for state, layer in layers.items()
        }
        overlay(layers, lambda _, members: torch.stack([pasted[state][1] for state in members])[:, None])
        for state, (objects, region) in pasted.items():
            state.replace_labels(concat_objects(occlude_objects(state.sample(), region), objects))

    def _choose_objects(self, source: Sample, drawn: Drawn) -> tuple[Sample, Tensor]:
        """`source` with only the objects to paste, and the pixels to paste."""
        dice = Dice(drawn["choice_seed"], 0, "")
        region = torch.zeros(source.size, dtype=torch.bool, device=source.image.device)
        outlines = {row: outline for row, outline in enumerate(source._outlines) if outline is not None}
        if outlines or source.mask is None:
            rows = [row for row in outlines if dice.chance(str(row), self.share)]
            _add_outlines(region, [outlines[row] for row in rows])
            return select_objects(source, rows), region
        ids = []
        for class_id, pixels in _class_masks(source):
            if class_id not in (0, source.ignore) and dice.chance(str(class_id), self.share):
                region |= pixels
                ids.append(class_id)
        labels = [] if source.box_labels is None else source.box_labels.tolist()
        return select_objects(source, [row for row, label in enumerate(labels) if label in ids]), region


def _class_masks(sample: Sample) -> Iterator[tuple[int, Tensor]]:
    """Each class and its pixels. Without a class list the ids are read from the mask, on the CPU."""
    assert sample.mask is not None
    planes = sample.mask.reshape(-1, *sample.size)
    if sample.planes is not None or len(planes) > 1:
        yield from zip(sample.planes or range(len(planes)), planes.float() > 0.5, strict=True)
        return
    ids = planes[0].long()
    for class_id in sample.classes or ids.unique().tolist():
        yield class_id, ids == class_id


def _add_outlines(region: Tensor, outlines: Sequence[InstanceMask | Sequence[Tensor]]) -> None:
    """Sets the outlines' pixels in a bool region."""
    polygons = []
    for outline in outlines:
        if isinstance(outline, InstanceMask):
            for crop in outline.crops:
                region[crop.slices].logical_or_(crop.pixels.bool().to(region.device))
        else:
            polygons += [polygon.detach().double().numpy() for polygon in outline]
    if polygons:
        canvas = np.zeros(region.shape[-2:], dtype=np.bool_)
        paint(canvas, polygons, 1)
        region |= torch.from_numpy(canvas).to(region.device)
