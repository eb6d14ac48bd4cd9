"""Small files as a browser would upload them."""

import io
import json
import zipfile

import numpy as np
from PIL import Image

from vizaug.io.source import MemoryFile


def png(name, pixels):
    stream = io.BytesIO()
    Image.fromarray(np.asarray(pixels)).save(stream, "PNG")
    return MemoryFile(name, stream.getvalue())


def photo(name, value=90, size=(6, 8)):
    return png(name, np.full((*size, 3), value, np.uint8))


def mask(name, value, size=(6, 8)):
    return png(name, np.full(size, value, np.uint8))


def volume(name):
    stream = io.BytesIO()
    np.save(stream, np.indices((40, 42, 44)).sum(0, dtype=np.int16))
    return MemoryFile(name, stream.getvalue())


def coco(name, picture, size, *objects):
    """Each object is the fields of one annotation, of the class "thing"."""
    document = {
        "images": [{"id": 1, "file_name": picture, "height": size[0], "width": size[1]}],
        "categories": [{"id": 1, "name": "thing"}],
        "annotations": [{"id": n, "image_id": 1, "category_id": 1, **each} for n, each in enumerate(objects)],
    }
    return MemoryFile(name, json.dumps(document).encode())


def square(left, top, side):
    corners = [left, top, left + side, top, left + side, top + side, left, top + side]
    return {"segmentation": [corners], "bbox": [left, top, side, side]}


def zipped(name, files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for file in files:
            archive.writestr(file.name, file.data)
    return MemoryFile(name, stream.getvalue())
