"""The Lessons page: each lesson shows a common mistake beside the right way."""

import functools
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.mps_lock import lock_each_call
from vizaug.views import Page
from vizaug.views.callbacks import with_value
from vizaug.views.controls import control_group, current_display
from vizaug.views.dataset_store import STAND_IN_NOTE
from vizaug.views.lessons.lesson import Lesson
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.lessons.state import PATH, LessonsPageState, current_state
from vizaug.views.lessons.toolbar import controls_key, full_page_button, lesson_controls, save_menu, toolbar
from vizaug.views.text import escape_markdown, show_errors
from vizaug.views.viewer import plots, viewer
from vizaug.views.workspace import Workspace, current_workspace

_NEEDS_A_MASK = (
    "This lesson needs a mask, and your picture has none. Upload its labels under Picture, "
    "or make a stand-in by grouping its colours."
)


def lessons_page() -> None:
    st.html(Path(__file__).with_name("page.css"))
    workspace, state = current_workspace(), current_state()
    lesson = state.lesson
    with st.container(key="presenting" if state.is_presenting else "studying", gap="xsmall"):
        save_place = toolbar(workspace, state)
        _show_question(state)
        sample = workspace.store.sample()
        if lesson.needs_mask and sample.mask is None:
            st.info(_NEEDS_A_MASK, icon=":material/label_off:")
            st.button("Make a stand-in mask", on_click=setattr, args=(workspace.store, "stand_in", True))
            return
        picture = _get_picture(workspace, lesson)
        with save_place:
            save_menu(lesson, picture)
        _show_body(workspace, state, picture)


def _get_picture(workspace: Workspace, lesson: Lesson) -> LessonPicture:
    sample = workspace.store.sample()
    inputs = (sample, current_display(sample))
    return workspace.cached("lesson picture", (lesson, *inputs), lambda: lesson.make_picture(*inputs))


def _show_question(state: LessonsPageState) -> None:
    lesson = state.lesson
    key = f"guess-{lesson.name}"
    st.session_state[key] = state.guesses.get(lesson.name)
    with st.container(key="lesson-question", horizontal=True, wrap=False, vertical_alignment="center"):
        st.markdown(lesson.question, width="stretch")
        st.pills(
            "Your guess",
            lesson.guesses,
            key=key,
            on_change=with_value(key, functools.partial(state.guesses.__setitem__, lesson.name)),
            label_visibility="collapsed",
        )


def _show_body(workspace: Workspace, state: LessonsPageState, picture: LessonPicture) -> None:
    lesson, guess = state.lesson, state.guesses.get(state.lesson.name)
    pictures = st.container(key="lesson-pictures")
    with st.container(key="lesson-foot", horizontal=True, gap="medium"):
        with st.container(key="lesson-words", gap="xsmall"):
            controls_place = st.container(key="lesson-controls")
            if guess is None:
                with st.container(key="lesson-covered" if state.hides_results else "lesson-hint"):
                    st.caption("Pick a guess above, then move a slider to test it.")
            else:
                verdict = "Yes." if guess == lesson.answer else f"No: {lesson.answer.lower()}."
                st.markdown(f"**{verdict}** {lesson.why}")
        plot_place = st.container(key="lesson-plot")
        with st.container(key="lesson-code", gap="xsmall"):
            code_place = st.container()
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                full_page_button(workspace, state, picture)
                if notes := _picture_notes(workspace, lesson, picture):
                    st.caption(escape_markdown(" ".join(notes)), width="stretch")
    with pictures:
        _show_demo(lesson, controls_place, plot_place, code_place)


def _picture_notes(workspace: Workspace, lesson: Lesson, picture: LessonPicture) -> list[str]:
    is_stand_in = lesson.needs_mask and workspace.store.shows_stand_in()
    return ([] if lesson.reads_original else picture.notes) + ([f"{STAND_IN_NOTE}."] if is_stand_in else [])


@st.fragment
@lock_each_call()
@show_errors()
def _show_demo(
    lesson: Lesson, controls_place: DeltaGenerator, plot_place: DeltaGenerator, code_place: DeltaGenerator
) -> None:
    """The fragment that reruns when a slider moves. The images come first, so that they update soonest."""
    workspace = current_workspace()
    picture = _get_picture(workspace, lesson)
    controls = lesson_controls(lesson, picture)
    values, moving = controls.values, controls.moving
    with show_errors():
        demo = workspace.cached("lesson demo", (picture, values), lambda: lesson.demo(picture, **values))
        viewer(demo.panels, key=f"lesson-panels-{lesson.name}", moving=moving)
        with plot_place:
            plots([demo.plot], key=f"lesson-plot-{lesson.name}")
        # Syntax highlighting would slow a drag, so the code is updated only when the slider rests.
        if not moving or "lessons:code" not in st.session_state:
            st.session_state["lessons:code"] = lesson.full_code(demo)
        code_place.code(st.session_state["lessons:code"])
    with controls_place:
        control_group(controls.settings, key=controls_key(lesson), across=True)


PAGE = Page(7, "Lessons", PATH, lessons_page)
