"""HEIC, through pi-heif, which applies the file's rotation and mirroring itself."""

from typing import BinaryIO

import numpy as np
import pi_heif

from vizaug.core.limits import check_picture_size
from vizaug.io.raster import Raster, ensure_channel_axis


def read_heic(stream: BinaryIO) -> Raster:
    file = pi_heif.open_heif(stream, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    width, height = file.size
    bits = file.info["bit_depth"]
    check_picture_size(height, width, (4 if file.has_alpha else 3) * (2 if bits > 8 else 1))
    notes = (f"It holds {len(file)} pictures: this is the main one.",) if len(file) > 1 else ()
    _ = file.data  # decode here, since np.array would swallow some decoding errors
    pixels = ensure_channel_axis(np.array(file))
    return Raster(pixels, lossy=True, bits=bits if bits > 8 else None, alpha=file.has_alpha, notes=notes)
