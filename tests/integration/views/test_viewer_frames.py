"""The bytes that the viewer sends, read without its JavaScript."""

import gc
import io
import json
import re
import weakref
import zlib

import numpy as np
import pytest
import torch
from PIL import Image
from support import ROOT
from viewing import read_header

from vizaug.core.sample import Sample
from vizaug.render import DisplaySettings
from vizaug.views.viewer import Panel, PanelShape, Viewer
from vizaug.views.viewer.frames import FrameWriter


def noise(*shape):
    return torch.randint(0, 256, shape, dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def send(writer, *panels, moving=False, probes=()):
    """For each panel, the assets that this frame carries, by role."""
    frame = io.BytesIO(writer.write({"all": Viewer("key", panels)}, {}, moving, {"key": probes}))
    header = json.loads(frame.read(int.from_bytes(frame.read(4), "little")), parse_constant=pytest.fail)
    new = {
        asset["token"]: asset | {name: frame.read(length) for name, length in asset["blobs"].items()}
        for asset in header["assets"]
    }
    assert not frame.read()
    return [
        {role: new[token] for role, token in panel.get("assets", {}).items() if token in new}
        for panel in header["regions"]["all"]["panels"]
    ]


def test_a_picture_is_jpeg_while_moving_then_lossless_and_then_held():
    writer, image = FrameWriter(), noise(3, 20, 30)
    (moving,), (resting,) = (send(writer, Panel("A", Sample(image)), moving=flag) for flag in (True, False))
    assert Image.open(io.BytesIO(moving["picture"]["image"])).format == "JPEG"
    assert np.array_equal(Image.open(io.BytesIO(resting["picture"]["image"])), image.permute(1, 2, 0))
    for flag in (True, False):
        assert send(writer, Panel("A", Sample(image)), moving=flag) == [{}]


def test_a_picture_is_held_while_it_is_frozen_and_dropped_once_it_has_left_the_page():
    writer, panel = FrameWriter(), Panel("A", Sample(noise(3, 4, 4)))
    token = send(writer, panel)[0]["picture"]["token"]
    assert read_header(writer.write({}, {}, moving=True, probes={}))["dropped"] == []
    assert send(writer, panel) == [{}]
    assert read_header(writer.write({}, {}, moving=False, probes={}))["dropped"] == [token]
    assert "picture" in send(writer, panel)[0]


@pytest.mark.parametrize("moving", [False, True])
@pytest.mark.parametrize("shape", [(3, 1, 1), (12, 1, 1), (3, 1, 7), (3, 7, 1), (1, 1, 3), (2, 3, 3)])
def test_thin_pictures_are_encoded(shape, moving):
    sent = send(FrameWriter(), Panel("A", Sample(noise(*shape))), moving=moving)[0]["picture"]
    assert np.array(Image.open(io.BytesIO(sent["image"]))).shape == (*shape[1:], 3)


def test_whatever_changes_the_look_sends_it_again():
    writer, sample = FrameWriter(), Sample(noise(3, 4, 4), noise(4, 4))
    for changed, role in [
        (Panel("A", sample, display=DisplaySettings(window=(0, 9 / 255))), "picture"),
        (Panel("A", sample, display=DisplaySettings(bands=(1,))), "picture"),
        (Panel("A", sample.replace(value_range=(0, 9))), "picture"),
        (Panel("A", sample.replace(classes={1: "cat"})), "mask"),
        (Panel("A", sample.replace(ignore=1)), "mask"),
    ]:
        send(writer, Panel("A", sample))
        assert list(send(writer, changed)[0]) == [role]


def test_a_new_tensor_is_never_taken_for_a_freed_one():
    writer = FrameWriter()
    for _ in range(50):
        assert "picture" in send(writer, Panel("A", Sample(torch.zeros(1, 2, 2))))[0]


def test_the_writer_keeps_no_picture_alive():
    writer, image = FrameWriter(), noise(3, 4, 4)
    send(writer, Panel("A", Sample(image)))
    image = weakref.ref(image)
    gc.collect()
    assert image() is None


@pytest.mark.parametrize("rows", [30, 300], ids=["few runs", "deflated"])
def test_a_mask_of_many_classes_survives(rows):
    ids = noise(rows, 40).long() * 1000 + torch.arange(40) - 5
    mask = send(FrameWriter(), Panel("A", Sample(noise(rows, 40), ids), show="mask"))[0]["mask"]
    runs = (mask["shortRuns"], "<u2") if rows == 30 else (zlib.decompress(mask["runs"]), "<u4")
    places, lengths = np.frombuffer(*runs).reshape(2, -1)
    assert [mask["classes"][place]["id"] for place in places.repeat(lengths)] == ids.flatten().tolist()


def test_a_probe_of_a_large_picture_gives_real_values_around_the_pixel():
    writer, image = FrameWriter(), torch.arange(1500 * 1000, dtype=torch.int32).view(1500, 1000)
    detail = send(writer, Panel("A", Sample(image), max_side=64), probes=[(0, 990, 700), (7, 0, 0)])[0][
        "detail"
    ]
    values = np.frombuffer(zlib.decompress(detail["values"]), detail["dtype"])
    assert values.size < image.numel() / 2
    assert values.reshape(detail["height"], -1)[700 - detail["top"], 990 - detail["left"]] == 700_990


def test_points_that_are_not_finite_leave_valid_json():
    shape = PanelShape([(float("nan"), 1), (-1.7e308, float("inf"))])
    assert "picture" in send(FrameWriter(), Panel("A", Sample(noise(2, 2)), shapes=[shape]))[0]


def test_only_the_html_and_code_widgets_parse_text_as_markup():
    pattern = re.compile(r"innerHTML|outerHTML|insertAdjacentHTML")
    scripts = (ROOT / "vizaug/static").rglob("*.js")
    assert [path.name for path in scripts for _ in pattern.findall(path.read_text("utf-8"))] == ["content.js"]
