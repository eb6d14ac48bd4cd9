"""Both backends' resamples, against a plain walk of every pixel centre through every canvas."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from random_warps import ALL, FILL, SEPARABLE, compiled, in_torch, random_chain, walk, warp_plan
from scipy import ndimage

from vizaug.backends.warp_plan import align_moves, plan_warp
from vizaug.core.move import Move
from vizaug.core.warp import Warp


@pytest.fixture(params=[compiled, in_torch])
def read(request):
    def resample(images, chain, interpolation, antialias=True):
        return request.param(warp_plan([chain], images.dtype, interpolation, antialias), images)[0]

    return resample


@pytest.mark.parametrize("size", [(20, 26), (12, 14, 16)])
@pytest.mark.parametrize("kinds", [SEPARABLE, ALL], ids=["separable", "any"])
def test_nearest_picks_the_pixel_under_each_centre(read, size, kinds):
    rng = np.random.default_rng(0)
    source = torch.arange(np.prod(size)).view(size)
    compared = 0
    for _ in range(150):
        chain = random_chain(rng, size, kinds)
        points, shown, closest = walk(chain)
        clear = (abs(points - points.round()).min(0) > 5e-3) & (closest > 5e-3)
        index = np.floor(points).astype(int).clip(0, np.array(size)[:, None] - 1)
        expected = np.where(shown, source.numpy()[tuple(index)], FILL)
        result = read(source[None, None], chain, "nearest")
        assert result.shape[2:] == chain[-1].size
        np.testing.assert_array_equal(result.flatten().numpy()[clear], expected[clear])
        compared += clear.sum()
    assert compared > 20_000


@pytest.mark.parametrize("size", [(20, 26), (12, 14, 16)])
@pytest.mark.parametrize("antialias", [False, True])
def test_bilinear_reads_a_ramp_at_each_centre(read, size, antialias):
    rng = np.random.default_rng(1)
    ramps = torch.from_numpy(np.indices(size) + 0.5).float()
    errors = []
    for _ in range(200):
        chain = random_chain(rng, size, ALL)
        points, shown, closest = walk(chain)
        result = read(ramps[None], chain, "bilinear", antialias)[0].flatten(1).numpy()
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
def test_a_batch_agrees_with_single_samples(dtype, interpolation, antialias):
    rng = np.random.default_rng(2)
    size, groups = (40, 52), {}
    for _ in range(120):
        chain = random_chain(rng, size, ALL if rng.random() < 0.5 else SEPARABLE)
        whole = rng.random() < 0.3
        chain.append(
            Move.window(chain[-1].size, (-1, 2), (15, 17)) if whole else Move.resize(chain[-1].size, (15, 17))
        )
        groups.setdefault(align_moves(chain).batch_key(), []).append(chain)
    batches = [chains for chains in groups.values() if len(chains) > 1]
    assert sum(map(len, batches)) > 80
    for chains in batches:
        images = torch.from_numpy(rng.integers(0, 255, (len(chains), 3, *size))).to(dtype)
        together, _ = in_torch(warp_plan(chains, dtype, interpolation, antialias), images)
        for image, chain, result in zip(images, chains, together, strict=True):
            single, _ = in_torch(warp_plan([chain], dtype, interpolation, antialias), image[None])
            tolerance = 0.02 if dtype.is_floating_point else 1
            torch.testing.assert_close(result.float(), single[0].float(), atol=tolerance, rtol=0)


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("size", [(7, 90), (64, 9), (200, 300)])
def test_a_resize_then_a_crop_is_that_part_of_torchs_resize(read, interpolation, antialias, size):
    images = torch.rand(1, 3, 40, 52, generator=torch.Generator().manual_seed(0))
    chain = [Move.resize((40, 52), size), Move.window(size, (2, 1), (5, 6))]
    expected = F.interpolate(images, size, mode=interpolation, antialias=antialias)[..., 2:7, 1:7]
    torch.testing.assert_close(read(images, chain, interpolation, antialias), expected, atol=1e-4, rtol=0)


def test_an_output_one_pixel_wide_avoids_torchs_fault(read):
    image = torch.arange(8.0).view(1, 1, 4, 2)
    result = read(image, [Move.resize((4, 2), (3, 1))], "bilinear")
    torch.testing.assert_close(result.flatten(), torch.tensor([1.1, 3.5, 5.9]))


def test_a_turned_shrink_is_prefiltered(read):
    noise = torch.randn(1, 1, 512, 512, generator=torch.Generator().manual_seed(0))
    turn = np.array([[0.98, -0.2, 14], [0.2, 0.98, -12], [0, 0, 1]])
    chain = [Move.resize((512, 512), (128, 128)), Move((128, 128), (128, 128), turn, fill=(0,))]
    assert read(noise, chain, "bilinear")[..., 32:96, 32:96].std() < 0.2
    assert read(noise, chain, "bilinear", antialias=False)[..., 32:96, 32:96].std() > 0.45


def test_only_the_footprint_of_a_large_source_is_read():
    turn = np.array([[0.8, -0.6, 5000], [0.6, 0.8, 0], [0, 0, 1]])
    size = (10_000, 10_000)
    chain = [Move(size, size, turn, fill=(0,)), Move.window(size, (3000, 3000), (100, 100))]
    (footprint,) = plan_warp([align_moves(chain)]).footprints
    assert all(140 <= stop - first <= 150 for first, stop, _ in footprint)


@pytest.mark.parametrize(
    ("slope", "offset", "expected"), [(1, -1.5, [0, 1, 1, 1, 0, 0]), (-1, 4.5, [0, 0, 1, 1, 1, 0])]
)
def test_a_centre_on_a_canvas_s_first_edge_shows_and_one_on_its_last_does_not(read, slope, offset, expected):
    shear = np.array([[slope, 0, offset], [0.01, 1, 0], [0, 0, 1]])
    result = read(torch.ones(1, 1, 1, 3, dtype=torch.uint8), [Move((1, 3), (1, 6), shear)], "bilinear")
    assert result.flatten().tolist() == expected


@pytest.mark.parametrize("size", [(20, 26), (12, 14, 16)])
def test_a_field_is_read_between_its_nodes(read, size):
    rank = len(size)
    field = np.random.default_rng(1).uniform(-0.5, 0.5, (rank, *(4, 5, 6)[:rank])).astype(np.float32)
    chain = [Move(size, size, np.eye(rank + 1), field=field), Move.flip(size, [-1]), Move.swap(size, -1, -2)]
    ramps = torch.from_numpy(np.indices(size)[::-1] + 0.5).float()
    result = read(ramps[None], chain, "bilinear")[0].mT.flip(-1)
    nodes = (np.indices(size).reshape(rank, -1) + 0.5) * ((np.array(field.shape[1:]) - 1) / size)[:, None]
    shifts = np.array([ndimage.map_coordinates(part, nodes, order=1) for part in field]).reshape(ramps.shape)
    inner = (slice(None), *(slice(1, -1),) * rank)
    np.testing.assert_allclose((result - ramps)[inner], shifts[inner], atol=1e-5)


def test_a_mask_with_more_pixels_than_float32_counts_is_read_exactly(read):
    side = 4200
    mask = (torch.arange(side) % 251).byte().expand(1, 1, side, side)
    shear = np.array([[131.0, 0.2, 0], [0, 131, 0], [0, 0, 1]])
    rows, columns = np.indices((32, 32)) + 0.5
    result = read(mask, [Move((side, side), (32, 32), shear)], "nearest")
    np.testing.assert_array_equal(result[0, 0], np.floor(131 * columns + 0.2 * rows + 1e-3) % 251)


@pytest.mark.parametrize("size", [(700, 1100), (50, 40, 60)])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_tiles_and_strips_leave_no_seams(read, monkeypatch, size, interpolation):
    monkeypatch.setattr("vizaug.backends.torch.grid._STRIP_PIXELS", 50_000)
    matrix = np.eye(len(size) + 1)
    matrix[0, 1], matrix[1, 0] = 0.0713, -0.0537
    chain = [Move(size, size, matrix)]
    points, shown, closest = walk(chain)
    result = (
        read(torch.from_numpy(np.indices(size) + 0.5).float()[None], chain, interpolation)[0]
        .flatten(1)
        .numpy()
    )
    clear = closest > 0.5
    assert abs(result - np.where(shown, points, FILL))[:, clear].max() < (
        0.502 if interpolation == "nearest" else 2e-3
    )


@pytest.mark.parametrize("size", [(20, 26), (12, 14, 16)])
def test_points_take_the_same_way_there_and_back(size):
    rng = np.random.default_rng(3)
    for _ in range(100):
        chain = random_chain(rng, size, [kind for kind in ALL if "folded" not in kind])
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
