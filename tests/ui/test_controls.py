"""A strip's values and the display window, without a browser."""

import itertools

import numpy as np
import pytest
import torch

import vizaug as va
from vizaug.pipeline.controls import Choice, Number, Span
from vizaug.render import Display
from vizaug.ui.controls import Setting, Strip
from vizaug.ui.viewer.component import VIEWER
from vizaug.ui.viewer.plots import PLOTS, Plot, Series, plot_facts

_message_ids = itertools.count()


def send(strip, name, value):
    edit = {"op": "set", "key": None, "name": name, "value": value}
    strip.receive({"id": str(next(_message_ids)), "edits": [edit], "moving": True})


def slices(count):
    return {"slice": Setting(Number("", 0, count - 1, whole=True), count // 2)}


@pytest.mark.parametrize(("value", "reason"), [(99, "at most 9"), (-1, "at least 0"), (2.5, "integer")])
def test_a_refused_value_is_explained_and_changes_nothing(value, reason):
    strip = Strip(slices(10))
    send(strip, "slice", [7])
    send(strip, "slice", [value])
    assert strip["slice"] == 7
    assert reason in strip.describe()[0]["problem"]
    send(strip, "slice", [8])
    assert (strip["slice"], strip.describe()[0]["problem"], strip.moving) == (8, "", True)


@pytest.mark.parametrize(("high", "ends"), [(2000, (1, 1024)), (30, (1, 30)), (1, None)])
def test_a_slider_ends_within_its_limits_and_one_value_has_none(high, ends):
    (field,) = Strip({"side": Setting(Number("", 1, high, whole=True, slider=(1, 1024)), 1)}).describe()
    assert field["slider"] == (ends and {"min": ends[0], "max": ends[1], "step": 1})


def test_values_follow_limits_and_options_that_change():
    strip = Strip(slices(100))
    strip.settings = slices(50)
    assert strip["slice"] == 25
    send(strip, "slice", [40])
    strip.settings = slices(10)
    assert strip["slice"] == 9

    strip.settings = {"class": Setting(Choice("", (3, 5, 8)), 3), "range": Setting(Span("", 0, 1), 0.5)}
    send(strip, "class", 2)
    assert strip.values == {"class": 8, "range": (0.5, 0.5)}
    strip.settings = {"class": Setting(Choice("", (1, 2)), 1)}
    assert strip["class"] == 1


def test_one_display_fits_a_source_and_its_normalised_output():
    source = va.Sample(torch.arange(0, 240, 5, dtype=torch.uint8).view(4, 3, 4))
    output = va.Normalize([0.1, 0.2, 0.3, 0.4], [0.5, 0.4, 0.3, 0.2]).run(source).output
    expected = ((source.image[[3, 1, 0]].permute(1, 2, 0).numpy() - 51.0) / 0.6).clip(0, 255)
    for sample in (source, output):
        np.testing.assert_allclose(Display((0.2, 0.8), (3, 1, 0)).to_rgb(sample), expected, atol=0.51)
    assert Display(bands=(4,)).bands_of(source) is None


def test_a_series_needs_a_y_for_each_x():
    with pytest.raises(va.InputError, match="3 x and 2 y"):
        plot_facts(Plot("A", [Series([1, 2, 3], [1, 2])]))


@pytest.mark.parametrize("component", [VIEWER, PLOTS])
def test_joined_modules_declare_no_name_twice(component):
    starts = ("function ", "class ")
    lines = (line.removeprefix("export ") for line in component.script().splitlines())
    names = [line.split()[1].partition("(")[0] for line in lines if line.startswith(starts)]
    assert len(set(names)) == len(names) > 10
