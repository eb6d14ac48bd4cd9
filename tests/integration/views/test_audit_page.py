"""The Audit page's choices and the editor's badges, without a browser."""

import io

import nibabel
import numpy as np
import pytest
from PIL import Image
from streamlit.testing.v1 import AppTest

import vizaug as va
from vizaug.io.source import MemoryFile
from vizaug.views import cli_options, editor
from vizaug.views.audit.state import AuditSelection
from vizaug.views.audit.targets import default_target_id, list_targets
from vizaug.views.editor import badges, edits
from vizaug.views.playground import playground_editor_data
from vizaug.views.recipe import Recipe
from vizaug.views.recipe_state import RecipeState
from vizaug.views.workspace import Workspace

TABS = ["Findings", "Checks", "Before and after", "Worst draws", "Step by step"]
TURN = Recipe.of([va.RandomFlip(), va.RandomRotation((30, 30))], mask_fill=0).with_enabled(
    "RandomFlip-1", False
)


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


def page(workspace, subject=None):
    app = AppTest.from_string("from vizaug.views.audit import audit_page\naudit_page()", default_timeout=300)
    app.session_state["workspace"], app.session_state["audit-draws"] = workspace, 3
    app.session_state["audit:choices"] = AuditSelection(subject)
    return app.run()


def failures(app):
    found = []
    for tab in TABS:
        app.session_state["audit-tab"] = tab
        app.run()
        found += [each.value for each in (*app.exception, *app.error)]
    return found


def test_the_page_opens_on_what_the_visitor_came_for(monkeypatch):
    workspace = Workspace(device="cpu")
    assert default_target_id(list_targets(workspace.playground), workspace.playground) == "corners"
    workspace.playground.recipe = workspace.playground.recipe.record_edit(TURN)
    assert default_target_id(list_targets(workspace.playground), workspace.playground) == "recipe"
    monkeypatch.setattr(
        cli_options, "pipeline", cli_options.CliPipeline("a.py:f", lambda image, mask: (image, mask))
    )
    assert default_target_id(list_targets(workspace.playground), workspace.playground) == "given"


def test_a_fix_keeps_switched_off_steps_and_can_be_undone():
    app = page(workspace := small())
    app.button(key="apply-fix-0").click().run()
    assert workspace.playground.recipe == TURN.with_mask_fill(255)
    assert not [each for each in app.expander if "Padding" in each.label]
    app.button(key="audit-undo").click().run()
    assert workspace.playground.recipe == TURN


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
    assert failures(page(small(**settings), subject)) == []


def test_the_users_volumes_are_audited():
    voxels = np.random.default_rng(0).random((20, 24, 16), dtype=np.float32)
    workspace = Workspace(device="cpu")
    workspace.store.add_pictures([MemoryFile("v.nii", nibabel.Nifti1Image(voxels, np.eye(4)).to_bytes())])
    app = page(workspace, "flips")
    assert failures(app) == []
    assert workspace.sample().size == (20, 24, 16)


def test_badges_cost_a_moving_frame_nothing(monkeypatch):
    workspace, runs = small(), []
    quick = badges.quick_findings
    monkeypatch.setattr(badges, "quick_findings", lambda *given: runs.append(given) or quick(*given))
    monkeypatch.setattr(editor, "message_of", lambda _: None)
    for workspace.playground.moving, expected_runs in ((True, 0), (False, 1), (False, 1)):
        data = playground_editor_data(workspace, workspace.run_result())
        assert (len(runs), "badges" in data) == (expected_runs, not workspace.playground.moving)
    assert [each["check"] for each in data["badges"]["RandomRotation-1"]] == ["fill-as-class"]


def test_a_badges_fix_applies_once():
    workspace, fix = small(), {"op": "fix", "key": "RandomRotation-1", "check": "fill-as-class"}
    for id_ in "12":
        edits.apply_message(workspace.playground, {"id": id_, "edits": [fix], "moving": False}, workspace)
        assert workspace.playground.recipe == TURN.with_mask_fill(255)
    assert "no longer applies" in workspace.playground.edit_errors[None, None]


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
    app = page(workspace, "recipe")
    assert [each for each in app.expander if "Padding" in each.label]
    assert failures(app) == []
