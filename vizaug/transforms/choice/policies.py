"""Policies: steps that choose their own operations, with torchvision's operations and magnitudes.

Their geometry fuses with its neighbours, and in a volume it moves every slice alike. The operation "Color"
changes only RGB pictures.
"""

import random
from collections.abc import Sequence
from dataclasses import KW_ONLY
from enum import Enum
from typing import Annotated, Any

from vizaug.core.seeds import Dice
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, Choice, Flag, Number
from vizaug.pipeline.inputs import stack_states
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene, resample_pending
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Pixelwise, Transform
from vizaug.transforms.arguments import Fill, InterpolationName
from vizaug.transforms.choice.policy_operations import (
    ENHANCE_OPS,
    GEOMETRIC_OPS,
    MagnitudeLimits,
    Operation,
    apply_operations,
)
from vizaug.transforms.choice.policy_tables import SUB_POLICIES

_TONAL = ("Posterize", "Solarize", "AutoContrast", "Equalize")
_ALL = ("Identity", *GEOMETRIC_OPS, *ENHANCE_OPS, *_TONAL)
_STANDARD = MagnitudeLimits()
_WIDE = MagnitudeLimits(shear=0.99, shift_share=0, shift_pixels=32, degrees=135, factor=0.99, bits=(8, 2))
_FOR_MIXING = MagnitudeLimits(shift_share=1 / 3, bits=(4, 0))
_TOP_BIN = 9  # of AutoAugment's and AugMix's ten

Bins = Annotated[
    int, Number("How many magnitudes there are.", 2, whole=True, slider=(31, 101), step=1, advanced=True)
]


class AutoAugmentBase(Transform):
    """A step that draws `operations`. Its declaration has `interpolation` and `fill`."""

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        apply_operations({state: own["operations"] for state, own in drawn.items()}, key, *_reading(self))


@transform("Choice", example={"num_ops": 3, "magnitude": 15})
class RandAugment(AutoAugmentBase):
    """Applies a few of 14 operations, picked at random, all at one magnitude. Labels follow its geometry.

    Args:
        num_ops: The number of operations.
        magnitude: Their strength, as a bin counted from 0.

    Example:
        >>> va.RandAugment(num_ops=2).run(va.Sample(torch.rand(3, 32, 32)), seed=2).steps[0].drawn
        {'operations': (('TranslateX', -4), ('Equalize',))}
    """

    num_ops: Annotated[int, Number(low=0, high=100, whole=True, slider=(0, 6))] = 2
    magnitude: Annotated[int, Number(low=0, whole=True, slider=(0, 30))] = 9
    num_magnitude_bins: Bins = 31
    interpolation: InterpolationName = "bilinear"
    fill: Fill = 0
    _: KW_ONLY
    p: Chance = 1.0

    def __post_init__(self) -> None:
        if self.magnitude >= self.num_magnitude_bins:
            raise ValueError(f"`magnitude` must be below `num_magnitude_bins`, {self.num_magnitude_bins}.")

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        level = self.magnitude / (self.num_magnitude_bins - 1)
        turns = (str(turn) for turn in range(self.num_ops))
        return {"operations": tuple(_picked(dice, turn, _ALL, _STANDARD, level, scene) for turn in turns)}


@transform("Choice")
class TrivialAugmentWide(AutoAugmentBase):
    """Applies one of 14 operations at a random magnitude from a wide range. Labels follow its geometry.

    Example:
        >>> va.TrivialAugmentWide().run(va.Sample(torch.rand(3, 32, 32)), seed=0).steps[0].drawn
        {'operations': (('TranslateY', 17),)}
    """

    num_magnitude_bins: Bins = 31
    interpolation: InterpolationName = "bilinear"
    fill: Fill = 0
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        top = self.num_magnitude_bins - 1
        return {"operations": (_picked(dice, "0", _ALL, _WIDE, dice.integer("bin", 0, top) / top, scene),)}


@transform("Choice")
class AutoAugment(AutoAugmentBase):
    """Applies one of 25 pairs of operations that were learned on a data set. Labels follow its geometry.

    Args:
        policy: That data set: "imagenet", "cifar10" or "svhn".

    Example:
        >>> va.AutoAugment("cifar10").run(va.Sample(torch.rand(3, 32, 32)), seed=2).steps[0].drawn
        {'sub_policy': 12, 'operations': (('Identity',),)}
    """

    policy: Annotated[
        str | Enum, Choice(options=tuple(SUB_POLICIES), labels=("ImageNet", "CIFAR-10", "SVHN"))
    ] = "imagenet"
    interpolation: InterpolationName = "bilinear"
    fill: Fill = 0
    _: KW_ONLY
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        pairs = SUB_POLICIES[str(self.policy)]
        chosen = dice.integer("pair", 0, len(pairs) - 1)
        operations = tuple(
            _picked(dice, str(turn), [name], _STANDARD, level / _TOP_BIN, scene)
            for turn, (name, probability, level) in enumerate(pairs[chosen])
            if dice.chance(f"gate {turn}", probability)
        )
        return {"sub_policy": chosen, "operations": operations or (("Identity",),)}


@transform("Choice", example={"severity": 5})
class AugMix(Pixelwise):
    """Blends the image with several copies, each changed by a short chain of operations.

    No mask or box fits copies that have moved apart, so a sample that has either gets only colour operations.

    Args:
        severity: The highest magnitude, of 10.
        mixture_width: The number of copies.
        chain_depth: The number of operations on each. Below 1, it is drawn from 1 to 3.
        alpha: How even the blend's weights are: a small value lets one copy dominate.
        all_ops: Also use brightness, colour, contrast and sharpness.
        geometry: Also use shears, shifts and rotations, if there is no mask or object.

    Example:
        >>> va.AugMix(severity=5, mixture_width=2)(torch.rand(3, 32, 32)).shape
        torch.Size([3, 32, 32])
    """

    severity: Annotated[int, Number(low=1, high=10, whole=True)] = 3
    mixture_width: Annotated[int, Number(low=1, high=32, whole=True, slider=(1, 6))] = 3
    chain_depth: Annotated[int, Number(low=-1, high=32, whole=True, slider=(-1, 6))] = -1
    alpha: Annotated[float, Number(low=0.02, slider=(0.1, 5), step=0.1)] = 1.0
    all_ops: Annotated[bool, Flag()] = True
    interpolation: InterpolationName = "bilinear"
    fill: Fill = 0
    _: KW_ONLY
    geometry: Annotated[bool, Flag()] = True
    p: Chance = 1.0

    def draw(self, dice: Dice, scene: Scene) -> Drawn:
        assert isinstance(scene, SampleState)
        has_objects = scene.base_sample is not None and scene.base_sample.object_count > 0
        may_move = self.geometry and scene.batch.mask is None and not has_objects
        names = GEOMETRIC_OPS * may_move + _TONAL + ENHANCE_OPS * self.all_ops
        chains = []
        for copy in range(self.mixture_width):
            depth = self.chain_depth if self.chain_depth > 0 else dice.integer(f"depth {copy}", 1, 3)
            turns = [f"{copy} {turn}" for turn in range(depth)]
            levels = [dice.integer(f"bin {turn}", 0, self.severity - 1) / _TOP_BIN for turn in turns]
            chains.append(
                tuple(
                    _picked(dice, turn, names, _FOR_MIXING, level, scene)
                    for turn, level in zip(turns, levels, strict=True)
                )
            )
        original, rest = self._shares(dice, "original", 2)
        weights = tuple(rest * share for share in self._shares(dice, "copies", self.mixture_width))
        return {"original": original, "weights": weights, "chains": tuple(chains)}

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        original, *weights = batch.per_sample([[own["original"], *own["weights"]] for own in drawn])
        blend, unlabelled = batch.values() * original, batch._replace(mask=None, planes=None)
        for copy, weight in enumerate(weights):
            chains = {
                SampleState(unlabelled, row, None, 0, 0): own["chains"][copy] for row, own in enumerate(drawn)
            }
            apply_operations(chains, "", *_reading(self))
            resample_pending(chains)
            blend.addcmul_(stack_states(list(chains)).values(), weight)
        return batch.with_values(blend)

    def _shares(self, dice: Dice, name: str, count: int) -> list[float]:
        """A draw from the symmetric Dirichlet distribution."""
        source = random.Random(dice.bits(name))
        amounts = [max(source.gammavariate(self.alpha, 1), 1e-300) for _ in range(count)]
        return [amount / sum(amounts) for amount in amounts]


def _picked(
    dice: Dice, turn: str, names: Sequence[str], reach: MagnitudeLimits, level: float, scene: Scene
) -> Operation:
    name = names[dice.integer(f"operation {turn}", 0, len(names) - 1)]
    return reach.operation(name, level, -1 if dice.chance(f"sign {turn}", 0.5) else 1, scene.size)


def _reading(step: Transform) -> tuple[Any, Any]:
    return vars(step)["interpolation"], vars(step)["fill"]
