"""Turns and scales optical flow under a warp, so that it still leads from each pixel to its partner."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vizaug.core.move import Move, is_perspective
from vizaug.core.point_maps import precise_dtype
from vizaug.core.tensors import upload, working_dtype
from vizaug.core.warp import Warp
from vizaug.core.warp_points import EDGE_SLACK

# px: how far a partner may be missed. Inverting a displacement field fails where the field folds.
_MAX_ERROR = 0.05


def warp_vectors(flows: Tensor, chains: Sequence[Sequence[Move]]) -> Tensor:
    """Takes (B, rank, *size) flow that lies on the output's grid, but still has the source's vectors."""
    if all(_is_affine(move) for chain in chains for move in chain):
        return _multiply(flows, chains)
    # One by one, so that a sample's result does not depend on the others in its batch.
    return torch.cat(
        [
            _multiply(flow, [chain])
            if all(map(_is_affine, chain))
            else _follow_partners(flow[0], chain)[None]
            for flow, chain in zip(flows.split(1), chains, strict=True)
        ]
    )


def _is_affine(move: Move) -> bool:
    return move.field is None and not _repeats_pixels(move) and not is_perspective(move.matrix[-1].tolist())


def _repeats_pixels(move: Move) -> bool:
    return move.border != "constant" and move.convention is None


def _multiply(flows: Tensor, chains: Sequence[Sequence[Move]]) -> Tensor:
    """An affine warp changes every vector by the same matrix."""
    to_source = np.stack([Warp(chain[0].source_size, tuple(chain))._linear_part() for chain in chains])
    matrices = upload(np.linalg.inv(to_source[:, :-1, :-1]), flows.device, working_dtype(flows.dtype))
    # Not a matmul, which autocast and TF32 would round.
    products = matrices[..., *(None,) * (flows.ndim - 2)] * flows[:, None]
    return products.sum(2).to(flows.dtype)


def _follow_partners(flow: Tensor, chain: Sequence[Move]) -> Tensor:
    """Takes each pixel back to the source, along its vector, and forward to the output again."""
    dtype = precise_dtype(flow.device)
    axes = [torch.arange(side, dtype=dtype, device=flow.device) + 0.5 for side in flow.shape[1:]]
    points = pixels = torch.stack(torch.meshgrid(*axes, indexing="ij")[::-1], dim=-1)
    vectors = flow.movedim(0, -1).to(dtype)
    is_known = vectors.isfinite().all(-1)
    for move in reversed(chain):
        points = move.to_source(points)
        if _repeats_pixels(move):  # a mirrored or repeated pixel is padding, and has no one partner
            extent = upload(move.source_size[::-1], flow.device, dtype)
            is_known &= ((points >= -EDGE_SLACK) & (points <= extent + EDGE_SLACK)).all(-1)
    points = points + vectors.nan_to_num(0.0, 0.0, 0.0)
    for move in chain:
        before, points = points, move.to_output(points)
        if move.field is not None:
            is_known &= (move.to_source(points) - before).abs().amax(-1) <= _MAX_ERROR
    return (points - pixels).where(is_known[..., None], math.nan).movedim(-1, 0).to(flow.dtype)
