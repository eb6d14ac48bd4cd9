"""The grid of patches, and stitching."""

import math
import random

import pytest
import torch
from support import needs_cuda, noise

import vizaug as va


def test_the_last_patch_ends_at_the_edge():
    assert va.grid_offsets((11,), 4, 1).flatten().tolist() == [0, 3, 6, 7]
    assert va.grid_offsets((10,), 4, 1).flatten().tolist() == [0, 3, 6]
    assert va.grid_offsets((6, 2, 5), (3, 4, 4)).tolist() == [[0, 0, 0], [0, 0, 1], [3, 0, 0], [3, 0, 1]]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("seed", range(24))
def test_stitching_undoes_the_grid(seed, device):
    pick = random.Random(seed).randint
    shape, size = ([pick(1, most) for _ in range(1 + seed % 3)] for most in (14, 6))
    overlap = [pick(0, side - 1) for side in size]
    dtype = [torch.uint8, torch.uint16, torch.float32, torch.float64][seed % 4]
    x = noise(2, pick(1, 3), *shape, dtype=dtype, seed=seed).to(device)
    patches, offsets = va.grid_patches(x, size, overlap)
    assert va.stitch_patches(patches, offsets, shape).tolist() == x.tolist()
    for blend in ("mean", "gaussian") * x.is_floating_point():
        torch.testing.assert_close(va.stitch_patches(patches, offsets, shape, blend), x)


def test_each_blend_where_patches_disagree():
    patches = torch.tensor([10.0, 20.0]).view(1, 2, 1, 1).expand(-1, -1, -1, 4)

    def stitched(blend):
        return va.stitch_patches(patches, [[[-1], [1]]], 6, blend, fill=-1).flatten().tolist()

    assert stitched("center") == [10, 10, 20, 20, 20, -1]
    assert stitched("mean") == [10, 15, 15, 20, 20, -1]
    far = math.exp(-4.5) / (math.exp(-4.5) + math.exp(-0.5))  # three σ against one
    assert stitched("gaussian") == pytest.approx([10, 10 + 10 * far, 20 - 10 * far, 20, 20, -1])


@pytest.mark.parametrize("blend", ["center", "mean", "gaussian"])
def test_stitching_has_true_gradients(blend):
    patches = noise(1, 2, 2, 3, 3, dtype=torch.float64).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda each: va.stitch_patches(each, [[[-1, 0], [1, 1]]], 5, blend), patches
    )


def test_bad_arguments_are_explained():
    patches, offsets = va.grid_patches(torch.zeros(1, 1, 8, 8, dtype=torch.uint8), 4)
    for call, message in [
        (lambda: va.grid_offsets((8, 8), 4, (0, 4)), "overlap smaller than the patch"),
        (lambda: va.grid_offsets(8, 4), "spatial sides"),
        (lambda: va.stitch_patches(patches, offsets, 8, "mean"), "would invent values"),
        (lambda: va.stitch_patches(patches, offsets, 8, "max"), "`blend` must be"),
        (lambda: va.stitch_patches(patches, offsets[:, :3], 8), "4 patches and 3 offsets"),
    ]:
        with pytest.raises(va.InputError, match=message):
            call()
