"""The buttons around a lesson: navigation, choosing the picture, saving, and opening it on another page."""

import functools
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.sample import Sample
from vizaug.io.datasets import Labels
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_npy, encode_png
from vizaug.pipeline import nesting
from vizaug.views import all_pages
from vizaug.views.callbacks import with_value
from vizaug.views.controls import ControlGroup, display_controls, get_control_group
from vizaug.views.data_picker import data_picker
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.lessons.lesson import Lesson, all_lessons
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.lessons.slides import encode_figure, encode_sweep_gif
from vizaug.views.lessons.state import LessonsPageState
from vizaug.views.recipe import Recipe
from vizaug.views.text import show_errors
from vizaug.views.workspace import Workspace

_CLICKER_SCRIPT = Path(__file__).with_name("clicker.js").read_text(encoding="utf-8")


def controls_key(lesson: Lesson) -> str:
    return f"lesson-strip-{lesson.name}"


def lesson_controls(lesson: Lesson, picture: LessonPicture) -> ControlGroup:
    return get_control_group(controls_key(lesson), lesson.controls_for(picture))


def toolbar(workspace: Workspace, state: LessonsPageState) -> DeltaGenerator:
    """Shows the toolbar. Returns the container for `save_menu`, which needs the picture chosen here."""
    store, lesson = workspace.store, state.lesson
    store.set_page_default(lesson.default_sample, volumes=False)
    _close_temp_upload(store, state)
    if state.auto_opened_id != store.open_id:
        state.auto_opened_id = None
    elif state.auto_opened_id != lesson.default_sample:
        _open_default_sample(workspace, state)
    row = functools.partial(st.container, horizontal=True, wrap=False, gap="xsmall")
    with row(key="lesson-bar", vertical_alignment="center"):
        _show_navigation(state)
        with row(key="lesson-tools", vertical_alignment="center", width="content"):
            st.session_state["lesson-cover"] = state.hides_results
            st.toggle(
                "Guess first",
                key="lesson-cover",
                on_change=with_value("lesson-cover", functools.partial(setattr, state, "hides_results")),
            )
            if store.open_id != lesson.default_sample:
                st.button(
                    "Sample",
                    icon=":material/undo:",
                    help="Show each lesson on its own sample again. Your data stays under Picture.",
                    on_click=_open_default_sample,
                    args=(workspace, state),
                )
            st.button(
                "Picture",
                key="lesson-picture",
                icon=":material/image:",
                type="primary" if state.is_picker_open else "secondary",
                on_click=setattr,
                args=(state, "is_picker_open", not state.is_picker_open),
            )
            save_place = st.container(width="content")
        st.button(
            "Leave" if state.is_presenting else "Present",
            key="lesson-present",
            icon=":material/close_fullscreen:" if state.is_presenting else ":material/open_in_full:",
            on_click=setattr,
            args=(state, "is_presenting", not state.is_presenting),
        )
    # Not in a popover: while that is closed its widgets keep old values, and would send them back.
    with st.container(key="lesson-chooser", horizontal=True, border=True):
        if state.is_picker_open and not state.is_presenting:
            with st.container(width=320), show_errors():
                data_picker(workspace, default_sample=lesson.default_sample)
            with st.container(width=320), show_errors():
                display_controls(store.sample())
    return save_place


def _open_default_sample(workspace: Workspace, state: LessonsPageState) -> None:
    """Opens the lesson's default sample, and records that the next lesson may replace it with its default."""
    workspace.store.open(state.lesson.default_sample)
    state.auto_opened_id = state.lesson.default_sample


def _open_temp_upload(store: DatasetStore, state: LessonsPageState, sample: Sample) -> None:
    """Opens a sample as a temporary upload, which is the only way to pass data to another page."""
    assert sample.mask is not None
    before, name = store.open_id, f"lesson_{state.lesson.name}"
    files = {f"{name}.png": encode_png(sample.image), f"{name}_mask.npy": encode_npy(sample.mask)}
    store.add_pictures([MemoryFile(*file) for file in files.items()])
    if store.open_id != before:  # otherwise the upload failed, and the data picker shows why
        store.set_labels(Labels(kind="ids", classes=sample.classes, ignore=sample.ignore))
        state.temp_upload = (store.open_id, before)


def _close_temp_upload(store: DatasetStore, state: LessonsPageState) -> None:
    if state.temp_upload and state.temp_upload[0] == store.open_id:
        store.close()
        store.open(state.temp_upload[1])
    state.temp_upload = None


def _show_navigation(state: LessonsPageState) -> None:
    lessons = all_lessons()
    names = list(lessons)
    index = names.index(state.lesson.name)

    def go_to(name: str) -> None:
        state.lesson = lessons[name]

    def step(by: int) -> None:
        go_to(names[min(max(names.index(state.lesson.name) + by, 0), len(names) - 1)])

    for title, by in (("Previous", -1), ("Next", 1)):
        is_at_end = not 0 <= index + by < len(names)
        st.button(title, key=f"lesson-{title.lower()}", disabled=is_at_end, on_click=step, args=(by,))
    with st.container(key="lesson-clicker"):
        st.html(f"<script>{_CLICKER_SCRIPT}</script>", unsafe_allow_javascript=True)
    st.session_state["lesson-title"] = state.lesson.name
    st.selectbox(
        "Lesson",
        names,
        format_func=lambda name: f"{names.index(name) + 1}. {lessons[name].title}",
        key="lesson-title",
        on_change=with_value("lesson-title", go_to),
        label_visibility="collapsed",
        filter_mode=None,
    )


def save_menu(lesson: Lesson, picture: LessonPicture) -> None:
    """The download buttons. A file is made only on a click, from the controls' values at that time."""
    controls, source = lesson_controls(lesson, picture), (picture.original, picture.display)

    def make(suffix: str) -> bytes:
        # Made again, since a picture that the button kept alive would not count towards the memory budget.
        fresh_picture = lesson.make_picture(*source)
        if suffix == "gif":
            return encode_sweep_gif(lesson, fresh_picture, controls.values)
        return encode_figure(lesson, fresh_picture, controls.values, suffix)

    swept = next(iter(lesson.settings.values())).label
    titles = {suffix: f"Figure, {suffix.upper()}" for suffix in ("png", "pdf", "svg")}
    with st.popover("Save", icon=":material/download:", key="lesson-save"), st.container(gap="xsmall"):
        for suffix, title in (titles | {"gif": f"Sweep of “{swept}”, GIF"}).items():
            st.download_button(
                title,
                functools.partial(make, suffix),
                file_name=f"lesson_{lesson.name}.{suffix}",
                key=f"lesson-save-{suffix}",
                on_click="ignore",
                width="stretch",
            )


def full_page_button(workspace: Workspace, state: LessonsPageState, picture: LessonPicture) -> None:
    lesson = state.lesson
    setup = lesson.setup(picture, **lesson_controls(lesson, picture).values)
    warning = "This replaces your recipe. The Playground's Undo brings it back."
    tooltip = None if setup.recipe is None else warning
    if not st.button(f"Open in {setup.page}", key="lesson-open", icon=":material/open_in_new:", help=tooltip):
        return
    if workspace.store.open_id == lesson.default_sample:
        _open_default_sample(workspace, state)  # or the other page would open its default sample
    if setup.sample is not None:
        _open_temp_upload(workspace.store, state, setup.sample)
    if setup.recipe is not None:
        recipe, steps = workspace.playground.recipe, nesting.children(setup.recipe) or ()
        fill = recipe.mask_fill if setup.recipe.mask_fill is None else setup.recipe.mask_fill
        workspace.playground.recipe = recipe.record_edit(Recipe.of(steps, fill))
    if setup.seed is not None:
        workspace.playground.seed = setup.seed
    for key, values in setup.control_groups.items():
        controls = get_control_group(key)
        controls.reset()
        for name, value in values.items():
            controls.set(name, value)
    st.session_state.update(setup.widgets)
    next(page for page in all_pages() if page.title == setup.page).switch_to()
