"""The rules for masks and objects."""

import pytest
import torch
from support import counting, make_sample
from torch.testing import assert_close

import vizaug as va

IMAGE = torch.ones(1, 2, 2)
MASK = torch.tensor([[0, 1], [1, 1]], dtype=torch.uint8)
CLASSES = {0: "background", 1: "cat"}


@pytest.mark.parametrize(
    ("mask_fill", "ignore", "padding", "new_ignore"),
    [
        (None, None, 0, None),
        (None, 9, 9, 9),
        (255, None, 255, 255),
        (255, 9, 255, 255),
        (1, 9, 1, 9),
        (0, 9, 0, 9),
    ],
)
@pytest.mark.parametrize("step", [va.Pad(4), va.RandomRotation((45, 45), expand=True)], ids=repr)
def test_padding_takes_mask_fill_else_the_ignore_id_else_zero(step, mask_fill, ignore, padding, new_ignore):
    output = va.Compose([step], mask_fill)(va.Sample(IMAGE, MASK, classes=CLASSES, ignore=ignore))
    assert (int(output.mask[0, 0]), output.ignore) == (padding, new_ignore)


def test_a_new_ignore_id_takes_over_the_pixels_of_the_old():
    sample = va.Sample(IMAGE, MASK * 9, classes=CLASSES, ignore=9)
    output = va.Compose([va.Pad((2, 3))], mask_fill=255)(sample)
    assert output.mask.tolist() == [[255, 0, 255], [255, 255, 255]]
    assert sample.mask.tolist() == [[0, 9], [9, 9]]


def test_an_inner_list_s_fill_is_the_ignore_id_for_the_steps_after_it():
    inner, sample = va.Compose([va.Pad(3)], mask_fill=255), va.Sample(IMAGE, MASK, classes=CLASSES)
    assert_close(va.Compose([inner, va.Pad(5)])(sample).mask, va.Pad(5)(inner(sample)).mask)


@pytest.mark.parametrize(
    ("dtype", "fill"), [(torch.uint8, -1), (torch.uint8, 256), (torch.bool, 255), (torch.half, 2049)]
)
def test_a_fill_that_the_mask_cannot_hold_is_an_error(dtype, fill):
    with pytest.raises(va.InputError, match=f"cannot hold the fill {fill}"):
        va.Compose([va.Pad(4)], mask_fill=fill)(IMAGE, MASK.to(dtype))


def test_a_fill_that_the_mask_cannot_hold_is_an_error_even_without_padding():
    with pytest.raises(va.StepError, match="Compose: A uint8 mask cannot hold the fill -100"):
        va.Compose([va.RandomFlip()], mask_fill=-100)(IMAGE, MASK)


def test_a_step_may_widen_the_mask_for_the_fill():
    pipe = va.Compose([va.RandomFlip(p=0), va.TypeCast(mask_dtype="long"), va.Pad((2, 3))], mask_fill=-100)
    run = pipe.run(va.Sample(IMAGE, MASK * 9, ignore=9), keep_steps=True)
    assert [step.output.ignore for step in run.steps] == [9, -100, -100]
    assert run.output.mask.tolist() == [[-100, 0, -100], [-100, -100, -100]]


def test_a_mask_is_read_at_half_pixel_centres_and_never_rescaled():
    mask = counting(1, 9) + 2**60
    pipe = va.Compose([va.Resize((1, 3), "bicubic"), va.Normalize(0.5, 0.5), va.StdNormalize()])
    assert_close(pipe(torch.ones(1, 1, 9), mask)[1], mask[:, 1::3])


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint16, torch.int64, torch.float16], ids=str)
def test_every_plane_of_a_mask_moves_alike(dtype, strategy):
    sample = make_sample()
    pipe = va.Compose([va.RandomResizedCrop(33), va.RandomRotation(30)])
    planes = torch.stack([sample.mask == 7, sample.mask == 50]).to(dtype)
    _, ids = pipe(sample.image, sample.mask, seed=1)
    assert_close(pipe(sample.image, planes, seed=1)[1], torch.stack([ids == 7, ids == 50]).to(dtype))


def test_objects_are_clipped_and_hidden_but_keep_their_rows():
    sample = va.Sample(
        torch.ones(1, 20, 20),
        boxes=[[2, 3, 14, 8], [12, 12, 18, 18]],
        box_labels=[5, 6],
        keypoints=[[[4, 4, 2], [5, 5, 0]], [[15, 15, 2], [9, 11, 1]]],
        instances=[[[(2, 3), (14, 3), (14, 8), (2, 8)]], [[(12, 12), (18, 12), (18, 18)]]],
    )
    output = va.Compose([va.SpecialCrop(10, 1), va.RandomFlip(p=1), va.Pad(30)])(sample)
    assert output.boxes[0].tolist() == [10, 13, 18, 18]
    assert output.boxes[1, :2].tolist() == output.boxes[1, 2:].tolist()
    assert output.box_labels.tolist() == [5, 6]
    assert output.keypoints[0, 0].tolist() == [16, 14, 2]
    assert output.keypoints[..., 2].tolist() == [[2, 0], [0, 0]]  # the padding brings none back
    assert sorted(output.instances[0][0].tolist()) == [[10, 13], [10, 18], [18, 13], [18, 18]]
    assert output.instances[1] == ()


def test_an_object_s_own_mask_keeps_to_the_class_mask_s_pixels():
    pipe = va.Compose([va.RandomResizedCrop(50, (0.6, 1)), va.GaussianNoise(), va.RandomRotation(30)])
    for seed in range(5):
        output = pipe(make_sample(seed=seed), seed=seed)
        assert torch.equal(output.instances[0], output.mask == 7)


def test_a_step_that_objects_cannot_follow_says_so():
    with pytest.raises(va.StepError, match="cannot follow this step"):
        va.Slice2D()(make_sample((3, 4, 5)))


def test_objects_own_masks_keep_their_dtypes():
    masks = [(MASK.int() * 60000).to(torch.uint16), MASK.bool(), MASK * 0.5]
    output = va.RandomFlip(p=1)(va.Sample(IMAGE, instances=masks))
    assert_close(output.instances, [each.double().flip(1).to(each.dtype) for each in masks])


def test_planes_that_a_function_turns_back_into_ids_are_padded_as_ids():
    pipe = va.Compose([va.OneHot(2), lambda x, y: (x, y.argmax(0)), va.Pad((2, 3))], mask_fill=255)
    output = pipe(va.Sample(IMAGE, MASK))
    assert (output.mask.tolist(), output.planes) == ([[255, 0, 1], [255, 1, 1]], None)
