"""What the all-transform suite must know about unusual transforms. Each module here has a NEEDS dict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Needs:
    """How a transform departs from "any picture or volume, on any device"."""

    arguments: Mapping[str, Any] = field(default_factory=dict)  # in place of the example's
    any_channels: Mapping[str, Any] = field(default_factory=dict)  # arguments for pictures that are not RGB
    # Arguments for bare tensors that end alike; None if it needs Samples.
    stacked: Mapping[str, Any] | None = field(default_factory=dict)
    ranks: tuple[int, ...] = (2, 3)  # the spatial axes that it takes
    objects: bool = True  # whether boxes and keypoints can follow it
    converts: bool = False  # changing the dtype is its job
    host: bool | str = False  # it declares a host round trip: always, or with this flag on
    random_pixels: bool = False  # its noise may differ between devices
    rgb: bool = False  # it refuses five channels
    jumps: float = 0  # the share of the values that rounding the input may carry across a discontinuity
    recolours: bool = False  # as well as moving pixels, so its geometry is left to its own tests
    gradients: bool = True
    mixes: bool = False  # a sample's result depends on the others in its batch
    cuda: bool = False
