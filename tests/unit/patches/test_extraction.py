"""`extract_patches` and `FromTensors`, against upstream's recorded starts and a naive loop."""

import itertools
import json
import random
from pathlib import Path

import pytest
import torch
from support import OneDevice, counting, needs_cuda, noise, rng
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import vizaug as va

CASES = json.loads((Path(__file__).parents[2] / "data/vectors/patch_offsets.json").read_text())
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def naive(x, offsets, size, fill=0):
    patches = torch.full((*offsets.shape[:2], x.shape[1], *size), fill, dtype=x.dtype)
    for b, k, *position in itertools.product(*map(range, (*offsets.shape[:2], *size))):
        pixel = [start + step for start, step in zip(offsets[b, k].tolist(), position, strict=True)]
        if all(0 <= at < side for at, side in zip(pixel, x.shape[2:], strict=True)):
            patches[b, k, :, *position] = x[b, :, *pixel]
    return patches


class NewTensors(TorchDispatchMode):
    """Notes the bytes of whatever each operation allocates."""

    def __init__(self):
        super().__init__()
        self.sizes = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            self.sizes += [leaf.nbytes for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        return result


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_starts_are_upstreams(case, device):
    one = torch.ones((), dtype=torch.uint8, device=device)
    levels = va.FromTensors(
        [one.expand(len(case["samples"]), 1, *shape) for shape in case["level_shapes"]], 0
    )
    names = "samples offsets sample_space previous_patch_size patch_size fromlevel tolevel".split()  # noqa: SIM905
    patches, starts = levels.patches(*(case[name] for name in names))
    assert starts.dtype == torch.int32
    assert starts.tolist() == case["expected"]
    assert patches.shape == (*starts.shape[:2], 1, *case["patch_size"])


def test_the_vectors_hold_the_hard_cases():
    assert len(CASES) == 30
    assert all(any(case[trait] for case in CASES) for trait in ("ties", "float32_sensitive", "follows"))


@pytest.mark.parametrize("seed", range(36))
def test_patches_and_gradients_equal_a_naive_loop(seed):
    pick = random.Random(seed).randint
    rank = 1 + seed % 3
    shape, size = ([pick(1, most) for _ in range(rank)] for most in (7, 7 - rank))
    source = noise(pick(1, 3), pick(1, 3), *(2 * side for side in shape), dtype=torch.float64, seed=seed)
    source.requires_grad_()
    layouts = [
        lambda x: x[:, :, *(slice(side) for side in shape)].contiguous(),
        lambda x: x[:, :, *(slice(1, None, 2) for _ in shape)],
        lambda x: x[:, :, *(slice(side) for side in shape)].movedim(1, -1).contiguous().movedim(-1, 1),
        lambda x: x[:1, :, *(slice(side, None) for side in shape)].expand(2, -1, *shape),
    ]
    x = layouts[seed % 4](source)
    offsets = torch.randint(-4, 7, (len(x), pick(1, 3), rank), generator=rng(seed))
    offsets[:, 0] = 0
    fill = pick(-1, 1)
    ours, expected = va.extract_patches(x, offsets, size, fill), naive(x, offsets, size, fill)
    assert torch.equal(ours, expected)
    assert ours.is_contiguous()
    weights = noise(*ours.shape, seed=seed + 1)
    gradients = [
        torch.autograd.grad((each * weights).sum(), source, retain_graph=True) for each in (ours, expected)
    ]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        (torch.uint8, 255),
        (torch.uint16, 65535),
        (torch.int64, 2**62 + 1),
        (torch.half, -0.5),
        (torch.bool, 1),
    ],
    ids=str,
)
def test_every_dtype_is_kept_with_its_fill(dtype, fill, device):
    x, offsets = counting(1, 2, 3, 4, dtype=dtype), torch.tensor([[[-1, 2], [9, 9], [-2, -2]]])
    patches = va.extract_patches(x.to(device), offsets, (6, 7), fill)
    assert (patches.dtype, patches.device.type) == (dtype, device)
    assert patches.tolist() == naive(x, offsets, (6, 7), fill).tolist()


def test_addresses_have_64_bits(tmp_path):
    side = 2**16  # a sparse file, so that only the pages that are touched exist
    with (tmp_path / "slide").open("wb") as file:
        file.truncate(side * side)
    x = torch.from_file(str(tmp_path / "slide"), True, side * side, dtype=torch.uint8).view(1, 1, side, side)
    (tmp_path / "slide").unlink()
    x[..., -1, -1] = 9
    offsets = torch.tensor([[[side - 1, side - 1], [2**31 - 1, 2**31 - 1]]], dtype=torch.int32)
    assert va.extract_patches(x, offsets, 2).flatten().tolist() == [9, 0, 0, 0, 0, 0, 0, 0]


def test_descending_cuts_what_the_starts_say():
    xs = [counting(1, 2, side, side) for side in (4, 12, 36)]
    levels = va.FromTensors(xs, "labels")
    assert (levels.targets(), levels.inputs()) == ("labels", [])
    assert levels.data(1) is xs[1]
    first, starts = levels.patches([[[0, 3]]], [[[0, 0]]], (4, 4), (4, 4), (5, 5), 0, 1)
    assert starts.tolist() == [[[-1, 8]]]  # the cell's centre is (1.5, 10.5)
    second, deeper = levels.patches([[[2, 2]]], starts, (5, 5), (5, 5), (3, 3), 1, 2)
    assert deeper.tolist() == [[[3, 30]]]
    assert torch.equal(first, naive(xs[1], starts, (5, 5)))
    assert torch.equal(second[0, 0], xs[2][0, :, 3:6, 30:33])


def test_work_follows_the_patches_and_not_the_picture():
    def allocations(side, k):
        x = torch.empty(1, side, side + 8, 3, dtype=torch.uint8).permute(0, 3, 1, 2)[..., 4:-4]
        offsets = torch.zeros(1, k, 2, dtype=torch.int64)
        with NewTensors() as made:
            va.extract_patches(x, offsets, 8)
        return made.sizes

    assert allocations(2000, 5) == allocations(20, 5)
    assert len(allocations(20, 50)) == len(allocations(20, 5))


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_nothing_strays_from_the_device_or_waits_for_it(rank):
    x = torch.empty(2, 3, *(12,) * rank, device="meta")
    with OneDevice():
        levels = va.FromTensors(va.build_pyramid(x, 3), None)
        cells, attention = va.sample_attention(levels.data(0).mean(1), 2, check=False, seed=0)
        again, _ = va.sample_attention(levels.data(0).mean(1), 2, True, check=False, seed=0)
        patches, starts = levels.patches(cells, torch.zeros(2, 2, rank), 3, 3, 4, 0, 2)
        tiles, offsets = va.grid_patches(x, 5, 2)
        stitched = [va.stitch_patches(tiles, offsets, 12, blend) for blend in ("center", "mean", "gaussian")]
        crops = [va.random_crop(x, (1,) * x.ndim), va.stateless_random_crop(x, (1,) * x.ndim, (1, 2))]
    assert all(each.is_meta for each in (attention, again, patches, starts, offsets, *stitched, *crops))


def test_too_many_patches_are_refused_before_anything_is_allocated():
    x, offsets = torch.zeros(1, 3, 8, 8), torch.zeros(1, 64, 2, dtype=torch.int64)
    calls = [
        lambda: va.extract_patches(x, offsets, 50_000),
        lambda: va.FromTensors([x], None).patches(offsets, offsets, 1, 8, 50_000, 0, 0),
        lambda: va.grid_patches(x[..., :1, :1].expand(1, 3, 9000, 9000), 512, 511),
        lambda: va.grid_offsets((10**6, 10**6), 1),
        lambda: va.stitch_patches(x[None], offsets[:, :1], 10**6),
        lambda: va.sample_attention(x[0], 10**10, replace=True),
    ]
    for call in calls:
        with NewTensors() as made, pytest.raises(va.InputError, match=r"too large.*VIZAUG_MAX_ARRAY_GIB"):
            call()
        assert sum(made.sizes) < 2**16


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": torch.zeros(4, 4)}, r"must be \(B, C, \*spatial\)"),
        ({"offsets": [[[0, 0]]]}, r"must be \(B, K, n\) = \(2, K, 2\)"),
        ({"offsets": [[[0]], [[0]]]}, r"must be \(B, K, n\)"),
        ({"offsets": [[[0, 0]], [[0]]]}, "regular array"),
        ({"offsets": torch.zeros(2, 1, 2)}, "must hold integers"),
        ({"size": (2, 0)}, "at least 1"),
        ({"size": (2, 2, 2)}, "one entry for each of 2 axes"),
        ({"size": 2.5}, "whole numbers"),
        ({"fill": -1}, "uint8 can hold"),
    ],
)
def test_bad_arguments_are_explained(changes, message):
    good = {"x": torch.zeros(2, 1, 4, 4, dtype=torch.uint8), "offsets": [[[0, 0]], [[1, 1]]], "size": 2}
    with pytest.raises(va.InputError, match=message):
        va.extract_patches(**good | changes)


def test_bad_levels_are_explained():
    x, zeros = torch.zeros(1, 1, 4, 4), torch.zeros(1, 2, 2)
    levels = va.FromTensors([x, x], None)
    for call, message in [
        (lambda: va.FromTensors(x, None), "a list"),
        (lambda: va.FromTensors([x, x.expand(2, -1, -1, -1)], None), "same batch size"),
        (lambda: levels.patches(zeros, zeros, 2, 4, 2, 0, 2), "no level 2"),
        (lambda: levels.patches(zeros, zeros[:, :1], 2, 4, 2, 0, 1), "Each sample needs an offset"),
        (lambda: levels.patches(zeros, zeros, 0, 4, 2, 0, 1), "`sample_space`"),
        (lambda: levels.patches(zeros, zeros, 2, (4, -1), 2, 0, 1), "`previous_patch_size`"),
    ]:
        with pytest.raises(va.InputError, match=message):
            call()
