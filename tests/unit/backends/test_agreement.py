"""The CPU backend against the torch backend, on seeded random plans. `test_kernels.py` reruns this file."""

import numpy as np
import pytest
import torch
from random_warps import ALL, SEPARABLE, compiled, in_torch, random_chain, walk, warp_plan
from support import noise

from vizaug.backends import plan
from vizaug.backends.cpu import tap_tables
from vizaug.backends.torch import separable as torch_separable
from vizaug.core.move import Move
from vizaug.core.tensors import default_range, view_as_dtype, view_as_signed
from vizaug.ops.cutout import Hole

DTYPES = [torch.uint8, torch.uint16, torch.int16, torch.float32]
MASK_DTYPES = [torch.bool, torch.uint8, torch.int16, torch.int32, torch.int64, torch.bfloat16, torch.float64]
LAYOUTS = ["planar", "channels last", "of wider pixels", "every other", "transposed", "repeated", "cropped"]


def level(dtype):
    """An 8-bit level. Deeper images get a fiftieth of one, for the rounding of float32 positions."""
    low, high = default_range(dtype)
    return (high - low) / 255 / (1 if dtype == torch.uint8 else 50)


def laid_out(images, layout):
    """The same values in other strides. Those of "repeated" are the first row's."""
    signed = view_as_signed(images)
    match layout:
        case "channels last":
            signed = signed.movedim(1, -1).contiguous().movedim(-1, 1)
        case "of wider pixels":
            signed = torch.cat([signed[:, :1], signed], 1).movedim(1, -1).contiguous().movedim(-1, 1)[:, 1:]
        case "every other":
            signed = signed.repeat_interleave(2, -1)[..., 1::2]
        case "transposed":
            signed = signed.transpose(2, -1).contiguous().transpose(2, -1)
        case "repeated":
            signed = signed[..., :1, :].expand(signed.shape)
        case "cropped":
            signed = torch.cat([signed, signed], -1)[..., signed.shape[-1] :]
    return view_as_dtype(signed, images.dtype)


def random_images(rng, dtype, rank, channels=None):
    size = tuple(rng.choice([1, 2, 3, 9, 20, 37], rank, p=[0.1, 0.05, 0.05, 0.2, 0.3, 0.3]).tolist())
    channels = channels or int(rng.choice([1, 2, 3, 3, 3, 4, 5, 9]))
    return laid_out(noise(1, channels, *size, dtype=dtype, seed=int(rng.integers(1000))), rng.choice(LAYOUTS))


def difference(first, second):
    assert (first.shape, first.dtype) == (second.shape, second.dtype)
    return (first.double() - second.double()).abs()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("kinds", [SEPARABLE, ALL], ids=["separable", "any"])
def test_warps_agree_except_on_ties(dtype, rank, kinds):
    rng, compared = np.random.default_rng(0), 0
    for _ in range(120):
        images = random_images(rng, dtype, rank)
        size, mask_dtype = tuple(images.shape[2:]), MASK_DTYPES[rng.integers(len(MASK_DTYPES))]
        masks = laid_out(
            torch.from_numpy(rng.integers(3, size=(1, 2, *size))).to(mask_dtype), rng.choice(LAYOUTS)
        )
        chain = random_chain(rng, size, kinds)
        interpolation = rng.choice(["bilinear", "bilinear", "nearest", "bicubic"][: 6 - rank])
        warp = warp_plan([chain], dtype, interpolation, rng.random() < 0.7)
        (image, mask), (expected, expected_mask) = (
            compiled(warp, images, masks),
            in_torch(warp, images, masks),
        )
        points, _, closest = walk(chain)
        clear = (abs(points - points.round()).min(0) > 5e-3) & (closest > 5e-3) | (kinds is SEPARABLE)
        assert not difference(mask, expected_mask).flatten(2)[..., clear].any()
        assert (difference(image, expected).flatten(2)[..., clear] <= 2 * level(dtype)).all()
        assert image.is_contiguous()
        compared += clear.sum()
    assert compared > 15_000


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout != "repeated"])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_the_memory_layout_changes_no_bit(layout, dtype):
    rng = np.random.default_rng(1)
    for _ in range(40):
        images = random_images(rng, dtype, 2).contiguous()
        warp = warp_plan([random_chain(rng, tuple(images.shape[2:]), ALL)], dtype, "bilinear")
        assert torch.equal(compiled(warp, laid_out(images, layout))[0], compiled(warp, images)[0])


def random_holes(rng, size):
    """Some of them repeat, and some overhang the image."""
    holes = []
    for _ in range(rng.integers(4)):
        period = tuple(rng.integers(2, 9, len(size))) if rng.random() < 0.3 else None
        holes.append(Hole(tuple(rng.integers(size)), tuple(rng.integers(np.add(period or size, 1))), period))
    return holes


def random_filter(rng, size):
    lengths = [
        *rng.choice([1, 3, 5], len(size) - 1),
        rng.choice([1, 3, 7, 201]),
    ]  # also too many to sum directly
    kernel = rng.random(lengths) * (rng.random(lengths) < 0.7)
    correlate = plan.Correlate([kernel / max(kernel.sum(), 1)])
    small = rng.integers(size) + 1
    choices = [
        plan.SeparableFilter([rng.dirichlet(np.ones(rng.choice([1, 3, 7, 45])), 1) for _ in size]),
        correlate,
        plan.WithinExtremes(correlate),
        plan.ShrinkAndEnlarge([small.tolist()], rng.choice(["nearest", "bilinear"])),
        plan.WithinExtremes(plan.ShrinkAndEnlarge([small.tolist()], "bicubic")),
        plan.ShufflePixels([int(rng.integers(2**53))], int(rng.integers(1, 6)), int(rng.integers(1, 4))),
        plan.SumOfZooms(rng.uniform(1, 2, (1, 3)), rng.dirichlet(np.ones(3), 1)),
    ]
    return choices[rng.integers(len(choices))]


def random_ops(rng, images):
    """The ops of one step, for images from 0 to 1."""
    channels, size = images.shape[1], images.shape[2:]
    choices = [
        plan.ColourMatrix(rng.uniform(0.5, 1.5, (1, channels)), rng.uniform(-0.2, 0.2, (1, 1))),
        plan.ColourMatrix([[0.8]], None, [rng.uniform(-0.5, 0.5)]),
        plan.Gamma([rng.uniform(0.3, 4)]),
        plan.NormalNoise([int(rng.integers(2**53))], [0.02], [0.1]),
        plan.PoissonNoise([int(rng.integers(2**53))], [1e5]),  # so many that a count more or less is no level
        plan.ImpulseNoise([int(rng.integers(2**53))], [0.3], [0.1], 1.0),
        plan.Posterize([2 ** int(rng.integers(9))]),
        plan.Solarize([rng.random()], 1.0),
        plan.OnChannels(
            slice(0, 1), [plan.ToUnit(-0.01, 1.0), plan.Log(), plan.ColourMatrix([[1.3]]), plan.Exp()]
        ),
        plan.FillHoles([random_holes(rng, size)], tuple(rng.random(channels))),
        plan.FillHoles([random_holes(rng, size)], (0.5,), [plan.NormalNoise([5], [0.0], [0.1])]),
        plan.OnChannels(slice(channels - 1, channels), [plan.ColourMatrix([[-1]], [[0.5]], [1.0])]),
    ]
    if channels == 3:
        choices += [
            plan.ColourMatrix(rng.uniform(-0.5, 1, (1, 3, 3)), rng.uniform(-0.2, 0.2, (1, 3)), [0.2]),
            plan.HueShift([rng.uniform(-0.5, 0.5)]),
            plan.HsvShift([tuple(rng.uniform(-0.3, 0.3, 3))], 1.0),
        ]
    low, high = default_range(images.dtype)
    if rng.random() < 0.35:
        return [random_filter(rng, size)]
    change = [plan.ToUnit(low, high), choices[rng.integers(len(choices))], plan.FromUnit(low, high)]
    if rng.random() < 0.3:
        change = [plan.SplitExcess(low, (low + high) / 2), *change, plan.AddExcess()]
    return [*change, plan.Clamp(low, high, not images.is_floating_point())]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rank", [2, 3])
def test_changes_of_value_agree(dtype, rank):
    rng = np.random.default_rng(2)
    for _ in range(300):
        images = random_images(rng, dtype, rank)
        step = plan.Plan(None, random_ops(rng, images), dtype, dtype)
        assert difference(compiled(step, images)[0], in_torch(step, images)[0]).max() <= level(dtype), step


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_fused_changes_equal_those_done_one_by_one(dtype):
    rng = np.random.default_rng(3)
    for size in [(150, 211), (5, 7)] * 20:  # several blocks, and a part of one
        images = expected = laid_out(noise(1, 3, *size, dtype=dtype), rng.choice(LAYOUTS))
        steps = [random_ops(rng, images) for _ in range(4)]
        for ops in steps:
            expected, _ = compiled(plan.Plan(None, ops, dtype, dtype), expected)
        fused, _ = compiled(plan.Plan(None, [op for ops in steps for op in ops], dtype, dtype), images)
        assert torch.equal(fused, expected)


def test_a_filter_in_strips_equals_one_in_a_piece(monkeypatch):
    images = noise(1, 2, 3, 11, 9)
    blur = plan.Plan(None, [plan.SeparableFilter([[[0.2, 0.5, 0.3]]] * 3)], images.dtype, images.dtype)
    whole, _ = compiled(blur, images)
    for products in (1, 1600, 6000):  # a row, a part of a slice, and more than a slice
        monkeypatch.setattr("vizaug.backends.cpu.filters._STRIP_PRODUCTS", products)
        assert torch.equal(compiled(blur, -images)[0], -whole)


def test_a_table_is_looked_up():
    table, images = np.random.default_rng(4).permutation(256), noise(1, 2, 200, 190, dtype=torch.uint8)
    for backend in (compiled, in_torch):
        result, _ = backend(plan.Plan(None, [plan.LookupTable([table])], images.dtype, images.dtype), images)
        np.testing.assert_array_equal(result, table[images])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_changes_that_join_a_table_agree(layout):
    images = laid_out(noise(1, 3, 4, 9, 11, dtype=torch.uint8), layout)
    brighten = plan.OnChannels(
        slice(1, 3), [plan.ColourMatrix([[1.5, 0.25]], [[3]]), plan.Clamp(0, 255, True)]
    )
    table = plan.LookupTable([np.random.default_rng(4).permutation(256)])
    step = plan.Plan(None, [brighten, table, brighten], images.dtype, images.dtype)
    assert torch.equal(compiled(step, images)[0], in_torch(step, images)[0])


@pytest.mark.parametrize("photons", [0.5, 6, 300])
def test_photon_counts_agree_except_on_ties(photons):
    images = noise(1, 3, 150, 211)
    step = plan.Plan(None, [plan.PoissonNoise([7], [photons])], images.dtype, images.dtype)
    counts = (difference(compiled(step, images)[0], in_torch(step, images)[0]) * photons).round()
    assert counts.max() <= 1
    assert counts.mean() < 1e-3


def test_holes_continue_from_block_to_block():
    rng, images = np.random.default_rng(7), noise(1, 3, 3, 150, 211)
    for _ in range(10):
        holes = [random_holes(rng, images.shape[2:])]
        step = plan.Plan(None, [plan.FillHoles(holes, (2,))], images.dtype, images.dtype)
        assert torch.equal(compiled(step, images)[0], in_torch(step, images)[0])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rank", [2, 3])
def test_tables_of_taps_agree(dtype, rank):
    rng = np.random.default_rng(8)
    for _ in range(40):
        images, tables = random_images(rng, dtype, rank), {}
        for dim in rng.choice(range(2, images.ndim), 2).tolist():
            shape = rng.integers(1, 6), rng.integers(1, 30)
            tables[dim] = rng.integers(images.shape[dim], size=shape), rng.uniform(-0.2, 0.5, shape)
        results = tap_tables.apply_taps(images, tables), torch_separable.apply_taps(images, tables)
        assert difference(*results).max() <= level(dtype) / 50


def test_missing_data_stays_where_it_is():
    rng = np.random.default_rng(5)
    for _ in range(100):
        images = noise(1, 3, 20, 24)
        images[0, rng.integers(3), 7, 9] = torch.nan
        step = plan.Plan(None, random_ops(rng, images), images.dtype, images.dtype)
        torch.testing.assert_close(
            compiled(step, images)[0], in_torch(step, images)[0], equal_nan=True, atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
@pytest.mark.parametrize("rank", [2, 3])
def test_extreme_and_non_finite_matrices_read_only_the_image(dtype, rank):
    rng = np.random.default_rng(6)
    extremes = [np.nan, np.inf, -np.inf, 1e300, -1e38, 4e9, -(2.0**31), 1e-300, 0.0]
    for _ in range(300):
        shape = random_images(rng, dtype, rank).shape
        # Any value but 7 or the fill came from beyond the image.
        images = torch.full((1, shape[1], *(side + 2 for side in shape[2:])), 99, dtype=dtype)
        images = laid_out(images, rng.choice(LAYOUTS[:2]))[:, :, *(slice(1, -1),) * rank].fill_(7)
        size = tuple(shape[2:])
        chain = [*random_chain(rng, size, ALL)]
        chain.append(Move(chain[-1].size, (11,) * rank, np.eye(rank + 1) + 0.01))
        warp = warp_plan([chain], dtype, rng.choice(["bilinear", "nearest", "bicubic"][: 5 - rank]))
        grid = warp.resample.warp
        for matrices in [grid.matrices, *(segment.matrices for segment in grid.segments)]:
            if matrices.flags.writeable and rng.random() < 0.6:
                matrices[0, rng.integers(rank + 1), rng.integers(rank + 1)] = rng.choice(extremes)
        for backend in (compiled, in_torch):
            image, mask = backend(warp, images, images)
            assert set(image.float().round().unique().tolist()) <= {7, *warp.resample.fill}
            assert set(mask.unique().tolist()) <= {7, 1}
