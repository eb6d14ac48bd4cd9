"""Makes files in memory, with other libraries than the readers use where there are any."""

import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, ImageDraw

from vizaug.io.source import MemoryFile

INPUTS = Path(__file__).parents[1] / "data" / "inputs"


def manifest_rows(kind):
    return [row for row in json.loads((INPUTS / "manifest.json").read_text()) if row["kind"] == kind]


def noise(shape, dtype=np.uint8, high=None, seed=0):
    return np.random.default_rng(seed).integers(0, high or np.iinfo(dtype).max, shape).astype(dtype)


def gradient(height=24, width=32):
    """Smooth enough to survive JPEG, and different under every turn and flip."""
    rows, columns = np.mgrid[:height, :width]
    return np.dstack([rows * 200 // height, columns * 200 // width, rows * 0 + 90]).astype(np.uint8)


def discs(count, seed=0, side=640):
    """Ids 0 to count - 1, as overlapping ellipses."""
    generator, image = np.random.default_rng(seed), Image.new("L", (side, side))
    for id_ in range(1, count):
        corner = generator.integers(0, side * 3 // 4, 2)
        ImageDraw.Draw(image).ellipse([*corner, *corner + generator.integers(side // 10, side // 3, 2)], id_)
    return np.array(image)


def saved(image, file_format="PNG", name="file.bin", **options):
    stream = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(stream, file_format, **options)
    return MemoryFile(name, stream.getvalue())


def with_palette(indices, colours):
    image = Image.fromarray(np.asarray(indices, np.uint8))
    image.putpalette(np.asarray(colours, np.uint8).tobytes())
    return image


def tiff(array, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, array, **options)
    return MemoryFile("file.bin", stream.getvalue())


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return MemoryFile("file.bin", stream.getvalue())


def raw_png(array, depth, colour_type, extra=()):
    """A PNG of a depth that Pillow cannot write. `extra` holds (name, body) chunks."""
    bits = np.unpackbits(array.astype(">u2")[..., None].view(np.uint8), axis=-1)[..., -depth:]
    rows = np.packbits(bits.reshape(len(array), -1), axis=1)
    header = struct.pack(">IIBB3x", array.shape[1], len(array), depth, colour_type)
    pixels = zlib.compress(np.pad(rows, ((0, 0), (1, 0))).tobytes())
    chunks = [(b"IHDR", header), *extra, (b"IDAT", pixels), (b"IEND", b"")]
    body = b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )
    return MemoryFile("file.bin", b"\x89PNG\r\n\x1a\n" + body)


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()
