"""The crosshair: the voxel that all three views pass through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from vizaug.core.warp import Warp

Voxel = tuple[int, ...]


class CrosshairPosition(NamedTuple):
    """The crosshair in one volume. If it lies outside, `voxel` is the nearest one."""

    voxel: Voxel
    is_inside: bool = True


@dataclass
class Crosshair:
    """It is fixed in the source or the output, wherever the user last put it, and warped to the other.

    Attributes:
        fractions: Its position along each axis from 0 to 1, so that it survives a change of size.
        centred_for: The patches or the slice for which the page last moved it. It does so once for each.
    """

    in_output: bool = True
    fractions: tuple[float, ...] = (0.5, 0.5, 0.5)
    centred_for: object = None

    def move_to(self, voxel: Sequence[int], size: Sequence[int], in_output: bool = False) -> None:
        self.in_output = in_output
        self.fractions = tuple(
            (at + 0.5) / side for at, side in zip(_nearest_voxel(voxel, size), size, strict=True)
        )

    def go_to_slice(self, warp: Warp, axis: int, index: int) -> None:
        """Moves it along one axis of the source. If it is there already, it stays fixed where it was."""
        voxel = self.positions(warp)[0].voxel
        if voxel[axis] != index:
            self.move_to((*voxel[:axis], index, *voxel[axis + 1 :]), warp.source_size)

    def positions(self, warp: Warp) -> tuple[CrosshairPosition, CrosshairPosition]:
        """Where it lies in the source and in the output."""
        fixed_size, other_size = (
            (warp.size, warp.source_size) if self.in_output else (warp.source_size, warp.size)
        )
        voxel = _nearest_voxel(np.multiply(self.fractions, fixed_size).tolist(), fixed_size)
        centre = torch.tensor(voxel[::-1], dtype=torch.float64)[None] + 0.5
        point, inside = warp.to_source(centre) if self.in_output else warp.to_output(centre)
        warped = CrosshairPosition(
            _nearest_voxel(point[0].nan_to_num().tolist()[::-1], other_size), bool(inside)
        )
        fixed = CrosshairPosition(voxel)
        return (warped, fixed) if self.in_output else (fixed, warped)


class CrosshairsByMode(dict[str, Crosshair]):
    """A visitor's crosshairs, as a class for `Workspace.state`."""


def _nearest_voxel(point: Sequence[float], size: Sequence[int]) -> Voxel:
    return tuple(int(min(max(at, 0), side - 1)) for at, side in zip(point, size, strict=True))
