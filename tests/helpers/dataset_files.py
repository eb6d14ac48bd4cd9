"""Small data sets as {path: content}. Picture n is all n, and its labels hold n, so a wrong pair shows."""

import gzip
import json

import nibabel
import numpy as np
from picture_files import saved

from vizaug.io.source import MemoryFile

SIZE = (16, 20)


def picture(number, file_format="PNG"):
    return saved(np.full((*SIZE, 3), number, np.uint8), file_format)


def ids(*values, dtype=np.uint8):
    """A band of four rows for each value, on a ground of 0."""
    array = np.zeros(SIZE, dtype)
    for at, value in enumerate(values):
        array[4 * at : 4 * at + 4] = value
    return array


def mask(*values):
    return saved(ids(*values))


def colours(*values):
    return saved(np.dstack([ids(*band) for band in zip(*values, strict=True)]))


def pairs(image, label, numbers=(1, 2, 3)):
    return {image.format(n): picture(n) for n in numbers} | {label.format(n): mask(n) for n in numbers}


def nifti(array, affine=None, kind=nibabel.Nifti1Image):
    image = kind(array, np.eye(4) if affine is None else affine, dtype=array.dtype)
    return MemoryFile("volume.nii.gz", gzip.compress(image.to_bytes(), mtime=0))


def coco(pictures, categories=((1, "cat"), (2, "dog"), (7, "owl"))):
    """`pictures` maps file names to the category of their one object, which covers the top four rows."""
    rows = list(enumerate(pictures.items()))
    shape = {"bbox": [0, 0, 20, 4], "segmentation": [[0, 0, 20, 0, 20, 4, 0, 4]], "iscrowd": 0}
    return json.dumps(
        {
            "images": [{"id": at, "file_name": name, "height": 16, "width": 20} for at, (name, _) in rows],
            "annotations": [{"id": at, "image_id": at, "category_id": id_, **shape} for at, (_, id_) in rows],
            "categories": [{"id": id_, "name": name} for id_, name in categories],
        }
    )


def yolo(number):
    return f"{number} 0.5 0.25 1 0.5\n"


def voc(name):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>20</xmax><ymax>4</ymax></bndbox>"
    return f"<annotation><object><name>{name}</name>{box}</object></annotation>"


def labelme(name):
    shape = {"label": name, "points": [[0, 0], [20, 0], [20, 4], [0, 4]], "shape_type": "polygon"}
    return json.dumps({"shapes": [shape], "imagePath": "../../elsewhere.png"})
