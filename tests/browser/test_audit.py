"""The Audit page and the Playground's badges in Chromium, on a data set and a torchvision pipeline."""

import dataclasses
import json

import numpy as np
import pytest
import torch
from browser import (
    canvas_pixels,
    chromium,
    download,
    picture,
    require_chromium,
    serve,
    visit,
    wait_for_python,
    wait_until_drawn,
    widget,
)
from PIL import Image
from playwright.sync_api import expect
from torchvision.transforms.v2 import functional

import vizaug as va
from vizaug.auditing.auditor import Audit
from vizaug.auditing.examples import EXAMPLES
from vizaug.auditing.reports import as_html_fragment
from vizaug.auditing.statistics import AuditStatistics, ClassShareChange, ObjectSizeBin

SCRIPT = """
from torchvision.transforms import v2

transform = v2.Compose([v2.CenterCrop(64), v2.RandomRotation((30, 30))])
"""
BROKEN_NUMBERS = r"""() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const [range, broken] = [new Range(), []];
  while (texts.nextNode()) {
    for (const found of texts.currentNode.data.matchAll(/\b\d[\d.,–]*%?/g)) {
      range.setStart(texts.currentNode, found.index);
      range.setEnd(texts.currentNode, found.index + found[0].replace(/[.,]$/, "").length);
      if (range.getClientRects().length > 1) broken.push(found[0]);
    }
  }
  return broken;
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    ids = (np.arange(96)[:, None] // 48 + np.arange(96) // 32).astype(np.uint8)
    for number in range(3):
        pixels = np.stack([ids * 40 + 30 + 20 * number, ids.T * 50 + 20, np.full_like(ids, 128)], -1)
        for kind, values in (("images", pixels), ("masks", ids)):
            (folder / "data" / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(values).save(folder / "data" / kind / f"![{number}](x).png")
    (folder / "train.py").write_text(SCRIPT)
    return folder


@pytest.fixture(scope="module")
def page(folder):
    require_chromium()
    flags = [str(folder / "data"), "--pipeline", f"{folder}/train.py:transform"]
    with serve(flags=flags) as address, chromium() as browser, visit(browser, f"{address}/audit") as page:
        yield page


def button(page, name):
    return page.get_by_role("button", name=name)


def set_draws(page, draws):
    box = page.get_by_role("spinbutton", name="Draws")
    box.fill(str(draws))
    box.press("Enter")


def report(page, words):
    """The JSON download, once the verdict has these words."""
    expect(page.locator(".verdict")).to_contain_text(words)
    wait_for_python(page)
    return json.loads(download(page, "download-audit-json")[1])


def test_a_foreign_pipeline_is_audited_and_shown_as_it_runs(page, folder):
    first = report(page, "torchvision pipeline")["findings"][0]
    assert (first["check"], first["step"]) == ("fill-as-class", "RandomRotation-1")
    picture(page, "After RandomRotation").wait_for()
    expect(page.locator('img[src$="x"]')).to_have_count(0)
    expect(button(page, "Apply the fix")).to_have_count(0)

    button(page, "Open this draw step by step").click()
    wait_until_drawn(page)
    picture(page, "CenterCrop").wait_for()
    source = va.open_dataset(folder / "data")[first["sample_index"]].image
    wanted = functional.rotate(functional.center_crop(source, [64]), 30)  # nearest, where ours is bilinear
    assert torch.equal(torch.tensor(canvas_pixels(picture(page, "Output"))), wanted.permute(1, 2, 0))

    page.get_by_role("tab", name="Before and after").click()
    for title in ("Where patches fall", "Values after"):
        picture(page, title).wait_for()
    page.get_by_role("tab", name="Findings").click()


def test_the_html_report_breaks_no_number_in_a_narrow_window(page):
    statistics = AuditStatistics(
        {1: ClassShareChange("a_long_name" * 4, 0.000031, 0.99994)}, (ObjectSizeBin("16–32 px", 123456, 7),)
    )
    long_numbers = dataclasses.replace(
        Audit(va.Resize(8), va.Sample(torch.zeros(8, 8))).report(), _statistics=statistics
    )
    with page.context.new_page() as tab:
        tab.set_content(download(page, "download-audit-html")[1].decode() + as_html_fragment(long_numbers))
        expect(tab.locator("dl").first).to_contain_text("CenterCrop(size=(64, 64))")
        for width in (280, 400, 700):
            tab.set_viewport_size({"width": width, "height": 600})
            assert tab.evaluate(BROKEN_NUMBERS) == []
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
    page.bring_to_front()


def test_a_stopped_audit_passes_nothing(page):
    set_draws(page, 10_000)
    expect(widget(page, "audit-stop")).to_contain_text("of 10000")
    button(page, "Stop").click()
    button(page, "carry on").wait_for()
    stopped = report(page, "not checked")
    assert 0 < stopped["draws"] < 10_000
    assert stopped["passed"] == []
    set_draws(page, 4)
    expect(page.locator(".verdict")).to_contain_text("4 draws")


def test_a_draw_opens_in_the_playground_whose_badge_mends_it(page, folder):
    page.get_by_role("combobox", name="Pipeline").select_option(label="Example: a hasty recipe")
    first = report(page, "vizaug pipeline")["findings"][0]
    button(page, "Open this draw in the Playground").click()
    badge = page.get_by_role("listitem", name="RandomRotation").locator(".badge")
    expect(badge).to_contain_text("Padding takes a real class")
    wait_until_drawn(page)
    sample = va.open_dataset(folder / "data")[first["sample_index"]]
    wanted = EXAMPLES["corners"].pipeline.run(sample, seed=first["seed"]).output.image
    np.testing.assert_array_equal(canvas_pixels(picture(page, "Output")), wanted.permute(1, 2, 0))

    badge.get_by_role("button", name="Fix").click()
    expect(badge).to_have_count(0)
    expect(page.get_by_role("spinbutton", name="mask fill")).to_have_value("255")
    page.keyboard.press("Control+z")
    expect(badge).to_have_count(1)


def test_a_report_waits_for_the_audit_that_a_typed_value_starts(page):
    page.get_by_role("link", name="Audit").click()
    widget(page, "download-audit-json").wait_for()
    wait_for_python(page)
    page.get_by_role("spinbutton", name="Draws").fill("7")
    with page.expect_download() as started:
        widget(page, "download-audit-json").click(delay=300)
    assert json.loads(started.value.path().read_text())["draws"] == 7
