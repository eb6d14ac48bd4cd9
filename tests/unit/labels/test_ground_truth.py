"""DeepDIVA's functions, against recorded vectors, a loop over pixels and torchvision."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import OneDevice, needs_cuda, noise
from torch.testing import assert_close

import vizaug as va

VECTORS = Path(__file__).parents[2] / "data" / "vectors"
CASES = json.loads((VECTORS / "one_hot.json").read_text())
with np.load(VECTORS / "one_hot.npz") as archive:
    ARRAYS = dict(archive)
CODES = [8, 1, 10, 4, 2]
FORMS = {
    "array": lambda rgb: rgb,
    "float array": lambda rgb: rgb.astype(float),
    "uint16 array": lambda rgb: rgb.astype(">u2"),
    "Pillow": Image.fromarray,
    "RGBA": lambda rgb: Image.fromarray(rgb).convert("RGBA"),
    "float tensor": va.to_tensor,
    "half tensor": lambda rgb: va.to_tensor(rgb).half(),
    "perturbed tensor": lambda rgb: va.to_tensor(rgb) - 0.001,
    "uint8 tensor": lambda rgb: torch.from_numpy(rgb).permute(2, 0, 1),
    "int64 tensor": lambda rgb: torch.from_numpy(rgb).permute(2, 0, 1).long(),
}


def page(seed=0):
    random = np.random.default_rng(seed)
    size = random.integers(4, 9, 2)
    bands = [random.choice(values, size) for values in ([0, 0, 1, 128], range(256), [0, *CODES])]
    return np.dstack(bands).astype(np.uint8)


def pixels(*colours):
    return np.array([colours], np.uint8)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["output"])
def test_the_vectors(case, device):
    flag = [case["use_boundary_pixel"]] if case["function"] == "gt_to_one_hot_hisdb" else []
    for form in FORMS.values():
        matrix = form(ARRAYS[case["input"]])
        matrix = matrix.to(device) if isinstance(matrix, torch.Tensor) else matrix
        planes = getattr(va, case["function"])(matrix, case["class_encodings"], *flag)
        assert torch.equal(planes.cpu(), torch.from_numpy(ARRAYS[case["output"]]))
        assert planes.dtype == torch.int64
        assert_close(va.argmax_onehot(planes).cpu(), torch.from_numpy(ARRAYS[case["argmax"]]).long())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("boundary", [True, False])
def test_agrees_with_a_loop_and_leaves_the_input_alone(seed, boundary):
    rgb = page(seed)
    expected = [[CODES.index(1 if boundary and red else blue or 1) for red, _, blue in row] for row in rgb]
    for form in FORMS.values():
        matrix = form(rgb.copy())
        planes = va.gt_to_one_hot_hisdb(matrix, CODES, boundary)
        assert np.array_equal(planes, np.eye(len(CODES))[expected].transpose(2, 0, 1))
        assert np.array_equal(matrix, form(rgb))


def test_a_palette_picture_is_read_by_its_colours():
    picture = Image.fromarray(np.array([[0, 1]], np.uint8))
    picture.putpalette([0, 0, 8, 0, 0, 1])
    assert va.gt_to_one_hot(picture, [1, 8]).tolist() == [[[0, 1]], [[1, 0]]]


def test_a_batch_equals_its_singles():
    pages = np.stack([page(), page()[::-1]])
    singles = torch.stack([va.gt_to_one_hot_hisdb(each, CODES) for each in pages])
    assert_close(va.gt_to_one_hot_hisdb(pages, CODES), singles)
    assert_close(va.gt_to_one_hot_hisdb(torch.from_numpy(pages).movedim(-1, 1), CODES), singles)
    assert_close(va.argmax_onehot(singles), singles.argmax(1))


def test_code_zero_can_be_a_class():
    rgb = pixels((0, 0, 0), (0, 0, 1))
    assert va.gt_to_one_hot(rgb, [0, 1]).tolist() == [[[0, 0]], [[1, 1]]]
    planes = va.gt_to_one_hot(rgb, [0, 1], zero_is_background=False, dtype=torch.bool)
    assert_close(planes, torch.eye(2, dtype=torch.bool)[:, None])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, torch.float32], ids=str)
def test_the_work_stays_on_the_device(dtype):
    with OneDevice():
        planes = va.gt_to_one_hot_hisdb(torch.empty(2, 3, 4, 6, dtype=dtype, device="meta"), CODES)
        positions = va.argmax_onehot(planes)
    assert (planes.shape, positions.shape, positions.device.type) == ((2, 5, 4, 6), (2, 4, 6), "meta")


@pytest.mark.parametrize(
    ("matrix", "codes", "message"),
    [
        (pixels((0, 0, 6), (0, 0, 12), (0, 0, 1)), [1, 2], "lacks: 6, 12. List"),
        (pixels((0, 0, 0)), [2], "lacks: 1. Code 0 counts as code 1"),
        (pixels((128, 0, 2)), [2], "lacks: 1.*boundary pixel counts as code 1"),
        (page(), [1, 2, 1], "listed twice"),
        (page(), [], "at least one class"),
        (page()[..., 2], CODES, "plain ids"),
        (torch.zeros(5, 6, 3), CODES, r"tensor is \(5, 6, 3\)"),
        (np.zeros((3, 5, 6)), CODES, r"array is \(3, 5, 6\)"),
        (page() / 255, CODES, "Multiply it by 255"),
        (va.to_tensor(page()) * 255, CODES, "divide this one by 255"),
        (torch.full((3, 1, 1), torch.nan), CODES, "lacks: nan"),
        ("page.png", CODES, "not str"),
    ],
)
def test_errors(matrix, codes, message):
    with pytest.raises(va.InputError, match=message):
        va.gt_to_one_hot_hisdb(matrix, codes)


def test_planes_past_the_memory_limit_are_refused():
    with pytest.raises(va.InputError, match="too large"):
        va.gt_to_one_hot(torch.empty(3, 4096, 4096, device="meta"), range(256))


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.uint16, torch.half, torch.float], ids=str)
def test_argmax_takes_the_lowest_of_equals(dtype):
    scores = (noise(2, 6, 9, 40) > 0.7).to(dtype)
    assert np.array_equal(va.argmax_onehot(scores), scores.numpy().argmax(1))
    assert np.array_equal(va.argmax_onehot(scores[0].numpy()), scores[0].numpy().argmax(0))


@pytest.mark.parametrize("shape", [(4, 4), (0, 4, 4)])
def test_argmax_needs_planes(shape):
    with pytest.raises(va.InputError, match="at least one plane"):
        va.argmax_onehot(torch.zeros(shape))


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGB", "YCbCr", "HSV", "RGBA", "CMYK", "I", "F"])
def test_to_tensor_agrees_with_torchvision(mode):
    torchvision = pytest.importorskip("torchvision.transforms.functional")
    picture = Image.fromarray(noise(5, 7, 3, dtype=torch.uint8).numpy()).convert(mode)
    assert_close(va.to_tensor(picture), torchvision.to_tensor(picture), rtol=0, atol=0)


@pytest.mark.parametrize("order", ["<u2", ">u2"])
def test_to_tensor_keeps_16_bits(order):
    picture = Image.fromarray(np.array([[0, 40000, 65535]], order))
    assert_close(va.to_tensor(picture), torch.tensor([[[0, 40000, 65535]]], dtype=torch.int32))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "float32", "float64"])
def test_to_tensor_scales_only_bytes_and_copies(dtype):
    array = np.arange(24, dtype=dtype).reshape(2, 4, 3)
    for view in (array, array[::-1, :, ::-1], array[..., 0], array[..., :1].copy()):
        expected = np.atleast_3d(view).transpose(2, 0, 1).copy()
        tensor = va.to_tensor(view)
        assert_close(tensor.numpy(), expected / np.float32(255) if dtype == "uint8" else expected)
        assert not np.shares_memory(tensor.numpy(), view)


@pytest.mark.parametrize(
    ("pic", "message"),
    [(torch.zeros(2, 2), "not Tensor"), (np.zeros(4), "one picture"), (np.array([["a"]]), "real numbers")],
)
def test_to_tensor_refuses(pic, message):
    with pytest.raises(va.InputError, match=message):
        va.to_tensor(pic)
