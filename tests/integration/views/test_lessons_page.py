"""The Lessons page under Streamlit's AppTest: addresses, the user's pictures, and the full pages."""

import io

import pytest
from PIL import Image
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash
from support import ROOT

from vizaug.io.source import MemoryFile
from vizaug.views.lessons.lesson import all_lessons


def turn_to_lessons(app):
    app._page_hash = calc_hash("lessons")  # AppTest.switch_page knows only pages that are files
    return app.run()


@pytest.fixture
def visit(restore_threads):
    def run(**query):
        app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300)
        app.query_params.update(query)
        return turn_to_lessons(app)

    return run


def test_an_unknown_lesson_gets_a_message_and_the_first(visit):
    app = visit(lesson="nope")
    assert "There is no lesson" in app.toast[0].value
    assert app.selectbox(key="lesson-title").value == "tensor"


def test_every_set_up_arrives_on_its_page_and_leaves_the_next_lesson_its_sample(visit):
    app = visit()
    workspace, state = app.session_state["workspace"], app.session_state
    for name, lesson in all_lessons().items():
        turn_to_lessons(app).selectbox(key="lesson-title").set_value(name).run()
        assert workspace.store.open_id == lesson.default_sample
        controls = state[f"lesson-strip-{name}:strip"]
        setup = lesson.setup(lesson.make_picture(workspace.store.sample()), **controls.values)
        before = workspace.playground.recipe.without_history()
        app.button(key="lesson-open").click().run()
        assert [each.value for each in (*app.error, *app.exception)] == [], name
        assert "lesson-open" not in [button.key for button in app.button]
        if setup.sample is None:
            assert workspace.store.open_id == lesson.default_sample
        else:
            opened = workspace.store.sample()
            assert opened.mask.equal(setup.sample.mask)
            assert (opened.classes, opened.ignore) == (setup.sample.classes, setup.sample.ignore)
        assert {key: state[key] for key in setup.widgets} == setup.widgets
        for key, values in setup.control_groups.items():
            assert {each: state[f"{key}:strip"][each] for each in values} == values, name
        if setup.recipe is not None:
            assert workspace.playground.recipe.pipeline() == setup.recipe.replace(mask_fill=255)
            assert workspace.playground.recipe.undo().without_history() == before


def test_a_picture_without_a_mask_is_told_so_and_can_get_a_stand_in(visit):
    app = visit(lesson="padding")
    Image.radial_gradient("L").save(stream := io.BytesIO(), "PNG")
    store = app.session_state["workspace"].store
    store.add_pictures([MemoryFile("mine.png", stream.getvalue())])
    assert "needs a mask" in app.run().info[0].value
    next(button for button in app.button if "stand-in" in button.label).click().run()
    assert (len(app.info), len(app.error), len(app.code)) == (0, 0, 1)
    assert any("not ground truth" in caption.value for caption in app.caption)
    app.button(key="lesson-next").click().run()
    assert store.sample().name == "mine.png"
    next(button for button in app.button if button.label == "Sample").click().run()
    assert store.open_id == "nuclei"
