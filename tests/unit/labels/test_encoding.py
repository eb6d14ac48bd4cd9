"""One-hot encoding, as a function and as a step."""

import pytest
import torch
import torch.nn.functional as F
from support import rng
from torch.testing import assert_close

import vizaug as va

IMAGE = torch.ones(1, 2, 2)
MASK = torch.tensor([[0, 1], [2, 255]], dtype=torch.uint8)
PLANES = torch.eye(4)[:3].view(3, 2, 2)


@pytest.mark.parametrize("shape", [(), (7,), (5, 6), (3, 4, 5), (0, 4)], ids=str)
@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.int8, torch.uint16, torch.int32, torch.int64, torch.float16], ids=str
)
def test_agrees_with_torch(shape, dtype):
    ids = torch.randint(5, shape, generator=rng(0))
    expected = F.one_hot(ids, 5).movedim(-1, 0)
    assert_close(va.one_hot(ids.to(dtype), 5), expected.float())
    assert_close(va.one_hot(ids.to(dtype).numpy(), 5, dtype=torch.int64), expected)


def test_a_bool_mask_has_two_classes():
    assert va.one_hot(torch.tensor([True, False]), 2).tolist() == [[0, 1], [1, 0]]


def test_planes_follow_the_order_of_the_list():
    assert_close(va.one_hot(MASK, [255, 2, 0, 1]), torch.eye(4)[[3, 2, 0, 1]].view(4, 2, 2))


def test_ignored_pixels_are_zero_in_every_plane():
    assert_close(va.one_hot(MASK, 3, ignore=255), PLANES)
    assert not va.one_hot(MASK, 256, ignore=255)[:, 1, 1].any()


def test_an_id_that_the_dtype_cannot_hold_matches_nothing():
    assert va.one_hot(torch.tensor([0, 255], dtype=torch.uint8), [0, 255, 256, -1]).sum(1).tolist() == [
        1,
        1,
        0,
        0,
    ]
    with pytest.raises(va.InputError, match="holds 255"):
        va.one_hot(MASK, 3, ignore=-1)


def test_an_id_that_a_float_mask_would_round_matches_nothing():
    planes = va.one_hot(torch.tensor([2048.0], dtype=torch.float16), [2048, 2049])
    assert planes.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("mask", "classes", "message"),
    [
        (MASK, 2, "holds 2, 255, which none of the 2 classes has"),
        (torch.tensor([0.5]), 2, "holds 0.5"),
        (torch.tensor([float("nan")]), 2, "holds nan"),
        (torch.arange(20), 2, "and 10 more"),
        (MASK, [0, 1, 1], "Class 1 is listed twice"),
        (MASK, 0, "at least one class"),
        (MASK, ["cat"], "list of ids"),
        ([[0, 1]], 2, "must be a torch tensor or a NumPy array"),
    ],
)
def test_errors(mask, classes, message):
    with pytest.raises(va.InputError, match=message):
        va.one_hot(mask, classes)


def test_a_number_of_classes_may_be_a_tensor():
    mask = torch.tensor([0, 2, 1])
    assert_close(va.one_hot(mask, mask.max() + 1), F.one_hot(mask).T.float())


def test_the_step_takes_classes_and_ignore_from_the_sample():
    output = va.OneHot()(va.Sample(IMAGE, MASK, classes={2: "c", 0: "a", 255: "void", 1: "b"}, ignore=255))
    assert_close(output.mask, PLANES[[2, 0, 1]])
    assert output.planes == (2, 0, 1)


@pytest.mark.parametrize("mask", [MASK, MASK[None]], ids=["(H, W)", "(1, H, W)"])
def test_the_step_on_bare_tensors(mask):
    assert_close(va.OneHot(3, 255)(IMAGE, mask), (IMAGE, PLANES))


@pytest.mark.parametrize(("mask_fill", "padded"), [(255, [0, 0, 0]), (1, [0, 1, 0]), (None, [1, 0, 0])])
def test_padding_is_encoded_alike_before_and_after(mask_fill, padded):
    steps = [va.Pad((4, 4)), va.OneHot(3)]
    mask = MASK % 3
    before, after = (va.Compose(order, mask_fill)(IMAGE, mask)[1] for order in (steps, steps[::-1]))
    assert_close(before, after)
    assert before[:, 0, 0].tolist() == padded


@pytest.mark.parametrize(
    ("step", "mask", "message"),
    [
        (va.OneHot(3), None, "no mask"),
        (va.OneHot(), MASK, "classes are not known"),
        (va.OneHot(3), PLANES, "planes already"),
        (va.OneHot(3), MASK, "holds 255"),
    ],
)
def test_errors_of_the_step(step, mask, message):
    with pytest.raises(va.StepError, match=f"OneHot-1: .*{message}"):
        step(IMAGE, mask)


@pytest.mark.parametrize("lowest", [-1, 0, 256])
@pytest.mark.parametrize("count", [256, 257, 1000])
def test_ids_that_differ_by_256_stay_apart(lowest, count):
    ids = range(lowest, lowest + count)
    assert torch.equal(va.one_hot(torch.tensor(ids), ids), torch.eye(count))
