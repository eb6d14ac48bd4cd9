"""The one point that every view passes through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from vizaug.core.warp import Warp

Voxel = tuple[int, ...]


class CrosshairPosition(NamedTuple):
    """The crosshair in one volume. If that does not hold the point, the nearest voxel stands in."""

    voxel: Voxel
    is_inside: bool = True


@dataclass
class Crosshair:
    """It stays in the volume where the user last put it, and the other follows through the warp.

    Attributes:
        shares: How far along each axis it lies, so that it outlasts a change of size.
    """

    in_output: bool = True
    shares: tuple[float, ...] = (0.5, 0.5, 0.5)

    def move_to(self, voxel: Sequence[int], size: Sequence[int], in_output: bool = False) -> None:
        self.in_output = in_output
        self.shares = tuple((at + 0.5) / side for at, side in zip(_nearest(voxel, size), size, strict=True))

    def voxel(self, size: Sequence[int]) -> Voxel:
        return _nearest([share * side for share, side in zip(self.shares, size, strict=True)], size)

    def positions(self, warp: Warp) -> tuple[CrosshairPosition, CrosshairPosition]:
        """Where it lies in the source and in the output."""
        own, other = (warp.size, warp.source_size) if self.in_output else (warp.source_size, warp.size)
        voxel = self.voxel(own)
        centre = torch.tensor(voxel[::-1], dtype=torch.float64)[None] + 0.5
        point, inside = warp.to_source(centre) if self.in_output else warp.to_output(centre)
        follower = CrosshairPosition(_nearest(point[0].nan_to_num().tolist()[::-1], other), bool(inside))
        return (
            (follower, CrosshairPosition(voxel)) if self.in_output else (CrosshairPosition(voxel), follower)
        )


def _nearest(point: Sequence[float], size: Sequence[int]) -> Voxel:
    return tuple(int(min(max(at, 0), side - 1)) for at, side in zip(point, size, strict=True))
