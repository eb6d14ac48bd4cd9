"""The figures in findings and statistics, against a plain count."""

import inspect
import re

import monai.transforms as M
import pytest
import torch
from audit_samples import three_squares
from torchvision.transforms import v2

import vizaug as va
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.examples import flip
from vizaug.auditing.quick_checks import quick_findings
from vizaug.auditing.replay import replay_draw
from vizaug.auditing.reports import charts
from vizaug.auditing.statistics import AuditStatistics, ClassShareChange
from vizaug.core.text import percent

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def _no_workers(monkeypatch):
    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", lambda self: ())


def message(findings, check):
    (text,) = (each.message for each in findings if each.check == check)
    return text


def test_lost_objects_and_padding_are_counted_in_every_draw():
    pipeline, sample = v2.RandomCrop(48, padding=8), three_squares()
    statistics = va.audit(pipeline, sample, 45)._statistics
    masks = [replay_draw(pipeline, [sample], 0, seed).output.mask for seed in range(45)]
    assert sum(band.seen for band in statistics.objects) == 3 * 45
    lost = sum(class_id not in mask for mask in masks for class_id in (1, 3, 5))
    assert sum(band.lost for band in statistics.objects) == lost
    assert "over 45 draws" in charts.lost_objects_html(statistics)
    ones = sample.replace(mask=torch.ones_like(sample.mask))
    shown = torch.stack([replay_draw(pipeline, [ones], 0, seed).output.mask for seed in range(45)])
    assert statistics.padding == pytest.approx(1 - shown.float().mean())


def test_class_shares_show_the_largest_changes():
    classes = {id_: ClassShareChange(f"rare {id_}", 0.001, 0.0001) for id_ in range(1, 30)}
    assert "background" in charts.class_shares_html(
        AuditStatistics({0: ClassShareChange("background", 0.1, 0.18), **classes})
    )


def test_a_class_of_few_pixels_keeps_its_share_in_a_large_mask():
    mask = torch.zeros(400, 400, dtype=torch.int64)
    mask[1:3, 1:3] = 1
    statistics = va.audit(va.RandomVerticalFlip(1), va.Sample(mask[None].byte(), mask), 1)._statistics
    assert statistics.classes[1][1:] == (4 / 400**2,) * 2
    assert statistics.worst == ()


def test_each_way_of_parting_has_its_own_count():
    sample = three_squares()
    outputs = [replay_draw(flip, [sample], 0, seed).output for seed in range(20)]
    stays = [(each.image.equal(sample.image), each.mask.equal(sample.mask)) for each in outputs]
    text = message(va.audit(flip, sample, 20).findings, "misaligned")
    assert re.search(rf"the mask stays in (at least )?{stays.count((False, True))}\b", text)
    assert re.search(rf"the image stays in (at least )?{stays.count((True, False))}\b", text)
    assert "of 20 draws" in text


def test_a_range_in_a_message_is_that_of_all_pixels():
    image = torch.arange(300 * 300).remainder(100).add(50).view(1, 300, 300).byte()
    image[0, 1, 1], image[0, 2, 2] = 3, 250
    report = va.audit(lambda image, mask: (image * 5.0, mask), va.Sample(image), 1)
    assert "from 3 to 250, and gives 15 to 1250" in message(report.findings, "value-range")


def test_the_share_of_padding_is_that_of_the_draw_with_its_partners():
    ones = three_squares().replace(mask=torch.full((112, 112), 2, dtype=torch.uint8))
    narrow = va.Sample(ones.image[:, :20], ones.mask[:20])
    pipeline = va.Compose([va.Mosaic(112)], mask_fill=0)
    mask = pipeline.run(ones, seed=0, partners=[narrow] * 3).output.mask
    alone = pipeline.run(ones, seed=0, partners=[ones] * 3).output.mask
    share = percent(float((mask == 0).float().mean()))
    assert share != percent(float((alone == 0).float().mean()))
    assert f" {share} of the mask" in message(
        quick_findings(pipeline, ones, 0, [narrow] * 3), "fill-as-class"
    )


def divide(image, *mask):
    return 1 // 0


@pytest.mark.parametrize(
    "pipeline",
    [divide, v2.Compose([divide]), va.Compose([divide]), M.Compose([M.Lambdad("image", divide)])],
    ids=["function", "torchvision", "vizaug", "monai"],
)
def test_a_failure_names_the_users_file_and_line(pipeline):
    line = inspect.getsourcelines(divide)[1] + 1
    assert f"test_figures.py, line {line})" in message(
        va.audit(pipeline, three_squares(), 1).findings, "fails"
    )


def test_a_failure_within_a_library_names_the_line_that_called_it():
    def crop(image, mask):
        return v2.RandomCrop(500)(image), mask

    line = inspect.getsourcelines(crop)[1] + 1
    assert f"test_figures.py, line {line})" in message(va.audit(crop, three_squares(), 1).findings, "fails")
    text = message(va.audit(v2.RandomCrop(500), three_squares(), 1).findings, "fails")
    assert re.search(r"torchvision.*\.py, line \d+\)", text)
