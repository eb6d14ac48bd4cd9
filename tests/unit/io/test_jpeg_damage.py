import imagecodecs
import numpy as np
import pytest
from picture_files import gradient, noise, saved

from vizaug import InputError, load, read_image
from vizaug.io.loading import load_with_notes
from vizaug.io.source import MemoryFile


def jpeg(**options):
    return saved(gradient(192, 192) + noise((192, 192, 3), high=40), "JPEG", **options).data


def with_stray_bytes(data):
    return data.replace(b"\xff\xdb", b"abc\xff\xdb", 1)


@pytest.mark.parametrize("data", [jpeg(), jpeg(restart_marker_rows=1), with_stray_bytes(jpeg())])
@pytest.mark.parametrize("start", [0.3, 0.5, 0.7])
def test_a_gap_is_refused(data, start):
    at = int(start * len(data))
    with pytest.raises(InputError, match=r"a\.jpg: The JPEG file is damaged"):
        read_image(MemoryFile("a.jpg", data[:at] + data[at + len(data) // 4 :]))


@pytest.mark.parametrize(
    "data",
    [
        jpeg() + b"a video, as phones append \xff\xda",
        jpeg()[:-2] + bytes(99) + b"\xff\xd9",
        jpeg()[:-2] + bytes(range(99)) + b"\xff\xd9",
        with_stray_bytes(jpeg()),
        jpeg().replace(b"JFIF\0\1", b"JFIF\0\3"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left over")
def test_harmless_oddities_are_read(data):
    assert np.array_equal(read_image(MemoryFile("a", data)), read_image(MemoryFile("a", jpeg())))


def test_leftover_bytes_get_a_warning_unless_they_are_padding():
    padded, garbled = (MemoryFile("a", jpeg()[:-2] + tail + b"\xff\xd9") for tail in (bytes(99), b"xy" * 50))
    assert load_with_notes(padded).notes == ()
    assert "may be damaged" in load_with_notes(garbled).notes[0]
    for read in (read_image, load):
        with pytest.warns(UserWarning, match="^a: .*may be damaged") as caught:
            read(garbled)
        assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("start", [0.3, 0.5, 0.7])
def test_a_gap_in_a_progressive_file_is_refused_or_noted(start):
    data = jpeg(progressive=True)
    at = int(start * len(data))
    try:
        said = " ".join(load_with_notes(MemoryFile("a", data[:at] + data[at + len(data) // 4 :])).notes)
    except InputError as error:
        said = str(error)
    assert "damaged" in said


@pytest.mark.parametrize("bands", [1, 3])
def test_a_gap_in_a_lossless_file_is_refused(bands):
    data = bytes(imagecodecs.jpeg8_encode(noise((64, 64, bands)), lossless=True))
    with pytest.raises(InputError, match="damaged"):
        read_image(MemoryFile("a", data[:1000] + data[2000:]))
