"""The Audit page and the editor's badges, without a browser."""

import base64
import html
import io
import json
import multiprocessing
import re

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2
from viewing import OpenPage

import vizaug as va
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.examples import EXAMPLES
from vizaug.io.source import MemoryFile
from vizaug.views import cli_options
from vizaug.views.display import display_group
from vizaug.views.editor import badges
from vizaug.views.progress import Interrupted, reporting_to
from vizaug.views.recipe import Recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.volumes.state import VolumeRecipeState
from vizaug.views.widgets import Task
from vizaug.views.workspace import Workspace

TABS = ["Findings", "Checks", "Before and after", "Worst draws", "Step by step"]
TURN = Recipe.of([va.RandomFlip(), va.RandomRotation((30, 30))], mask_fill=0).with_enabled(
    "RandomFlip-1", False
)
RUN_LOADER = RepeatedDrawsCheck.run_loader


@pytest.fixture(autouse=True)
def _no_workers(monkeypatch):
    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", lambda self: ())


def png(name, pixels):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return MemoryFile(name, stream.getvalue())


def small(recipe=TURN, dtype=np.uint8, has_mask=True):
    workspace = Workspace(playground=RecipeState(recipe, user_set_fill=True), device="cpu")
    ids = (np.arange(48)[:, None] // 24 + np.arange(48) // 16).astype(np.uint8)
    workspace.store.add_pictures([png("a.png", (ids * 50 + 60).astype(dtype))])
    if has_mask:
        workspace.store.add_labels([png("a.png", ids)])
    return workspace


def audit_page(workspace, subject=None, draws=3, **options):
    workspace.controls("audit").set("draws", draws)
    workspace.choices["audit-subject"] = subject
    return OpenPage("audit", workspace=workspace, **options)


def failures(page):
    return [line for tab in TABS for line in page.choose("audit-tab", tab).alerts("error")]


def report(page):
    return json.loads(page.download("download-audit-json"))


def interrupt(page, status, count=1):
    """Runs the audit until it has reported `status` that often, as if the user then clicked something."""
    seen = []

    def listen(fraction, text):
        seen.append(status in text)
        if sum(seen) == count:
            raise Interrupted

    with pytest.raises(Interrupted), reporting_to(listen):
        page.screen.run_task(page.screen.pending_task())
    return page.refresh()


def test_the_page_opens_on_what_the_visitor_came_for(monkeypatch):
    def subject(workspace):
        return audit_page(workspace, run_tasks=False)["audit-subject"].value

    workspace = Workspace(device="cpu")
    assert subject(workspace) == "corners"
    workspace.playground.replace_recipe(TURN)
    assert subject(workspace) == "recipe"
    monkeypatch.setattr(
        cli_options, "pipeline", cli_options.CliPipeline("a.py:f", lambda image, mask: (image, mask))
    )
    assert subject(small()) == "given"


def test_a_fix_keeps_switched_off_steps_and_can_be_undone():
    page = audit_page(workspace := small()).click("fix fill-as-class RandomRotation")
    assert workspace.playground.recipe == TURN.with_mask_fill(255)
    assert "Padding takes a real class" not in page.text()
    assert page["audit-undo"].label == "Undo the fix: Set mask_fill=255"
    page.click("audit-undo")
    assert workspace.playground.recipe == TURN
    assert "audit-undo" not in page


@pytest.mark.parametrize("opens_a_draw_first", [False, True])
def test_after_two_fixes_of_an_example_one_undo_brings_back_the_users_recipe(opens_a_draw_first):
    workspace = Workspace(playground=RecipeState(TURN, user_set_fill=True), device="cpu")
    page = audit_page(workspace, "corners")
    if opens_a_draw_first:
        page.click("open fill-as-class RandomRotation").go_to("audit")
    page.click("fix fill-as-class RandomRotation").click("fix aliasing Resize")
    recipe = workspace.playground.recipe
    assert (recipe.mask_fill, recipe.step("Resize-1").antialias) == (255, True)
    assert recipe.undo() == TURN  # as in the Playground
    assert page["audit-undo"].label == "Undo 2 fixes"
    page.click("audit-undo")
    assert (workspace.playground.recipe, page["audit-subject"].value) == (TURN, "corners")


def test_undo_is_not_offered_for_another_pages_edit():
    page = audit_page(workspace := small()).click("fix fill-as-class RandomRotation")
    workspace.playground.replace_recipe(TURN.with_mask_fill(9))
    assert "audit-undo" not in page.refresh()


def test_a_double_click_applies_a_fix_once():
    page = audit_page(workspace := small(Recipe.of([va.RandomFlip(p=0), va.RandomFlip(p=0)])), "recipe")
    for _ in range(2):
        page.screen.apply("fix no-effect RandomFlip", None)
    assert list(workspace.playground.recipe.paths) == ["RandomFlip-2"]
    assert page.refresh().alerts() == []


@pytest.mark.parametrize(
    ("example", "check", "guilty"),
    [
        ("flips", "misaligned", "if torch.rand(1) < 0.5:"),
        ("smooth", "invented-labels", 'y = interpolate(y, 224, mode="bilinear")'),
        ("overflow", "wraparound", "image = image + shift"),
    ],
)
def test_a_function_shows_its_guilty_line_and_its_mended_form_passes(example, check, guilty):
    page = audit_page(workspace := Workspace(device="cpu"), example, draws=6)
    recipe, text = workspace.playground.recipe, html.unescape(page.text())
    assert re.findall(r"<del> *(.*)</del>", text) == [guilty]
    line = int(re.search(r"· line (\d+)", text)[1])
    assert text[text.index("<pre>") :].splitlines()[line - 1].startswith("<del>")
    assert f"def {EXAMPLES[example].mended.__name__}(" in text
    mended = report(page.click(f"fix {check}"))
    assert (mended["findings"], check in mended["passed"]) == ([], True)
    assert workspace.playground.recipe == recipe


def test_the_mended_function_is_offered_where_a_mask_of_two_classes_makes_the_fault_a_note():
    workspace = Workspace(device="cpu")
    workspace.store.open("tissue")
    page = audit_page(workspace, "smooth")
    assert report(page)["counts"] == {"error": 0, "warning": 0, "note": 1}
    assert page["fix invented-labels"].label == "Audit the mended function"


def test_the_one_stop_button_gives_the_report_so_far_and_the_audit_can_go_on():
    page = interrupt(audit_page(small(), "recipe", draws=5, run_tasks=False), "Draw 2 of 5")
    assert len(page.all(Task)) == 1
    assert "audit-subject" in page
    assert page["download-audit-json"].after_tasks
    stopped = report(page.click("audit-stop"))
    assert (stopped["draws"], stopped["passed"], page.all(Task)) == (2, [], [])
    page.run_tasks = True
    assert report(page.click("audit-resume")) == report(audit_page(small(), "recipe", draws=5))
    assert "audit-resume" not in page


def test_stop_reaches_into_the_run_of_loader_workers_and_ends_them(monkeypatch):
    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", RUN_LOADER)
    workspace, others = small(Recipe.of([va.RandomRotation(30)], 255)), set(multiprocessing.active_children())
    page = interrupt(audit_page(workspace, "recipe", run_tasks=False), "loader workers", count=8)
    assert "audit-resume" in page.click("audit-stop")
    assert set(multiprocessing.active_children()) <= others
    page.run_tasks = True
    assert "repeated-draws" in report(page.click("audit-resume"))["passed"]


def test_dragging_the_number_of_draws_starts_no_audit():
    page = audit_page(small(), "recipe").set("audit", "draws", [4], moving=True)
    assert page.screen.pending_task() is None
    assert report(page.refresh())["draws"] == 4


@pytest.mark.parametrize("is_foreign", [False, True])
def test_steps_are_named_as_on_the_cards_but_the_json_keeps_their_keys(is_foreign, monkeypatch):
    if is_foreign:
        steps = [v2.ToDtype(torch.float32, scale=True), *[v2.Normalize([0.5], [0.2])] * 2]
        monkeypatch.setattr(cli_options, "pipeline", cli_options.CliPipeline("a.py:f", v2.Compose(steps)))
    twice = Recipe.of([va.Normalize(0.5, 0.2), va.Normalize(0.5, 0.2)])
    page = audit_page(small(twice), "given" if is_foreign else "recipe")
    assert report(page)["findings"][0]["step"] == "Normalize-2"
    shown = [page.download("download-audit-html").decode()]
    shown += [json.dumps(page.choose("audit-tab", tab).frame["regions"]["results"]) for tab in TABS]
    shown = [re.sub("<[^>]*>", "", text) for text in shown]
    assert "Remove Normalize 2" in shown[0]
    assert "Before Normalize 2" in shown[1]
    assert not [text for text in shown if "Normalize-" in text]


def test_the_html_report_has_the_pages_window_and_the_stand_ins_note():
    workspace = small(Recipe.of([va.RandomFlip(p=0)]), np.uint16, has_mask=False)
    page = audit_page(workspace, "recipe")
    page.set(display_group(workspace, workspace.sample()).key, "window", [0, 510])
    first = re.search(r"base64,([^\"]+)", page.download("download-audit-html").decode())[1]
    levels = np.unique(Image.open(io.BytesIO(base64.b64decode(first))))
    assert levels.tolist() == [30, 55, 80, 105]
    assert b"not ground truth" in page.send("stand-in", True).download("download-audit-html")


def test_a_worst_draw_opens_in_the_playground_with_its_seed():
    page = audit_page(workspace := small(), "corners").choose("audit-tab", "Worst draws")
    seed = report(page)["statistics"]["worst_draws"][1]["seed"]
    page.send("audit-worst", {"click": [1, 0, 0, None]})
    assert (workspace.page, workspace.playground.seed) == ("playground", seed)
    assert workspace.playground.recipe.pipeline() == EXAMPLES["corners"].pipeline


def test_a_functions_draw_opens_step_by_step():
    page = audit_page(workspace := small(), "flips", draws=8)
    seed = report(page)["findings"][0]["seed"]
    page.click("open misaligned")
    assert workspace.controls("audit-viewed-seed")["seed"] == seed
    output, source = page["audit-run"].panels[1].sample, workspace.sample()
    assert output.image.equal(source.image) != output.mask.equal(source.mask)


@pytest.mark.parametrize(
    ("subject", "settings"),
    [
        ("recipe", {"recipe": Recipe()}),
        ("recipe", {"recipe": Recipe.of([va.RandomFlip(), va.RandomCrop(9000)])}),
        ("recipe", {"recipe": Recipe.of([va.RandomCrop(32), va.Normalize(0.5, 0.2), va.OneHot(4)])}),
        ("flips", {"has_mask": False}),
        ("smooth", {"dtype": np.uint16}),
    ],
    ids=["no steps", "cannot run", "planes", "no mask", "16 bits"],
)
def test_every_tab_copes(subject, settings):
    assert failures(audit_page(small(**settings), subject)) == []


def test_the_users_volumes_are_audited_with_the_volumes_recipe():
    voxels = np.random.default_rng(0).random((20, 24, 16), dtype=np.float32)
    workspace = Workspace(device="cpu")
    workspace.store.add_pictures([MemoryFile("v.nii", nibabel.Nifti1Image(voxels, np.eye(4)).to_bytes())])
    page = audit_page(workspace, "flips")
    assert failures(page) == []
    assert workspace.sample().size == (20, 24, 16)
    workspace.state(VolumeRecipeState).replace_recipe(Recipe.of([va.RandomFlip(p=0)]))
    page.choose("audit-tab", "Findings").choose("audit-subject", "recipe").click("open no-effect RandomFlip")
    assert (workspace.page, workspace.choices["volume-mode"]) == ("volumes", "Recipe")


def test_badges_cost_a_moving_frame_nothing(monkeypatch):
    page, runs = OpenPage("playground", workspace=small()), []
    quick = badges.quick_findings
    monkeypatch.setattr(badges, "quick_findings", lambda *given: runs.append(given) or quick(*given))
    page.workspace.playground.seed += 1
    for moving, expected_runs in ((True, 0), (False, 1), (False, 1)):
        shown = "fill-as-class" in json.dumps(page.refresh(moving).frame)
        assert (len(runs), shown) == (expected_runs, not moving)


def test_badges_run_with_the_recipes_partners():
    workspace = small(Recipe.of([va.Mosaic(48)], mask_fill=0))
    grey = workspace.sample()

    def shares(partner):
        workspace.playground.recipe = workspace.playground.recipe.with_partners([partner] * 3)
        return [each["message"] for each in badges.step_badges(workspace)["Mosaic-1"]]

    assert shares(grey) != shares(grey.replace(image=grey.image[:, :8], mask=grey.mask[:8]))


def test_a_data_set_is_audited_with_its_stand_in_masks():
    pixels = np.random.default_rng(0).integers(0, 255, (2, 4, 4, 3), np.uint8).repeat(12, 1).repeat(12, 2)
    workspace = Workspace(playground=RecipeState(TURN, user_set_fill=True), device="cpu")
    workspace.store.add_pictures([png(f"{name}.png", each) for name, each in zip("ab", pixels, strict=True)])
    workspace.store.stand_in = True
    page = audit_page(workspace, "recipe")
    assert "Padding takes a real class" in page.text()
    assert failures(page) == []
