"""AutoAugment and its relatives, with torchvision's operations and magnitudes.

Geometric operations are fused with neighbouring steps, and move every slice of a volume alike. "Color"
changes only RGB images.
"""

import random
from collections.abc import Sequence
from dataclasses import KW_ONLY
from enum import Enum
from typing import Annotated

from vizaug.core.seeds import Dice
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, Choice, Flag, Number
from vizaug.pipeline.inputs import stack_states
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import SampleState, Scene, run_pending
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

_TONE_OPS = ("Posterize", "Solarize", "AutoContrast", "Equalize")
_ALL_OPS = ("Identity", *GEOMETRIC_OPS, *ENHANCE_OPS, *_TONE_OPS)
_STANDARD = MagnitudeLimits()
_WIDE = MagnitudeLimits(shear=0.99, shift_share=0, shift_pixels=32, degrees=135, factor=0.99, bits=(8, 2))
_AUGMIX = MagnitudeLimits(shift_share=1 / 3, bits=(4, 0))
_TOP_BIN = 9  # AutoAugment and AugMix have ten magnitudes

Bins = Annotated[int, Number("The number of magnitudes.", 2, whole=True, slider=(31, 101), advanced=True)]


class AutoAugmentBase(Transform):
    """A step whose `draw` returns `operations`. Subclasses declare `interpolation` and `fill`."""

    def _apply_batch(self, drawn: dict[SampleState, Drawn], key: str) -> None:
        apply_operations({state: params["operations"] for state, params in drawn.items()}, key, self)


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
        slots = (str(slot) for slot in range(self.num_ops))
        return {
            "operations": tuple(_draw_op(dice, slot, _ALL_OPS, _STANDARD, level, scene) for slot in slots)
        }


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
        return {
            "operations": (_draw_op(dice, "0", _ALL_OPS, _WIDE, dice.integer("bin", 0, top) / top, scene),)
        }


@transform("Choice")
class AutoAugment(AutoAugmentBase):
    """Applies one of 25 pairs of operations that were learned on a data set. Labels follow its geometry.

    Args:
        policy: That data set: "imagenet", "cifar10" or "svhn".

    Example:
        >>> va.AutoAugment("cifar10").run(va.Sample(torch.rand(3, 32, 32)), seed=6).steps[0].drawn
        {'sub_policy': 24, 'operations': (('AutoContrast',),)}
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
            _draw_op(dice, str(slot), [name], _STANDARD, level / _TOP_BIN, scene)
            for slot, (name, probability, level) in enumerate(pairs[chosen])
            if dice.chance(f"gate {slot}", probability)
        )
        return {"sub_policy": chosen, "operations": operations or (("Identity",),)}


@transform("Choice", example={"severity": 5})
class AugMix(Pixelwise):
    """Blends the image with several copies, each changed by a short chain of operations.

    No mask, box, depth or flow fits copies that have moved apart, so a sample with any gets only colour
    operations.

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
        may_move = self.geometry and scene.batch.mask is None and not has_objects and not scene.extras
        names = GEOMETRIC_OPS * may_move + _TONE_OPS + ENHANCE_OPS * self.all_ops
        chains = []
        for copy in range(self.mixture_width):
            depth = self.chain_depth if self.chain_depth > 0 else dice.integer(f"depth {copy}", 1, 3)
            slots = [f"{copy} {slot}" for slot in range(depth)]
            levels = [dice.integer(f"bin {slot}", 0, self.severity - 1) / _TOP_BIN for slot in slots]
            chains.append(
                tuple(
                    _draw_op(dice, slot, names, _AUGMIX, level, scene)
                    for slot, level in zip(slots, levels, strict=True)
                )
            )
        original, rest = self._draw_dirichlet(dice, "original", 2)
        weights = tuple(rest * share for share in self._draw_dirichlet(dice, "copies", self.mixture_width))
        return {"original": original, "weights": weights, "chains": tuple(chains)}

    def apply(self, batch: Batch, drawn: Sequence[Drawn]) -> Batch:
        original, *weights = batch.per_sample([[params["original"], *params["weights"]] for params in drawn])
        blend, unlabelled = batch.values() * original, batch._replace(mask=None, planes=None)
        for copy, weight in enumerate(weights):
            chains = {
                SampleState(unlabelled, row, None, 0, 0): params["chains"][copy]
                for row, params in enumerate(drawn)
            }
            apply_operations(chains, "", self)
            run_pending(chains)
            blend.addcmul_(stack_states(list(chains)).values(), weight)
        return batch.with_values(blend)

    def _draw_dirichlet(self, dice: Dice, name: str, count: int) -> list[float]:
        """A draw from the symmetric Dirichlet distribution."""
        rng = random.Random(dice.bits(name))
        amounts = [max(rng.gammavariate(self.alpha, 1), 1e-300) for _ in range(count)]
        return [amount / sum(amounts) for amount in amounts]


def _draw_op(
    dice: Dice, slot: str, names: Sequence[str], limits: MagnitudeLimits, level: float, scene: Scene
) -> Operation:
    name = names[dice.integer(f"operation {slot}", 0, len(names) - 1)]
    return limits.operation(name, level, -1 if dice.chance(f"sign {slot}", 0.5) else 1, scene.size)
