"""Opening data sets of 100,000 files, and a CT-sized volume. The files are fresh in the OS's cache."""

import gzip
import json
import os
import pickle
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import torch

import vizaug as va
from benchmarks.timing import print_table
from vizaug.io.writing import encode_jpeg, encode_png

FILES = 100_000
_MOST_LINKS = 1000  # to one file, on NTFS
Files = Iterator[tuple[str, bytes]]

_PICTURE = encode_jpeg(torch.full((3, 32, 32), 90, dtype=torch.uint8))
_MASK = encode_png((torch.arange(32) // 8).expand(32, 32))


def _parallel_folders() -> Files:
    for n in range(FILES // 2):
        yield from ((f"images/{n}.jpg", _PICTURE), (f"masks/{n}.png", _MASK))


def _suffixes() -> Files:
    for n in range(FILES // 2):
        yield from ((f"tile_{n}_sat.jpg", _PICTURE), (f"tile_{n}_mask.png", _MASK))


def _yolo() -> Files:
    yield "data.yaml", b"names: [cat]"
    for n in range(FILES // 2):
        yield from ((f"train/images/{n}.jpg", _PICTURE), (f"train/labels/{n}.txt", b"0 .5 .5 .2 .2"))


def _coco() -> Files:
    yield from ((f"images/{n}.jpg", _PICTURE) for n in range(FILES))
    shape = {"category_id": 1, "bbox": [0, 0, 9, 9], "segmentation": [[0, 0, 9, 0, 9, 9]]}
    document = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "height": 32, "width": 32} for n in range(FILES)],
        "annotations": [{"id": n, "image_id": n, **shape} for n in range(FILES)],
        "categories": [{"id": 1, "name": "cat"}],
    }
    yield "annotations.json", json.dumps(document).encode()


def _class_folders() -> Files:
    yield from ((f"class {n % 100}/{n}.jpg", _PICTURE) for n in range(FILES))


def _write(files: Files, path: Path) -> None:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in files:
                archive.writestr(name, data)
        return
    folders, originals = set(), {}
    for at, (name, data) in enumerate(files):
        target = f"{path}/{name}"
        if (folder := target.rpartition("/")[0]) not in folders:
            folders.add(folder)
            Path(folder).mkdir(parents=True, exist_ok=True)
        # Hard links are far quicker to make and to delete than files, and are listed and read alike.
        if (key := (data, at // _MOST_LINKS)) in originals:
            os.link(originals[key], target)
        else:
            originals[key] = target
            Path(target).write_bytes(data)


def _timed(call: Callable[[], Any]) -> tuple[Any, str]:
    """One run: a data set is opened once, and these take seconds."""
    start = time.perf_counter()
    return call(), f"{time.perf_counter() - start:.1f}"


def main() -> None:
    rows = []
    for title, files, name in [
        ("images/ and masks/", _parallel_folders, "set"),
        ("The same as a zip", _parallel_folders, "set.zip"),
        ("Suffixes", _suffixes, "set"),
        ("YOLO", _yolo, "set"),
        ("COCO", _coco, "set"),
        ("A folder a class", _class_folders, "set"),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            _write(files(), path := Path(scratch, name))
            data, seconds = _timed(partial(va.open_dataset, path))
            size = f"{len(pickle.dumps(data)) / 1e6:.0f}"
            rows.append([title, f"{len(data.labeled()):,}", seconds, size])
            del data  # or the garbage collector would walk it while the next is timed
    print_table([f"{FILES:,} files", "Labelled samples", "Opening, s", "Pickled, MB"], rows)

    with tempfile.TemporaryDirectory() as scratch:
        slab = np.random.default_rng(0).integers(-50, 50, (10, 512, 512), np.int16)
        plain = nibabel.Nifti1Image(np.tile(slab, (30, 1, 1)).T, np.eye(4)).to_bytes()
        # A gzip file may have several members, so the repeated slab is compressed only once.
        packed = gzip.compress(plain[: -30 * slab.nbytes]) + 30 * gzip.compress(slab.tobytes(), 1)
        rows = []
        for name, data in (("ct.nii", plain), ("ct.nii.gz", packed)):
            Path(scratch, name).write_bytes(data)
            rows.append([name, _timed(partial(va.load, Path(scratch, name)))[1]])
    print_table(["512 × 512 × 300, int16", "load, s"], rows)
