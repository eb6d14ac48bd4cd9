"""Whatever is in a file, reading ends in a result or an InputError."""

import numpy as np
import pytest
from picture_files import INPUTS, gradient, manifest_rows, noise, npy, saved, tiff

from vizaug.core.errors import InputError
from vizaug.io.loading import load
from vizaug.io.source import MemoryFile

pytestmark = pytest.mark.filterwarnings("ignore")

FILES = {
    **{
        row["file"]: (INPUTS / row["file"]).read_bytes()
        for row in manifest_rows("image")
        if "expected" in row
    },
    **{row["file"]: (INPUTS / row["file"]).read_bytes() for row in manifest_rows("mask")},
    **{name: saved(gradient(), name).data for name in ("WEBP", "BMP", "GIF")},
    "tiled": tiff(gradient(), tile=(16, 16), compression="zlib").data,
    "npy": npy(gradient()).data,
}
SEEDS = 60


def opens(file):
    """Whether the file opens as its own mask. If it does, every id must be a class or ignored."""
    try:
        sample = load(file, file)
    except InputError:
        return False
    assert set(sample.mask.unique().tolist()) <= {*sample.classes, sample.ignore}
    return True


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setenv("VIZAUG_MAX_MEGAPIXELS", "0.1")
    monkeypatch.setenv("VIZAUG_MAX_ARRAY_GIB", "0.01")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.slow
def test_damaged_bytes(name):
    load(MemoryFile(name, FILES[name]))
    outcomes = set()
    for seed in range(SEEDS):
        generator = np.random.default_rng(seed)
        data = np.frombuffer(FILES[name], np.uint8).copy()
        reach = min(len(data), generator.choice([40, 300, len(data)]))
        data[generator.integers(0, reach, generator.integers(1, 4))] = generator.integers(256)
        length = generator.integers(len(data)) if seed % 5 == 0 else None
        outcomes.add(opens(MemoryFile(name, data[:length].tobytes())))
    assert False in outcomes


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int8", "uint16", "int32", "uint64", "float16", "float64"]
)
def test_odd_arrays(dtype):
    opened = 0
    for seed in range(SEEDS):
        generator = np.random.default_rng(seed)
        shape = (*generator.integers(1, 12, 2), generator.integers(1, 6))
        array = noise(shape, np.int64, generator.choice([2, 5, 256, 70000]), seed) - seed % 2
        array = array.repeat(generator.integers(1, 4), 0)
        array = np.pad(array, ((0, 9), (0, 9), (0, 0))) if seed % 3 else array
        opened += opens(npy(array.astype(dtype)))
        if dtype == "uint8":
            opens(saved(array[..., : 3 if shape[2] > 2 else 1].astype(dtype).repeat(3, 2)[..., :3], "JPEG"))
    assert opened
