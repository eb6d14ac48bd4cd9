"""What the tests of every transform must know about the unusual ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from support import CLASSES

import vizaug as va


@dataclass(frozen=True)
class Traits:
    """How a transform departs from "any picture or volume, on any device"."""

    arguments: Mapping[str, Any] = field(default_factory=dict)  # in place of the example's
    any_channels: Mapping[str, Any] = field(default_factory=dict)  # arguments for pictures that are not RGB
    # Arguments that give all samples one shape, so that they stack; None if it takes only Samples.
    stacked: Mapping[str, Any] | None = field(default_factory=dict)
    ranks: tuple[int, ...] = (2, 3)  # the numbers of spatial axes that it takes
    objects: bool = True  # whether boxes and keypoints can follow it
    converts: bool = False  # changing the dtype is its job
    host: bool | str = False  # it reads values on the CPU: always, or when the named flag is on
    rgb: bool = False  # it refuses five channels
    jumps: float = 0  # the share of the values that rounding the input may carry across a discontinuity
    recolours: bool = False  # it changes colours as well as geometry, so alignment is tested apart
    fixed_crop: bool = False  # it refuses a picture that is smaller than its `crop_size`
    gradients: bool = True
    mixes: bool = False  # a sample's result depends on the others in its batch
    cuda: bool = False


_INNER = {"transforms": (va.RandomRotation(20), va.RandomFlip(), va.ColorJitter(0.3))}
_FOLLOWS_BOXES = {"host": True, "ranks": (2,)}
# A policy may posterise, solarise or equalise.
_POLICY = Traits(recolours=True, jumps=0.03, gradients=False)

TRAITS = {
    "AddChannel": Traits(stacked={"p": 1}),
    "AtLeastOneBBoxRandomCrop": Traits(**_FOLLOWS_BOXES, fixed_crop=True),
    "AugMix": _POLICY,
    "AutoAugment": _POLICY,
    "BBoxSafeRandomCrop": Traits(**_FOLLOWS_BOXES, stacked={"erosion_rate": 0}),
    # One pixel in another bin changes how a tile's clipped counts are spread.
    "CLAHE": Traits(arguments={"tile_grid_size": 2}, jumps=0.1),
    "ColorJitter": Traits(any_channels={"saturation": 0, "hue": 0}),
    "Compose": Traits(arguments=_INNER),
    "CopyPaste": Traits(mixes=True, host=True),
    "CutMix": Traits(mixes=True),
    "HEStain": Traits(rgb=True),
    "HueSaturationValue": Traits(rgb=True),
    "ISONoise": Traits(jumps=0.01),
    "IntensityWindow": Traits(converts=True),
    "JPEG": Traits(host=True, gradients=False),
    "MixUp": Traits(mixes=True),
    "Mosaic": Traits(mixes=True, ranks=(2,)),
    "Normalize": Traits(any_channels={"mean": 0.4, "std": 0.2}, converts=True),
    "OneHot": Traits(stacked={"classes": tuple(CLASSES), "p": 1}),
    "OpticalDistortion": Traits(ranks=(2,)),
    "PlanckianJitter": Traits(rgb=True),
    "RandAugment": _POLICY,
    "RandomApply": Traits(arguments=_INNER),
    "RandomBiasField": Traits(arguments={"clip": True}),
    "RandomChoice": Traits(arguments=_INNER),
    "RandomClassCrop": Traits(host=True, fixed_crop=True),
    "RandomCrop": Traits(fixed_crop=True),
    "RandomGrayscale": Traits(rgb=True),
    "RandomIoUCrop": Traits(host=True, ranks=(2,), stacked=None),
    "RandomOrder": Traits(arguments=_INNER),
    "RandomPerspective": Traits(ranks=(2,)),
    "RandomPosterize": Traits(gradients=False),
    "RandomRotate90": Traits(stacked={"turns": (2, 2)}),
    "RandomScale": Traits(stacked={"scale_limit": (-0.3, -0.3), "p": 1}),
    "RandomShortestSize": Traits(arguments={"min_size": (51, 67, 83)}, stacked={"min_size": 51}),
    "RandomSizedCrop": Traits(arguments={"min_max_height": (35, 55)}),
    "RandomZoomOut": Traits(stacked={"side_range": (1.5, 1.5), "p": 1}),
    "RangeNormalize": Traits(converts=True),
    "RemapIds": Traits(arguments={"mapping": {7: 50, 50: 7}}),
    # With aligned corners, 76 to 51 columns is a step of exactly 1.5. Every other centre then falls midway
    # between two pixels, where no nearest rule is without bias.
    "Resize": Traits(arguments={"size": (52, 52)}),
    "SanitizeBoundingBoxes": Traits(host=True),
    "ScaleJitter": Traits(stacked={"scale_range": (0.7, 0.7)}),
    "ShotNoise": Traits(jumps=0.01),
    "Slice2D": Traits(ranks=(3,), objects=False, host="reject_zeros"),
    "SpecialCrop": Traits(fixed_crop=True),
    "StatelessRandomCrop": Traits(fixed_crop=True),
    "StdNormalize": Traits(converts=True),
    "ToCuda": Traits(cuda=True, host=True, stacked={"p": 1}),
    "ToDtype": Traits(converts=True),
    "ToFile": Traits(host=True, ranks=(2,)),
    "TrivialAugmentWide": _POLICY,
    "TypeCast": Traits(converts=True),
}
