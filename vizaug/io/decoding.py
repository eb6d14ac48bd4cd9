"""Detects an image file's format from its content, and turns every decoding failure into an InputError."""

import importlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

from vizaug.core.errors import InputError
from vizaug.io.decode_cache import cached_reader
from vizaug.io.raster import Raster
from vizaug.io.source import File, file_path, open_file, prefix_errors

_SIGNATURES = {
    # First, since its preamble may be a TIFF's header. Old files start with their first element instead.
    "DICOM": rb".{128}DICM|\x08\0[\0\x05\x08\x16]\0(UL|CS|UI|.\0\0\0)|\x02\0[\0\x01]\0(UL|OB)",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "WebP": rb"RIFF....WEBP",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "HEIC": rb"....ftyp(he[iv][cxms]|m[is]f1(?!.{4,20}avi[fs]))",
    "npy": rb"\x93NUMPY",
    "NRRD": rb"NRRD000",
    "MetaImage": rb"\s*(Comment[^\n]*\n)*(ObjectType|NDims)\s*=",
}
# Files that people mistake for images.
_LOOKALIKES = {
    "a Git LFS pointer (run `git lfs pull` to fetch the picture)": rb"version https://git-lfs",
    "a web page, SVG or XML": rb"(\xef\xbb\xbf)?\s*<",
    "JSON": rb"(\xef\xbb\xbf)?\s*[{\[]",
    "a zip or .npz archive": rb"PK\x03\x04",
    "a gzip archive, such as a NIfTI volume": rb"\x1f\x8b",
    "a PDF": rb"%PDF",
    "AVIF": rb"....ftyp.{0,24}avi[fs]",
    "a video": rb"....ftyp",
    "a macOS resource file, which can be deleted": rb"\0\x05\x16\x07",
}
_SHARED_MODULES = {"webp": "common", "bmp": "common", "gif": "common", "slice_masks": "dicom_series"}


@cached_reader
def read_raster(file: File) -> Raster:
    with prefix_errors(file_path(file)), open_file(file) as stream:
        raster: Raster = run_decoder(detect_image_format(stream), "read_{}", stream)
        return raster


def run_decoder(format_name: str, pattern: str, stream: BinaryIO) -> Any:
    """Imports the format's module on first use, and calls its function that `pattern` names."""
    name = format_name.lower().replace(" ", "_")
    module_name = _SHARED_MODULES.get(name, name)
    module = importlib.import_module(f"vizaug.io.formats.{module_name}")
    with catch_decode_errors(format_name):
        return getattr(module, pattern.format(name))(stream)


@contextmanager
def catch_decode_errors(format_name: str) -> Iterator[None]:
    """Turns whatever a format's library raises into an InputError."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except MemoryError:
        raise InputError("There is not enough memory to decode it. Make it smaller.") from None
    except Exception as error:  # on damaged files, the libraries raise errors of every type
        raise InputError(
            f"The {format_name} file is damaged, incomplete or of an unsupported kind "
            f"({str(error).strip()[:200] or type(error).__name__}). Copy or export it again."
        ) from error


def detect_image_format(stream: BinaryIO) -> str:
    """Returns the format's name, such as "PNG", and rewinds the stream."""
    start = stream.read(256)
    stream.seek(0)
    if not start:
        raise InputError("The file is empty. Copy or download it again.")
    if name := match_signature(_SIGNATURES, start):
        return name
    guess = match_signature(_LOOKALIKES, start)
    raise InputError(
        f"This is not an image in a format that vizaug reads{f': it looks like {guess}' if guess else ''}. "
        f"Use one of {', '.join(_SIGNATURES)}."
    )


def match_signature(signatures: Mapping[str, bytes], start: bytes) -> str | None:
    return next((name for name, magic in signatures.items() if re.match(magic, start, re.DOTALL)), None)
