"""Odd data, as the files that a user would upload. Every name in them would break out if it could."""

import functools
import io
import json
import re
from random import Random
from typing import NamedTuple

import nibabel
import numpy as np
import tifffile
from PIL import Image

# A formula, HTML, Markdown, quotes, and mathematics that matplotlib cannot set.
ODD = "=1+1 <odd a=b> **odd** ![odd](example.invalid) '''q' $_^$ {0} %s"
ODD_TEXT = ODD + ' """ \\ <img src=http:example.invalid> #'  # what a file's name cannot always hold
AS_HTML = re.compile(r"<odd|<img src=http:")

_SIZE, _VOLUME = (24, 36), (18, 20, 22)


class File(NamedTuple):
    name: str
    data: bytes


@functools.cache
def pictures() -> dict[str, list[File]]:
    photo, ids = _noise(*_SIZE, 3), _stripes(_SIZE)
    holes = np.where(photo[..., 0] > 200, np.nan, np.where(photo[..., 1] > 250, np.inf, photo[..., 2] / 255))
    return {
        "1 x 1": _pair(_noise(1, 1, 3), _stripes((1, 1))),
        "1 x 5000": _pair(_noise(1, 5000, 3), _stripes((1, 5000))),
        "5000 x 1": _pair(_noise(5000, 1), _stripes((5000, 1))),
        "constant": _pair(np.full(_SIZE, -7.5, "float32"), ids * 0),
        "NaN": _pair(holes.astype("float32"), ids),
        "all NaN": _pair(np.full((*_SIZE, 3), np.nan, "float32"), ids),
        "huge floats": _pair((photo[..., :2] - 100.0) * 1e30, ids.astype("int32") * 70_000 - 1),
        "no-data float32": _pair(np.where(ids == 1, np.finfo("float32").min, holes).astype("float32"), ids),
        "no-data float64": _pair(np.where(ids == 1, np.finfo("float64").min, holes), ids),
        "1-bit": _pair(ids > 0, ids > 1),
        "16-bit": _pair(_noise(*_SIZE).astype("uint16") * 257, (ids > 0).astype("uint8") * 255),
        "12 bands": _pair(_noise(*_SIZE, 12).astype("int16") - 50, ids),
        "no mask": _pair(_noise(*_SIZE, 4), None),
        "all ignored": [*_pair(photo, ids * 0 + 255), _labels({0: ODD_TEXT, 1: "b"}, ignore=255)],
        "1,000 classes": _pair(_noise(25, 40, 3), np.arange(1000, dtype="uint16").reshape(25, 40)),
        "objects": [*_pair(photo, None), _coco(f"{ODD}.png")],
        "a mixed set": [
            *_pair(photo, ids),
            *_pair(_noise(1, 1), _stripes((1, 1)), "dot"),
            *_pair(_noise(9, 7).astype("uint16"), None, "bare"),
            File(f"{ODD} broken.png", b"no picture"),
            File("classes.txt", f"{ODD_TEXT}\n@b\n-c\n".encode()),
        ],
    }


@functools.cache
def volumes() -> dict[str, list[File]]:
    scan, ids = _noise(*_VOLUME), _stripes(_VOLUME)
    oblique = np.array([[0, 0.7, -0.7, 9], [-30, 0, 0, 0], [0, 0.01, 0.01, -4], [0, 0, 0, 1]])
    return {
        "1 x 1 x 1": _nifti_pair(_noise(1, 1, 1), _stripes((1, 1, 1))),
        "2 x 1 x 900": _nifti_pair(_noise(2, 1, 900), _stripes((2, 1, 900))),
        "constant volume": _nifti_pair(np.full(_VOLUME, -1000, "int16"), ids * 0),
        "NaN volume": _nifti_pair(np.where(scan > 128, np.nan, scan).astype("float32"), ids, oblique),
        "5 channels": _nifti_pair(_noise(*_VOLUME, 5).astype("uint16"), None),
        "ignored volume": [*_nifti_pair(scan, ids * 0 + 255), _labels({0: ODD_TEXT, 1: "b"}, ignore=255)],
        "1,000 in a volume": _nifti_pair(scan, (np.arange(scan.size, dtype="int16") % 1000).reshape(_VOLUME)),
        "no affine": [File(f"{ODD}.npy", _npy(scan)), File(f"{ODD}_mask.npy", _npy(ids))],
    }


def suiting(page: str, rng: Random) -> dict[str, list[File]]:
    """Mostly of the kind that the page shows."""
    return volumes() if rng.random() < (1 if page == "volumes" else 0.1) else pictures()


def odd_recipe() -> File:
    flips = [{"step": "RandomFlip", "key": ODD_TEXT}, {"step": "RandomInvert", "key": "-1"}]
    steps = [
        {"step": "RandomChoice", "key": ODD, "steps": flips},
        {"step": "RandomRotation", "key": ODD_TEXT, "arguments": {"degrees": 30, "interpolation": "bicubic"}},
        {"step": "RandomCrop", "key": f"{ODD} 2", "arguments": {"crop_size": [20, 20]}},
    ]
    return recipe_file(steps)


def recipe_file(steps: list[dict[str, object]]) -> File:
    document = {"format": "vizaug recipe", "version": 1, "steps": steps}
    return File(f"{ODD}.json", json.dumps(document).encode())


def loose_files() -> list[File]:
    """For any uploader, whatever it is meant for."""
    listed = [file for files in (pictures() | volumes()).values() for file in files]
    return [*listed, odd_recipe(), File(ODD, b""), File("args.yaml", b"degrees: 10\nmosaic: 1.0\n")]


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=shape, dtype="uint8")


def _stripes(size: tuple[int, ...]) -> np.ndarray:
    return (np.indices(size).sum(0) // 9 % 3).astype("uint8")


def _pair(image: np.ndarray, mask: np.ndarray | None, stem: str = ODD) -> list[File]:
    return [
        _picture(name, each) for name, each in ((stem, image), (f"{stem}_mask", mask)) if each is not None
    ]


def _picture(stem: str, pixels: np.ndarray) -> File:
    stream = io.BytesIO()
    if pixels.dtype.kind in "ub":
        Image.fromarray(pixels).save(stream, "PNG")
        return File(f"{stem}.png", stream.getvalue())
    tifffile.imwrite(stream, pixels, photometric="minisblack", planarconfig="contig")
    return File(f"{stem}.tif", stream.getvalue())


def _npy(array: np.ndarray) -> bytes:
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def _nifti_pair(image: np.ndarray, mask: np.ndarray | None, affine: np.ndarray | None = None) -> list[File]:
    return [
        File(
            f"{ODD}{suffix}.nii",
            nibabel.Nifti1Image(each, np.eye(4) if affine is None else affine).to_bytes(),
        )
        for suffix, each in (("", image), ("_mask", mask))
        if each is not None
    ]


def _labels(names: dict[int, str], ignore: int) -> File:
    classes = [{"id": id_, "name": name} for id_, name in names.items()]
    document = {"format": "vizaug-labels", "version": 1, "kind": "ids", "classes": classes, "ignore": ignore}
    return File("vizaug-labels.json", json.dumps(document).encode())


def _coco(picture: str) -> File:
    outlines = ([2, 2, 20, 2, 20, 15, 2, 15], [30, 20, 60, 20, 45, 50], [5, 5, 5.1, 5, 5, 5.1])
    document = {
        "images": [{"id": 1, "file_name": picture, "height": _SIZE[0], "width": _SIZE[1]}],
        "categories": [{"id": 1, "name": ODD_TEXT}],
        "annotations": [
            {
                "id": id_,
                "image_id": 1,
                "category_id": 1,
                "segmentation": [points],
                "bbox": [*points[:2], max(points[::2]) - points[0], max(points[1::2]) - points[1]],
                "keypoints": [*points[:2], 2, 0, 0, 0],
            }
            for id_, points in enumerate(outlines)
        ],
    }
    return File("instances.json", json.dumps(document).encode())
