"""The resampler against a plain walk of every pixel centre through every canvas."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage

from vizaug.core.move import Move
from vizaug.core.transfer import TransferBuffer
from vizaug.core.warp import Warp
from vizaug.ops.resample import prepare_resampler
from vizaug.ops.resample_plan import GridPlan, plan_resample

FILL = -1.0


def read(images, chains, interpolation, antialias=True):
    plans = [plan_resample(chain) for chain in chains]
    fill = (FILL if images.dtype.is_signed else 0,)
    return prepare_resampler(plans, TransferBuffer(images.device), images.dtype)(
        images.dtype, interpolation, antialias
    )(images, fill)


def random_move(rng, size, batch_key):
    rank = len(size)
    border = rng.choice(["constant", "edge", "symmetric"]) if batch_key.endswith("folded") else "constant"
    if batch_key.startswith("window"):
        start, new = rng.integers(-5, 6, rank).tolist(), rng.integers(8, 24, rank).tolist()
        return Move.window(size, start, new, fill=(FILL,), border=border)
    if batch_key == "resize":
        return Move.resize(size, rng.integers(8, 30, rank).tolist())
    if batch_key == "flip":
        return Move.flip(size, [axis for axis in range(-rank, 0) if rng.random() < 0.5])
    if batch_key == "swap":
        return Move.swap(size, *rng.choice(range(-rank, 0), 2, replace=False))
    matrix, field = np.eye(rank + 1), None
    if batch_key == "field":
        field = rng.uniform(-0.5, 0.5, (rank, *(4,) * rank)).astype(np.float32)
    else:
        matrix[:-1] += rng.uniform(-0.3, 0.3, (rank, rank + 1))
    if batch_key == "perspective":
        matrix[-1, :-1] = rng.uniform(-0.005, 0.005, rank)
    return Move(size, size, matrix, field=field, fill=(FILL,), border=border)


SEPARABLE = ["window", "resize", "flip", "swap"]
ALL = [*SEPARABLE, "window folded", "affine", "affine folded", "perspective", "field", "field folded"]


def random_chain(rng, size, kinds):
    chain = []
    for batch_key in rng.choice(kinds, rng.integers(1, 5)):
        chain.append(random_move(rng, size, batch_key))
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


@pytest.mark.parametrize("size", [(20, 26), (12, 14, 16)])
@pytest.mark.parametrize("kinds", [SEPARABLE, ALL], ids=["separable", "any"])
def test_nearest_picks_the_pixel_under_each_centre(size, kinds):
    rng = np.random.default_rng(0)
    source = torch.arange(np.prod(size)).view(size)
    compared = 0
    for _ in range(150):
        chain = random_chain(rng, size, kinds)
        points, shown, closest = walk(chain)
        clear = (abs(points - points.round()).min(0) > 5e-3) & (closest > 5e-3)
        index = np.floor(points).astype(int).clip(0, np.array(size)[:, None] - 1)
        expected = np.where(shown, source.numpy()[tuple(index)], FILL)
        result = read(source[None, None], [chain], "nearest")
        assert result.shape[2:] == chain[-1].size
        np.testing.assert_array_equal(result.flatten().numpy()[clear], expected[clear])
        compared += clear.sum()
    assert compared > 20_000


@pytest.mark.parametrize("size", [(20, 26), (12, 14, 16)])
@pytest.mark.parametrize("antialias", [False, True])
def test_bilinear_reads_a_ramp_at_each_centre(size, antialias):
    rng = np.random.default_rng(1)
    ramps = torch.from_numpy(np.indices(size) + 0.5).float()
    errors = []
    for _ in range(200):
        chain = random_chain(rng, size, ALL)
        points, shown, closest = walk(chain)
        result = read(ramps[None], [chain], "bilinear", antialias)[0].flatten(1).numpy()
        assert (result[:, ~shown & (closest > 5e-3)] == FILL).all()
        # Filters lean inwards at the rim of what the crops left.
        seen = points[:, shown]
        if seen.size:
            inner = ((points > seen.min(1)[:, None] + 4) & (points < seen.max(1)[:, None] - 4)).all(0)
            errors.append(abs(result - points)[:, shown & inner & (closest > 5e-3)].ravel())
    errors = np.concatenate(errors)
    assert len(errors) > 5_000
    assert errors.max() < (0.2 if antialias else 1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8, torch.uint16])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
def test_the_batched_strategy_agrees_with_the_single_one(dtype, interpolation, antialias):
    rng = np.random.default_rng(2)
    size, groups = (40, 52), {}
    for _ in range(120):
        chain = random_chain(rng, size, ALL if rng.random() < 0.5 else SEPARABLE)
        whole = rng.random() < 0.3
        chain.append(
            Move.window(chain[-1].size, (-1, 2), (15, 17)) if whole else Move.resize(chain[-1].size, (15, 17))
        )
        groups.setdefault((type(plan_resample(chain)), plan_resample(chain).batch_key), []).append(chain)
    batches = [chains for chains in groups.values() if len(chains) > 1]
    assert sum(map(len, batches)) > 80
    for chains in batches:
        images = torch.from_numpy(rng.integers(0, 255, (len(chains), 3, *size))).to(dtype)
        together = read(images, chains, interpolation, antialias)
        singles = [
            read(image[None], [chain], interpolation, antialias).float()
            for image, chain in zip(images, chains, strict=True)
        ]
        # The CPU's 8-bit filter rounds after each axis.
        tolerance = 1.01 if dtype == torch.uint8 and interpolation == "bilinear" else 0.02
        torch.testing.assert_close(together.float(), torch.cat(singles), atol=tolerance, rtol=0)


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("size", [(7, 90), (64, 9), (200, 300)])
def test_a_resize_then_a_crop_is_that_part_of_torchs_resize(interpolation, antialias, size):
    images = torch.rand(2, 3, 40, 52, generator=torch.Generator().manual_seed(0))
    chain = [Move.resize((40, 52), size), Move.window(size, (2, 1), (5, 6))]
    expected = F.interpolate(images, size, mode=interpolation, antialias=antialias)[..., 2:7, 1:7]
    torch.testing.assert_close(
        read(images, [chain, chain], interpolation, antialias), expected, atol=1e-4, rtol=0
    )
    torch.testing.assert_close(
        read(images[:1], [chain], interpolation, antialias), expected[:1], atol=1e-4, rtol=0
    )


def test_an_output_one_pixel_wide_avoids_torchs_fault():
    image = torch.arange(8.0).view(1, 1, 4, 2)
    result = read(image, [[Move.resize((4, 2), (3, 1))]], "bilinear")
    torch.testing.assert_close(result.flatten(), torch.tensor([1.1, 3.5, 5.9]))


def test_a_turned_shrink_is_prefiltered():
    noise = torch.randn(1, 1, 512, 512, generator=torch.Generator().manual_seed(0))
    turn = np.array([[0.98, -0.2, 14], [0.2, 0.98, -12], [0, 0, 1]])
    chain = [Move.resize((512, 512), (128, 128)), Move((128, 128), (128, 128), turn, fill=(0,))]
    assert read(noise, [chain], "bilinear")[..., 32:96, 32:96].std() < 0.2
    assert read(noise, [chain], "bilinear", antialias=False)[..., 32:96, 32:96].std() > 0.45


def test_only_the_footprint_of_a_large_source_is_read():
    turn = np.array([[0.8, -0.6, 5000], [0.6, 0.8, 0], [0, 0, 1]])
    size = (10_000, 10_000)
    plan = plan_resample([Move(size, size, turn, fill=(0,)), Move.window(size, (3000, 3000), (100, 100))])
    assert isinstance(plan, GridPlan)
    assert all(140 <= stop - first <= 150 for first, stop in plan.footprint)


@pytest.mark.parametrize("size", [(20, 26), (12, 14, 16)])
def test_points_take_the_same_way_there_and_back(size):
    rng = np.random.default_rng(3)
    for _ in range(100):
        chain = random_chain(rng, size, [batch_key for batch_key in ALL if "folded" not in batch_key])
        warp = Warp(size, tuple(chain))
        expected, shown, closest = walk(chain)
        centres = torch.from_numpy(np.indices(warp.size).reshape(len(size), -1)[::-1].T + 0.5)
        sources, inside = warp.to_source(centres)
        np.testing.assert_allclose(sources.numpy(), expected[::-1].T, atol=1e-4)
        np.testing.assert_array_equal(inside.numpy()[closest > 1e-3], shown[closest > 1e-3])
        back, kept = warp.to_output(sources[inside])
        torch.testing.assert_close(back, centres[inside], atol=1e-3, rtol=0)
        assert kept.all()


def test_the_outline_encloses_exactly_the_source_that_shows():
    from matplotlib.path import Path

    rng = np.random.default_rng(4)
    points = rng.uniform(0, (26, 20), (2000, 2))
    for _ in range(100):
        chain = random_chain(rng, (20, 26), [*SEPARABLE, "affine", "perspective"])
        warp = Warp((20, 26), tuple(chain))
        outline = warp.outline().numpy()
        enclosed = Path(outline).contains_points(points) if len(outline) else np.zeros(len(points), bool)
        assert (enclosed != warp.to_output(torch.from_numpy(points))[1].numpy()).sum() <= 1
