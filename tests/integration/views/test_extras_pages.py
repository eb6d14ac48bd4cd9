"""Extras, oriented boxes, roles and several labels in the app, without a browser."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import torch
from viewing import OpenPage

import vizaug as va
from vizaug.io.writing import encode_png
from vizaug.views.masks.balance import ClassCounts

LAYOUTS = Path(__file__).parents[2] / "data" / "layouts"


def uploaded(case, tmp_path, page="playground"):
    archive = shutil.make_archive(tmp_path / case, "zip", LAYOUTS / case / "data")
    return OpenPage(page).upload("upload-pictures", {f"{case}.zip": Path(archive).read_bytes()})


def test_the_extras_are_shown_beside_the_output_sent_once_and_exported():
    page = OpenPage(query="v=1&sample=toys")
    panels, output = page["panels"].panels, page.workspace.run_result().run.output
    assert [panel.title for panel in panels] == ["Source", "Output", "Mask", *output.extras, "One-hot"]
    assert {panel.space for panel in panels[1:]} == {"output"}
    assert not page.refresh().frame["assets"]
    page.choose(page_tabs(page), "Export")
    with np.load(io.BytesIO(page.download("download-extras-npz"))) as saved:
        assert list(saved) == ["next frame", "depth", "flow"]
        assert all(np.array_equal(saved[name], it.data, equal_nan=True) for name, it in output.extras.items())


def page_tabs(page):
    return next(widget.key for widget in page.widgets if getattr(widget, "style", "") == "tabs")


def test_a_draws_thumbnail_has_the_outputs_oriented_boxes_at_its_own_scale():
    page = OpenPage(query="v=1&sample=toys&seed=0")
    small = page.choose(page_tabs(page), "Draws")["draws"].panels[0].sample
    output = page.workspace.run_result().run.output
    assert torch.allclose(
        small.oriented_boxes * output.size[0] / small.size[0], output.oriented_boxes, atol=0.01
    )
    assert small.skeleton == output.skeleton


def test_a_role_is_corrected_stored_and_undone(tmp_path):
    page = uploaded("depth_folder", tmp_path).click("open-labels").choose("dialog-tab", "Roles")
    (group,) = (row.group for row in page.workspace.store.data.roles if row.role == "values")
    page.choose(f"role {group}", "Not used").click("labels-apply")
    assert not page.workspace.sample().extras
    assert "data-dialog" not in page
    saved = page.click("open-labels").choose("dialog-tab", "Roles").download("labels-download")
    assert json.loads(saved)["roles"] == {group: "unused"}
    assert page.click("labels-undo").workspace.sample().extras


def test_class_balance_counts_each_of_a_pictures_labels():
    counts = ClassCounts()
    for label in (torch.tensor([1.0, 0, 1]), torch.tensor([0.0, 0, 1]), torch.zeros(3)):
        counts.add(va.Sample(torch.zeros(2, 2), label=label))
    assert counts.pictures == {0: 1, 2: 2}


def test_roles_that_change_the_samples_can_be_browsed_and_outlast_a_later_correction(tmp_path):
    page = uploaded("change_pairs", tmp_path).click("open-labels").choose("dialog-tab", "Roles")
    page.choose("role A", "A second picture").choose("role B", "The picture").click("labels-apply")
    store = page.send("data-search", "B/train_2").workspace.store
    page.click("open-labels").send("label-name-0", "unchanged").click("labels-apply")
    sample = store.sample()
    assert (sample.name, list(sample.extras), sample.classes[0]) == (
        "train/B/train_2.png",
        ["A"],
        "unchanged",
    )


def test_a_role_that_the_files_do_not_settle_is_pointed_out_until_it_is_confirmed():
    noise = torch.randint(256, (4, 1, 24, 32), generator=torch.Generator().manual_seed(0)).byte()
    names = [f"{folder}/{name}.png" for folder in ("first", "second") for name in "xy"]
    page = OpenPage().upload("upload-pictures", dict(zip(names, map(encode_png, noise), strict=True)))
    assert "Please check" in page.click("open-roles").text()
    assert "open-roles" not in page.click("labels-apply")


def test_a_volumes_extra_takes_the_place_of_the_output():
    page = OpenPage("volumes")
    store, values = page.workspace.store, torch.rand(12, 12, 12)
    volume = va.Sample(values[None], extras={"dose": va.Extra(values + 50, "values")})
    store.sample = lambda: volume
    panel = page.refresh().choose("volume-extra", "dose")["volume-views"].panels[-1]
    assert panel.title.startswith("dose")
    assert panel.sample.image.nan_to_num(50).min() >= 50
    assert not page.alerts("error")
