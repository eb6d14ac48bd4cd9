"""What a Sample accepts, fills in and refuses."""

import pickle

import numpy as np
import pytest
import torch
from support import assert_same, make_sample, tensors_of
from torchvision import tv_tensors

import vizaug as va

IMAGE = torch.zeros(3, 4, 5)


def test_arrays_become_tensors_without_a_copy_and_a_flat_image_gains_its_channel():
    image, mask = np.zeros((4, 5), np.uint16), np.zeros((4, 5), np.int32)
    sample = va.Sample(image, mask)
    image += 1
    mask += 2
    assert (sample.image.tolist(), sample.mask.tolist()) == ([image.tolist()], mask.tolist())
    assert sample.size == (4, 5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "array",
    [
        np.arange(6, dtype=">u2").reshape(2, 3),
        np.arange(6.0).reshape(2, 3)[::-1],
        np.broadcast_to(np.arange(3), (2, 3)),
        np.ones((2, 3), [("value", "<i2"), ("flag", "u1")])["value"],
    ],
    ids=["big-endian", "reversed", "read-only", "a field of records"],
)
def test_arrays_that_torch_cannot_share_are_copied(array):
    assert va.Sample(array).image[0].tolist() == array.tolist()


def test_tensor_subclasses_become_plain():
    boxes = tv_tensors.BoundingBoxes([[0, 0, 2, 2]], format="XYXY", canvas_size=(4, 5))
    sample = va.Sample(tv_tensors.Image(IMAGE), tv_tensors.Mask(IMAGE[0]), boxes=boxes)
    assert {type(each) for each in tensors_of(sample)} == {torch.Tensor}


@pytest.mark.parametrize(
    ("dtype", "levels"),
    [
        (torch.uint8, (0, 255)),
        (torch.uint16, (0, 65535)),
        (torch.int16, (-32768, 32767)),
        (torch.half, (0, 1)),
    ],
)
def test_the_default_value_range(dtype, levels):
    assert va.Sample(IMAGE.to(dtype)).value_range == levels


def test_replace_keeps_the_value_range_only_with_the_dtype():
    sample = va.Sample(IMAGE, value_range=(-1, 1))
    assert sample.replace(image=IMAGE + 1).value_range == (-1, 1)
    assert sample.replace(image=IMAGE.byte()).value_range == (0, 255)


def test_objects_may_be_lists_and_may_be_none_at_all():
    sample = va.Sample(IMAGE, boxes=[[0, 1, 2, 3]], box_labels=[4], instances=[[[(0, 0), (1, 0), (1, 1)]]])
    assert (sample.boxes.dtype, sample.box_labels.dtype, sample.object_count) == (
        torch.float32,
        torch.int64,
        1,
    )
    empty = va.RandomRotation(20)(va.Sample(IMAGE, boxes=[], box_labels=[], keypoints=[], instances=[]))
    assert (empty.boxes.shape, empty.keypoints.shape, empty.instances) == ((0, 4), (0, 0, 3), ())


def test_pickles_and_moves_whole():
    sample = make_sample((3, 4, 5))
    assert_same(pickle.loads(pickle.dumps(sample)), sample)
    moved = sample.to("meta")
    assert [each is moved.affine for each in tensors_of(moved) if not each.is_meta] == [True]


def test_repr_is_short():
    assert (
        repr(make_sample())
        == "Sample('sample-0.png', image=float32[3, 60, 76], mask=uint8[60, 76], objects=3)"
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"image": torch.zeros(5)}, r"must be \(H, W\)"),
        ({"image": torch.zeros(2, 3, 4, 5, 6)}, r"goes to \.batch"),
        ({"image": torch.zeros(3, 0, 5)}, "not empty"),
        ({"image": "cat.png"}, "read_image"),
        ({"image": IMAGE.cfloat()}, "real numbers"),
        ({"image": np.array([["a"]])}, "real numbers"),
        ({"image": IMAGE.permute(1, 2, 0), "mask": IMAGE[0]}, "channels first"),
        ({"mask": torch.zeros(5, 4)}, "same spatial size"),
        ({"mask": IMAGE[0].to("meta")}, "Move one of them"),
        ({"boxes": [0, 0, 1, 1]}, r"`boxes` must be \(N, 4\)"),
        ({"boxes": [[0, 0, 1, 1], [0]]}, "regular array"),
        ({"keypoints": torch.zeros(1, 2, 2)}, r"`keypoints` must be \(N, K, 3\)"),
        ({"boxes": torch.zeros(2, 4), "box_labels": [1]}, "boxes has 2, box_labels has 1"),
        ({"instances": [torch.zeros(3, 2)]}, "polygons go in a list"),
        ({"classes": ["cat"]}, "must map class ids to names"),
        ({"value_range": (1, 1)}, "two different numbers"),
        ({"value_range": ("a", "b")}, "`value_range`"),
        ({"value_range": (torch.zeros(2), 1)}, "each of 3 channels"),
        ({"ignore": "void"}, "`ignore` must be an integer"),
        ({"affine": torch.eye(3)}, r"`affine` must be \(4, 4\)"),
        ({"planes": (0, 1), "mask": IMAGE}, "one class id for each plane"),
    ],
)
def test_bad_fields_are_refused_under_the_sample_s_name(fields, message):
    with pytest.raises(va.InputError, match=f"^a.png: .*{message}"):
        va.Sample(**{"image": IMAGE, **fields}, name="a.png")
