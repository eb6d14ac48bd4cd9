"""Random chains of moves, where they lead by plain arithmetic, and running them in either backend."""

import numpy as np
from scipy import ndimage

from vizaug.backends.cpu.run import run
from vizaug.backends.plan import Plan, Resample
from vizaug.backends.torch import prepare
from vizaug.backends.warp_plan import align_moves, plan_warp
from vizaug.core.move import Move
from vizaug.core.transfer import TransferBuffer

FILL = -1.0


def in_torch(plan, images, masks=None):
    images, masks = prepare(plan, TransferBuffer(images.device), with_masks=masks is not None)(images, masks)
    return images.to(plan.output_dtype), masks


def compiled(plan, images, masks=None):
    return run(plan, images, masks)


def warp_plan(chains, dtype, interpolation, antialias=True, ops=()):
    warp = plan_warp([align_moves(chain) for chain in chains])
    fill = (FILL if dtype.is_signed else 0,)
    return Plan(Resample(warp, interpolation, antialias, fill, (1,)), ops, dtype, dtype)


def random_move(rng, size, kind):
    rank = len(size)
    border = rng.choice(["constant", "edge", "symmetric"]) if kind.endswith("folded") else "constant"
    if kind.startswith("window"):
        start, new = rng.integers(-5, 6, rank).tolist(), rng.integers(8, 24, rank).tolist()
        return Move.window(size, start, new, fill=(FILL,), border=border)
    if kind == "resize":
        return Move.resize(size, rng.integers(8, 30, rank).tolist())
    if kind == "flip":
        return Move.flip(size, [axis for axis in range(-rank, 0) if rng.random() < 0.5])
    if kind == "swap":
        return Move.swap(size, *rng.choice(range(-rank, 0), 2, replace=False))
    matrix, field = np.eye(rank + 1), None
    if kind == "field":
        field = rng.uniform(-0.5, 0.5, (rank, *(4,) * rank)).astype(np.float32)
    else:
        matrix[:-1] += rng.uniform(-0.3, 0.3, (rank, rank + 1))
    if kind == "perspective":
        matrix[-1, :-1] = rng.uniform(-0.005, 0.005, rank)
    return Move(size, size, matrix, field=field, fill=(FILL,), border=border)


SEPARABLE = ["window", "resize", "flip", "swap"]
ALL = [*SEPARABLE, "window folded", "affine", "affine folded", "perspective", "field", "field folded"]


def random_chain(rng, size, kinds):
    chain = []
    for kind in rng.choice(kinds, rng.integers(1, 5)):
        chain.append(random_move(rng, size, kind))
        size = chain[-1].size
    return chain


def walk(chain):
    """Each output pixel's source position in array order, whether it shows, and how close a call that is."""
    size = chain[-1].size
    points = np.indices(size).reshape(len(size), -1)[::-1] + 0.5
    shown, closest = np.ones(points.shape[1], bool), np.full(points.shape[1], np.inf)
    for move in reversed(chain):
        if move.field is not None:
            nodes = (
                points[::-1] / np.array(move.size)[:, None] * (np.array(move.field.shape[1:])[:, None] - 1)
            )
            points = points + [ndimage.map_coordinates(f, nodes, order=1, mode="nearest") for f in move.field]
        points = move.matrix @ np.vstack([points, np.ones(points.shape[1])])
        points = points[:-1] / points[-1]
        extent = np.array(move.source_size[::-1])[:, None]
        if move.border == "constant":
            shown &= ((points >= 0) & (points < extent)).all(0)
            closest = np.minimum(closest, np.minimum(abs(points), abs(points - extent)).min(0))
        elif move.border == "edge":
            points = points.clip(1e-9, extent - 1e-9)
        else:
            points = points % (2 * extent)
            points = np.where(points > extent, 2 * extent - points, points)
    return points[::-1], shown, closest
