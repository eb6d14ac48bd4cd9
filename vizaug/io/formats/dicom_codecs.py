"""A pydicom decoding plugin for the JPEG family, through imagecodecs.

pydicom's own plugins need further packages for lossless JPEG, which many scanners write.
"""

import functools
from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, get_decoder

from vizaug.core.errors import InputError

DECODER_DEPENDENCIES: dict[str, tuple[str, ...]] = {}  # pydicom requires this name, and `is_available`
LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)


def is_available(syntax: str) -> bool:
    return syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)


@functools.cache
def find_decoder(syntax: uid.UID) -> Decoder:
    if is_available(syntax):
        decoder = Decoder(syntax)  # a new one, so that the user's own calls of pydicom do not change
        decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
        return decoder
    try:
        return get_decoder(syntax)
    except NotImplementedError:
        raise InputError(
            "Its pixels are compressed as a video, or in another way that vizaug does not read. Export it "
            "uncompressed."
        ) from None


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    syntax, options = runner.transfer_syntax, {}
    decode: Any
    is_signed = False
    if syntax in uid.JPEG2000TransferSyntaxes:
        decode, is_signed = imagecodecs.jpeg2k_decode, runner.get_option("j2k_is_signed", False)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):  # the codec undoes these
            runner.set_option("photometric_interpretation", "RGB")
    elif syntax in uid.JPEGLSTransferSyntaxes:
        decode = imagecodecs.jpegls_decode
    else:
        decode = imagecodecs.jpeg8_decode
        if runner.samples_per_pixel == 3:  # no conversion: DICOM's header says what the colours are
            options = {"colorspace": "RGB", "outcolorspace": "RGB"}
    shape = (
        runner.rows,
        runner.columns,
        *([runner.samples_per_pixel] if runner.samples_per_pixel > 1 else []),
    )
    runner.set_option("planar_configuration", 0)
    # With `out`, the codec refuses a frame that is larger than the header says, before it allocates.
    kind = "i" if is_signed else "u"
    try:
        pixels = decode(encoded, out=np.empty(shape, f"{kind}{runner.pixel_dtype.itemsize}"), **options)
    except ValueError:  # 8-bit samples in 16-bit cells
        pixels = decode(encoded, out=np.empty(shape, f"{kind}1"), **options)
    return bytes(pixels.astype(runner.pixel_dtype, copy=False).tobytes())
