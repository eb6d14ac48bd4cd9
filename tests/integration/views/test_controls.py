"""A control group's values and the display window, without a browser."""

import numpy as np
import pytest
import torch

import vizaug as va
from vizaug.pipeline.controls import Choice, Number, Span
from vizaug.render import DisplaySettings
from vizaug.views.controls import ControlGroup, Controls, ControlSpec
from vizaug.views.viewer.plots import Plot, Series, plot_to_json


def send(controls, name, value):
    Controls(controls).handle({"name": name, "value": value})


def slices(count):
    return {"slice": ControlSpec(Number("", 0, count - 1, whole=True), count // 2)}


@pytest.mark.parametrize(("value", "reason"), [(99, "at most 9"), (-1, "at least 0"), (2.5, "integer")])
def test_a_refused_value_is_explained_and_changes_nothing(value, reason):
    controls = ControlGroup("key", slices(10))
    send(controls, "slice", [7])
    send(controls, "slice", [value])
    assert controls["slice"] == 7
    assert reason in controls.describe()[0]["problem"]
    send(controls, "slice", [8])
    assert (controls["slice"], controls.describe()[0]["problem"]) == (8, "")


@pytest.mark.parametrize(("high", "ends"), [(2000, (1, 1024)), (30, (1, 30)), (1, None)])
def test_a_slider_ends_within_its_limits_and_one_value_has_none(high, ends):
    (field,) = ControlGroup(
        "key", {"side": ControlSpec(Number("", 1, high, whole=True, slider=(1, 1024)), 1)}
    ).describe()
    assert field["slider"] == (ends and {"min": ends[0], "max": ends[1], "step": 1})


def test_values_follow_limits_and_options_that_change():
    controls = ControlGroup("key", slices(100))
    controls.settings = slices(50)
    assert controls["slice"] == 25
    send(controls, "slice", [40])
    controls.settings = slices(10)
    assert controls["slice"] == 9

    controls.settings = {
        "class": ControlSpec(Choice("", (3, 5, 8)), 3),
        "range": ControlSpec(Span("", 0, 1), 0.5),
    }
    send(controls, "class", 2)
    assert controls.values == {"class": 8, "range": (0.5, 0.5)}
    controls.settings = {"class": ControlSpec(Choice("", (1, 2)), 1)}
    assert controls["class"] == 1


def test_one_display_fits_a_source_and_its_normalised_output():
    source = va.Sample(torch.arange(0, 240, 5, dtype=torch.uint8).view(4, 3, 4))
    output = va.Normalize([0.1, 0.2, 0.3, 0.4], [0.5, 0.4, 0.3, 0.2]).run(source).output
    expected = ((source.image[[3, 1, 0]].permute(1, 2, 0).numpy() - 51.0) / 0.6).clip(0, 255)
    for sample in (source, output):
        np.testing.assert_allclose(DisplaySettings((0.2, 0.8), (3, 1, 0)).to_rgb(sample), expected, atol=0.51)
    assert DisplaySettings(bands=(4,)).valid_bands(source) is None


def test_a_series_needs_a_y_for_each_x():
    with pytest.raises(va.InputError, match="3 x and 2 y"):
        plot_to_json(Plot("A", [Series([1, 2, 3], [1, 2])]))
