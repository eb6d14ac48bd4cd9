"""Boxes and keypoints get one result alone or in a batch, in NumPy or in torch."""

import math

import pytest
import torch
from support import rng
from torch.autograd import forward_ad
from torch.testing import assert_close

import vizaug as va

MIXED = [
    va.RandomZoomOut(side_range=(1, 1.5)),
    va.RandomResizedCrop(24),
    va.RandomRotation(60, border="reflect", p=0.5),
    va.ElasticTransform(60, 4, p=0.5),
    va.RandomHorizontalFlip(),
    va.RandomAffine(20, (0.3, 0.3), p=0.5),
    va.RandomCrop(16),
]


def samples(size, requires_grad=False):
    generator, extent, made = rng(0), torch.tensor(size[::-1]), []
    for row in range(16):
        ends = torch.rand(1 + row % 4, 2, len(size), generator=generator).sort(1).values * extent
        keypoints = torch.cat([ends, torch.ones(len(ends), 2, 1)], 2).requires_grad_(requires_grad)
        boxes = ends.flatten(1).requires_grad_(requires_grad)
        made.append(va.Sample(torch.zeros(1, *size), boxes=boxes, keypoints=keypoints))
    return made


@pytest.mark.parametrize("size", [(30, 40), (5, 30, 40)], ids=str)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_batch_of_unlike_chains_equals_single_calls(size, requires_grad):
    pipe = va.Compose(MIXED + [va.RandomPerspective()] * (len(size) == 2))
    batch = pipe.batch(samples(size, requires_grad), seed=1)
    for index, (sample, result) in enumerate(zip(samples(size), batch, strict=True)):
        alone = pipe(sample, seed=1, index=index)
        for name in ("boxes", "keypoints"):
            assert_close(getattr(result, name), getattr(alone, name))
            assert getattr(result, name).requires_grad == requires_grad
            assert getattr(result, name).is_contiguous()


def test_a_box_is_cut_by_a_crop_before_it_is_rotated():
    sample = va.Sample(torch.zeros(1, 40, 40), boxes=[[0, 0, 20, 20], [0, 0, 5, 5]])
    pipe = va.Compose([va.CenterCrop(20), va.Pad((60, 60)), va.RandomRotation((45, 45))])
    kept, gone = pipe(sample).boxes
    diagonal = 10 * math.sqrt(2)  # of the 10 px square that ends at the centre, and now points left
    assert_close(kept, torch.tensor([30 - diagonal, 30 - diagonal / 2, 30, 30 + diagonal / 2]))
    assert_close(gone[:2], gone[2:])


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_forward_derivatives_reach_the_boxes():
    with forward_ad.dual_level():
        boxes = forward_ad.make_dual(torch.tensor([[1.0, 1, 3, 3]]), torch.ones(1, 4))
        result = va.Resize((8, 12))(va.Sample(torch.zeros(1, 4, 4), boxes=boxes)).boxes
        assert forward_ad.unpack_dual(result).tangent.tolist() == [[3, 2, 3, 2]]


@pytest.mark.filterwarnings("error")
def test_a_keypoint_that_is_not_finite_is_hidden_without_a_warning():
    keypoints = [[[math.inf, -math.inf, 1], [math.nan, 1, 1], [4, 4, 1]]]
    result = va.RandomRotation(30)(va.Sample(torch.zeros(1, 8, 8), keypoints=keypoints), seed=0)
    assert result.keypoints[0, :, 2].tolist() == [0, 0, 1]
