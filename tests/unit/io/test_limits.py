import io
import struct

import numpy as np
import pytest
from picture_files import INPUTS, gradient, npy, saved, tiff
from PIL import Image

from vizaug.core.errors import InputError
from vizaug.core.limits import check_allocation
from vizaug.io.images import read_image
from vizaug.io.source import MemoryFile

FILES = {
    **{name: saved(gradient(), name) for name in ("PNG", "JPEG", "WEBP", "BMP", "GIF")},
    "TIFF": tiff(gradient()),
    "npy": npy(gradient()),
    "HEIC": MemoryFile("phone", (INPUTS / "images/phone.heic").read_bytes()),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("variable", "low"),
    [("VIZAUG_MAX_MEGAPIXELS", "0.0007"), ("VIZAUG_MAX_ARRAY_GIB", "1e-7"), ("VIZAUG_MAX_UPLOAD_MB", "1e-5")],
)
def test_every_format_obeys_every_limit(monkeypatch, name, variable, low):
    monkeypatch.setenv(variable, low)
    with pytest.raises(InputError, match=f"too large.*{variable}"):
        read_image(FILES[name])
    monkeypatch.setenv(variable, "1")
    assert len(read_image(FILES[name])) == 3


def test_the_refusal_comes_from_the_header():
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        stream, {"descr": "<f8", "fortran_order": False, "shape": (9000, 9000, 4)}
    )
    jpeg = FILES["JPEG"].data.replace(struct.pack(">BHH", 8, 24, 32), struct.pack(">BHH", 8, 60000, 60000))
    for data in (stream.getvalue(), jpeg):
        with pytest.raises(InputError, match="too large"):
            read_image(MemoryFile("claim", data))


@pytest.mark.parametrize("name", FILES)
def test_pillows_own_limit_does_not_apply(monkeypatch, name):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    if name == "WEBP":  # the one format for which Pillow insists
        with pytest.raises(InputError, match="more pixels than Pillow"):
            read_image(FILES[name])
    else:
        assert len(read_image(FILES[name])) == 3


def test_allocations():
    check_allocation(2**31, "The padded image")
    with pytest.raises(InputError, match=r"^The padded image is too large: 3 GiB, and the limit is 2 GiB"):
        check_allocation(3 * 2**30, "The padded image")


@pytest.mark.parametrize("setting", ["lots", "0", "-1", "nan", "inf"])
def test_a_bad_setting_is_named(monkeypatch, setting):
    monkeypatch.setenv("VIZAUG_MAX_ARRAY_GIB", setting)
    with pytest.raises(InputError, match="VIZAUG_MAX_ARRAY_GIB must be"):
        check_allocation(1, "One byte")
