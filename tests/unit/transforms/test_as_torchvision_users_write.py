"""Calls that torchvision takes mean the same here, or say what to write instead."""

import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

import vizaug as va
from vizaug.pipeline.registry import registered_transforms


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (lambda: va.Resize([32], Image.BICUBIC, None, None), va.Resize(32, "bicubic", antialias=False)),
        (lambda: va.RandomRotation(5, 0, fill=None), va.RandomRotation(5, "nearest")),
        (lambda: va.RandomResizedCrop([32]), va.RandomResizedCrop((32, 32))),
        (lambda: va.CenterCrop([32]), va.CenterCrop((32, 32))),
        (lambda: va.GaussianBlur(5, [1.0]), va.GaussianBlur(5, (1, 1))),
        (lambda: va.RandomIoUCrop(0.3, 1.0, 0.5, 2.0, None, 40), va.RandomIoUCrop()),
        (lambda: va.RandomErasing(1, (0.1, 0.2), (1, 2), 0, True), va.RandomErasing(1, (0.1, 0.2), (1, 2))),
        (lambda: va.Normalize([0.5], [0.2], inplace=True).replace(p=1), va.Normalize(0.5, 0.2)),
    ],
)
def test_other_spellings_make_the_same_step(written, meant):
    assert written() == meant


def test_inplace_leaves_the_input_alone():
    image = torch.ones(3, 20, 20)
    assert va.RandomErasing(1, inplace=True)(image, seed=0).min() == 0
    assert image.min() == 1


def test_a_bad_inplace_is_named():
    with pytest.raises(va.InputError, match="`inplace`"):
        va.Normalize(0.5, 0.2, "bilinear")


def test_a_fill_for_each_type_points_to_mask_fill():
    with pytest.raises(va.InputError, match="mask_fill"):
        va.RandomRotation(5, fill={tv_tensors.Image: 0, tv_tensors.Mask: 255})


def test_a_stack_with_class_labels_is_pointed_to_batch():
    with pytest.raises(va.InputError, match=r"\.batch\(\), as \(images, labels\)"):
        va.MixUp(num_classes=4)(torch.rand(4, 3, 8, 8), torch.arange(4))


def test_the_ends_of_transposes_sliders_suit_a_picture():
    first, second = (each.control.slider for each in registered_transforms()["Transpose"].arguments)
    sample = va.Sample(torch.rand(3, 4, 5), torch.zeros(4, 5))
    sizes = {va.Transpose(one, other)(sample).size for one in first for other in second}
    assert sizes == {(4, 5), (5, 4)}
