"""Which band is alpha, and when a TIFF's pages are bands."""

import io

import cv2
import numpy as np
import pytest
import torch
from dataset_files import ids, mask, voc, yolo
from picture_files import noise, npy, saved, tiff
from PIL import Image

import vizaug as va
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_image

FOUR = noise((16, 20, 4))
BANDS = noise((10, 16, 20))


def transparent_gif():
    stream = io.BytesIO()
    Image.fromarray(FOUR[..., :3]).quantize(8).save(stream, "GIF", transparency=0)
    return MemoryFile("a.gif", stream.getvalue())


def as_ultralytics_saves(bands):
    return MemoryFile("a.tiff", cv2.imencodemulti(".tiff", bands)[1].tobytes())


@pytest.mark.parametrize(
    ("file", "channels", "alpha"),
    [
        (saved(FOUR), 4, True),
        (saved(FOUR[..., :2]), 2, True),
        (saved(FOUR[..., :3]), 3, False),
        (saved(FOUR, "WEBP"), 4, True),
        (transparent_gif(), 4, True),
        (tiff(FOUR, photometric="rgb", extrasamples=["unassalpha"]), 4, True),
        (tiff(FOUR, photometric="rgb", extrasamples=["assocalpha"]), 4, True),
        (tiff(FOUR[..., :2], photometric="minisblack", extrasamples=["unassalpha"]), 2, True),
        (tiff(FOUR, photometric="rgb", extrasamples=["unspecified"]), 4, False),
        (tiff(FOUR, photometric="minisblack", planarconfig="contig"), 4, False),
        (tiff(FOUR[..., :2], photometric="minisblack", planarconfig="contig"), 2, False),
        (tiff(FOUR, photometric="separated"), 3, False),
        (npy(FOUR), 4, False),
    ],
)
def test_only_what_the_file_calls_alpha_is_alpha(file, channels, alpha):
    data = va.open_dataset(file)
    for sample in (va.load(file), data[0], data._thumbnail(0), data._for_preview(50)[0]):
        assert (len(sample.image), sample.alpha) == (channels, alpha)


def test_a_masks_second_band_is_not_taken_for_alpha():
    with pytest.raises(va.InputError, match="It has 2 bands"):
        va.load(saved(FOUR), npy(np.dstack([ids(1, 2), ids(7, 8, 9)])))


@pytest.mark.parametrize("as_pages", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize(
    ("channels", "alpha"), [(1, False), *((n, alpha) for n in (2, 3, 4, 5) for alpha in (False, True))]
)
def test_a_written_image_reads_back_with_its_alpha(channels, alpha, dtype, as_pages):
    image = torch.from_numpy(BANDS[:channels].astype(dtype))
    suffix, content = encode_image(image, alpha, as_pages=as_pages)
    sample = va.load(MemoryFile(f"a{suffix}", content))
    np.testing.assert_array_equal(sample.image.numpy(), image.numpy(), strict=True)
    assert sample.alpha == alpha


def test_opencv_reads_the_written_pages():
    _, content = encode_image(torch.from_numpy(BANDS), as_pages=True)
    _, pages = cv2.imdecodemulti(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(pages, BANDS)


@pytest.mark.parametrize("count", [2, 3, 4, 10])
def test_ultralytics_pages_are_bands(folder, count):
    file = as_ultralytics_saves(BANDS[:count])
    files = {"images/a.tiff": file, "images/b.tiff": file, "labels/a.txt": yolo(0)}
    root = folder(files | {"data.yaml": f"names: [cat]\nchannels: {count}"})
    data = va.open_dataset(root)
    single = va.load(root / "images/a.tiff", root / "labels/a.txt")
    for sample in (*data, data._thumbnail(0), single, va.load(file, mask(1))):
        np.testing.assert_array_equal(sample.image, BANDS[:count])
        assert not sample.alpha
    assert data[0].boxes.tolist() == single.boxes.tolist() == [[0, 0, 20, 8]]
    np.testing.assert_array_equal(va.read_image(file), BANDS[:count])


def test_without_labels_data_yaml_tells_bands_from_slices(folder):
    files = {"images/a.tiff": as_ultralytics_saves(BANDS)}
    assert va.open_dataset(folder(files))[0].size == (10, 16, 20)
    assert va.open_dataset(folder(files | {"data.yaml": "names: [cat]\nchannels: 10"}))[0].size == (16, 20)


def test_slices_are_never_bands_and_pages_are_no_mask():
    slices = tiff(BANDS, imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(va.InputError, match="is a volume"):
        va.load(slices, MemoryFile("a.xml", voc("cat").encode()))
    with pytest.raises(va.InputError, match="stack of 3 pages"):
        va.load(saved(FOUR), as_ultralytics_saves(BANDS[:3] // 128))
