"""What reading does for a shared server: uploads on disk, decoding once, and shrinking."""

import gc
import io
import tempfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from upload_files import coco, png, square

import vizaug as va
from vizaug.core.errors import InputError
from vizaug.io.downscale import downscale_sample
from vizaug.io.loading import LoadResult
from vizaug.io.source import MemoryFile, open_file
from vizaug.io.spool import spool_files


@pytest.mark.parametrize("size", [0, 50, 200_000])
def test_a_spooled_file_reads_and_seeks_as_its_bytes_do(size):
    random = np.random.default_rng(size)
    files = [MemoryFile(name, random.bytes(size)) for name in "abc"]
    pairs = [
        (open_file(copy), io.BytesIO(file.data)) for copy, file in zip(spool_files(files), files, strict=True)
    ]
    for _ in range(100):
        ours, plain = pairs[random.integers(3)]
        if random.random() < 0.5:
            at = int(random.integers(size + 5))
            move = (at, io.SEEK_SET) if random.random() < 0.5 else (-min(at, size), io.SEEK_END)
            assert ours.seek(*move) == plain.seek(*move)
        count = int(random.choice([-1, 1, 40, 30_000]))
        assert (ours.read(count), ours.tell()) == (plain.read(count), plain.tell())


def test_a_spool_has_no_name_and_goes_with_its_last_file(monkeypatch, tmp_path):
    made, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **how: made.append(make(**how)) or made[-1])
    kept = spool_files([MemoryFile("a", b"a" * 100_000), MemoryFile("b", b"bb")])[1]
    gc.collect(0)
    assert (open_file(kept).read(), made[0].closed, list(tmp_path.iterdir())) == (b"bb", False, [])
    del kept
    assert made[0].closed


def test_thousands_of_open_files_share_one_temporary_file(monkeypatch):
    made, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **how: made.append(make(**how)) or made[-1])
    files = [MemoryFile(str(number), b"%100d" % number) for number in range(3000)]
    streams = [open_file(copy) for copy in spool_files(files)]
    assert [int(stream.read()) for stream in streams] == list(range(3000))
    assert len(made) == 1


def test_a_disk_that_takes_nothing_is_explained(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(InputError, match=r"a\.png: The server cannot store it .*TMPDIR"):
        spool_files([MemoryFile("a.png", bytes(100_000))])


def test_a_mask_and_its_stored_values_shrink_to_the_same_pixels():
    ids = np.random.default_rng(0).choice(np.array([0, 3, 9], np.uint8), (60, 90))
    files = [png("a.png", np.zeros((60, 90, 3), np.uint8)), png("a_mask.png", ids)]
    data = va.open_dataset(files)._for_preview(600)
    for each in (data, data.surveyed(), data.with_labels(data.labels)):
        assert each[0].size == (20, 30)
        for mask in (each[0].mask, each.mask(0), each._raw_mask(0).values):
            np.testing.assert_array_equal(mask, ids[1::3, 1::3])
    assert "with its labels from 60 × 90 to 20 × 30" in data.explained(0).downscale_note
    assert data._for_preview(60 * 90).explained(0).downscale_note == ""


def test_annotations_shrink_with_their_picture():
    thing = square(12, 24, 12) | {"keypoints": [18, 30, 2]}
    files = [png("a.png", np.zeros((60, 90, 3), np.uint8)), coco("labels.json", "a.png", (60, 90), thing)]
    sample = va.open_dataset(files)._for_preview(600)[0]
    torch.testing.assert_close(sample.boxes, torch.tensor([[4.0, 8, 8, 12]]))
    torch.testing.assert_close(sample.keypoints, torch.tensor([[[6.0, 10, 2]]]))
    torch.testing.assert_close(sample.instances[0][0], torch.tensor([[4.0, 8], [8, 8], [8, 12], [4, 12]]))
    assert sample.mask.sum() == sample.mask[8:12, 4:8].sum() == 16


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.int32, np.float16, np.float32])
def test_shrinking_averages_and_keeps_the_dtype(dtype):
    stripes = np.tile(np.array([20, 100], dtype), (5, 40, 20))
    own = np.arange(40)[:, None].repeat(40, 1) < 20
    sample = va.Sample(stripes, np.full((40, 40), 300, np.uint16), instances=[own], value_range=(0, 120))
    small = downscale_sample(LoadResult(sample, None, ()), 100).sample
    assert (small.image.dtype, small.mask.dtype) == (sample.image.dtype, torch.uint16)
    assert small.value_range == (0, 120)
    np.testing.assert_allclose(small.image[..., 1:-1].numpy(), np.full((5, 10, 8), 60), atol=0.01)
    assert small.instances[0].sum(1).tolist() == [10] * 5 + [0] * 5


def test_a_strip_keeps_a_row_and_a_volume_stays_whole():
    strip = LoadResult(va.Sample(torch.zeros(1, 1, 5000)), None, ())
    assert downscale_sample(strip, 100).sample.size == (1, 100)
    volume = replace(strip, sample=va.Sample(torch.zeros(1, 9, 9, 9)))
    assert downscale_sample(volume, 100) is volume
