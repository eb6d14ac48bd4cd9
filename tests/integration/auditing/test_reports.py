"""A report made by hand, as text, JSON and HTML."""

import base64
import dataclasses
import io
import json
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from PIL import Image

import vizaug as va
from vizaug.auditing.findings import Evidence, Finding
from vizaug.auditing.report import Report
from vizaug.auditing.reports import as_html, as_html_fragment, as_json
from vizaug.auditing.reports.images import evidence_png, pick_slice
from vizaug.auditing.statistics import (
    AuditStatistics,
    ClassShareChange,
    ObjectSizeBin,
    ValueHistogram,
    WorstDraw,
)

ODD = '"><img src=//x onerror=y><script>z</script>&amp;{0}'
GREY = va.Sample(torch.full((3, 8, 12), 90, dtype=torch.uint8))


def made(text="cat.png", evidence=None):
    finding = Finding(
        "misaligned",
        severity="error",
        step=f"Resize-1 {text}",
        message=f"The mask lies 0.5 px right of {text}.",
        fix=f"Use `nearest-exact` on {text}.",
        sample_index=3,
        sample_name=text,
        seed=17,
        _evidence=evidence or (Evidence(text, GREY),),
    )
    values = ValueHistogram(torch.tensor([0.0, 1, 2]), torch.tensor([[0.25, 0.75]]))
    statistics = AuditStatistics(
        {1: ClassShareChange(text, 0.25, 0.125)},
        (ObjectSizeBin("8–16 px", 8, 6), ObjectSizeBin("16–32 px", 0, 0)),
        0.155,
        values,
        values,
        torch.rand(4, 4),
        (WorstDraw(3, text, 17, text),),
    )
    return Report(
        findings=(finding, dataclasses.replace(finding, check="aliasing", severity="warning", step=None)),
        passed=("clipping",),
        not_checked={"keypoints": f"No points in {text}."},
        library="albumentations",
        steps=("Resize-1",),
        draws=20,
        seed=5,
        _arguments={f"Resize-1 {text}": f"Resize(name={text!r})"},
        _statistics=statistics,
    )


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def structure(self):
        """The tags and their attributes' names, without the spans that keep numbers whole."""
        return [(tag, list(given)) for tag, given in self.tags if given != {"class": "whole"}]


def pixels_of(png):
    return np.array(Image.open(io.BytesIO(png)))


def test_the_text_tells_each_finding_and_ends_on_the_verdict():
    lines = str(made()).splitlines()
    assert lines[:4] == [
        "ERROR [misaligned] in Resize-1 cat.png: Labels do not follow the image",
        "  The mask lies 0.5 px right of cat.png.",
        "  Fix: Use `nearest-exact` on cat.png.",
        "  Shown best by cat.png, seed 17",
    ]
    assert {"Passed: clipping", "  keypoints: No points in cat.png."} <= set(lines)
    assert lines[-1].startswith("1 error, 1 warning (Albumentations pipeline, 20 draws from seed 5")


def test_a_report_in_which_no_check_ran_does_not_read_as_clean():
    assert "Nothing was checked" in str(dataclasses.replace(made(), findings=(), passed=()))


def test_control_codes_and_stray_bytes_are_spelt_out():
    report = made("\x1b[2J\udcff")
    for text in (str(report), as_html(report, "\udcff")):
        assert rb"\x1b[2J\udcff" in text.encode()
    assert json.loads(as_json(report).encode())["findings"][0]["sample_name"] == "\x1b[2J\udcff"


def test_version_1_of_the_json_keeps_its_fields():
    record = json.loads(as_json(made("a")))
    assert record.pop("findings")[0] == {
        "check": "misaligned",
        "severity": "error",
        "step": "Resize-1 a",
        "message": "The mask lies 0.5 px right of a.",
        "fix": "Use `nearest-exact` on a.",
        "sample_index": 3,
        "sample_name": "a",
        "seed": 17,
    }
    assert record == {
        "format": "vizaug-audit",
        "version": 1,
        "library": "albumentations",
        "steps": ["Resize-1"],
        "draws": 20,
        "seed": 5,
        "counts": {"error": 1, "warning": 1, "note": 0},
        "passed": ["clipping"],
        "not_checked": {"keypoints": "No points in a."},
        "statistics": {
            "classes": [{"id": 1, "name": "a", "before": 0.25, "after": 0.125}],
            "objects": [
                {"size": "8–16 px", "seen": 8, "lost": 6},
                {"size": "16–32 px", "seen": 0, "lost": 0},
            ],
            "padding": 0.155,
            "worst_draws": [{"sample_index": 3, "sample_name": "a", "seed": 17, "why": "a"}],
        },
    }


def test_a_users_text_adds_no_tag_and_the_file_refers_to_nothing():
    html = as_html(made(ODD), ODD)
    odd, plain = Parsed(html), Parsed(as_html(made(), "set"))
    assert odd.structure() == plain.structure()
    assert f"The mask lies 0.5 px right of {ODD}." in odd.text
    links = [given[name] for _, given in odd.tags for name in ("src", "href") if name in given]
    assert len(links) == 3
    assert all(link.startswith("data:image/png;base64,") for link in links)
    assert not any(word in html for word in ("url(", "@import", "<script"))
    assert (pixels_of(base64.b64decode(links[0].partition(",")[2])) == 90).all()


def test_the_html_has_the_statistics_and_so_has_the_fragment():
    for html in (as_html(made()), as_html_fragment(made())):
        text = Parsed(html).text
        assert all(figure in text for figure in ("25%", "12.5%", "6 of 8", "75%", "15.5%", "✖ Error"))


@pytest.mark.parametrize(
    "number", ["0.0031%", "-2.15", "−11.4", "1.5e-05", "12,345", "8–16 px", "3 × 224 × 224"]
)
def test_a_number_is_kept_on_one_line(number):
    assert f'right of <span class="whole">{number}</span>.' in as_html(made(number))


def test_one_marked_line_survives_the_shrinking_of_a_large_picture():
    marked = torch.zeros(1536, 1536, dtype=torch.bool)
    marked[:, 401] = True
    shown = pixels_of(
        evidence_png(Evidence("", va.Sample(torch.zeros(1536, 1536, dtype=torch.uint8)), marked))
    )
    assert np.flatnonzero(shown.any((0, 2))).tolist() == [100]


def test_a_volume_is_shown_where_the_fault_is():
    volume = torch.arange(6, dtype=torch.uint8).view(1, 6, 1, 1).expand(1, 6, 4, 4)
    title, sample, marked = pick_slice(Evidence("Output", va.Sample(volume, volume[0]), volume[0] == 5))
    assert title == "Output, slice 5"
    assert (sample.image.unique().tolist(), sample.mask.unique().tolist(), marked.all()) == ([5], [5], True)


@pytest.mark.parametrize(
    "sample",
    [
        va.Sample(torch.full((2, 5, 7), torch.nan), torch.full((5, 7), torch.inf)),
        va.Sample(torch.zeros(1, 1, 2000, dtype=torch.uint16), torch.rand(1, 2000)),
        GREY.replace(
            boxes=[[-1e30, 0, torch.inf, 4], [1, 1, 1e30, 4]], keypoints=[[[torch.nan, 1, 1]], [[2, 2, 1]]]
        ),
    ],
    ids=["not finite", "one row", "wild objects"],
)
def test_broken_evidence_can_be_drawn(sample):
    assert pixels_of(evidence_png(Evidence("", sample))).shape[1:] == (384, 3)
