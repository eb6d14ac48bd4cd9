import io

import numpy as np
import pytest
import torch
from picture_files import gradient, noise
from PIL import Image

from vizaug.core.errors import InputError
from vizaug.io.images import read_image
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_jpeg, encode_npy, encode_png


def decoded(data):
    """By Pillow, or by vizaug's reader, which is tested on its own, where Pillow would drop bits."""
    depth, colour_type = data[24:26]
    if depth == 16 and colour_type:
        return read_image(MemoryFile("deep.png", data)).numpy()
    return np.atleast_3d(np.array(Image.open(io.BytesIO(data)))).transpose(2, 0, 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    "shape", [(5, 7), (1, 5, 7), (2, 5, 7), (3, 5, 7), (4, 5, 7), (3, 1, 1), (5, 3), (3, 4, 1)]
)
def test_png_is_lossless(shape, dtype):
    array = noise(shape, dtype)
    result = decoded(encode_png(torch.from_numpy(array)))
    np.testing.assert_array_equal(result, array.reshape(-1, *shape[-2:]), strict=True)


@pytest.mark.parametrize("ids", [[0, 255], [0, 40000], [False, True]])
def test_png_keeps_ids(ids):
    assert decoded(encode_png(torch.tensor([ids]))).tolist() == [[ids]]


@pytest.mark.parametrize(
    ("encode", "image", "cause"),
    [
        (encode_png, torch.zeros(3, 4, 4), "float32"),
        (encode_png, torch.tensor([[-1, 0]]), "-1 to 0"),
        (encode_png, torch.tensor([[70000]]), "70000"),
        (encode_png, torch.zeros(5, 4, 4, dtype=torch.uint8), "5 × 4 × 4"),
        (encode_jpeg, torch.zeros(4, 4, 4, dtype=torch.uint8), "1 or 3"),
        (encode_jpeg, torch.zeros(3, 4, 4, dtype=torch.uint16), "uint16"),
        (encode_jpeg, torch.zeros(1, 70000, dtype=torch.uint8), "65500"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(encode, image, cause):
    with pytest.raises(InputError, match=cause):
        encode(image)


def test_jpeg():
    image = torch.from_numpy(gradient()).permute(2, 0, 1)
    np.testing.assert_allclose(np.array(Image.open(io.BytesIO(encode_jpeg(image))), int), gradient(), atol=5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_npy(dtype):
    tensor = torch.arange(24, dtype=dtype, requires_grad=True).view(2, 3, 4).permute(2, 0, 1)
    assert np.load(io.BytesIO(encode_npy(tensor))).tolist() == tensor.tolist()
