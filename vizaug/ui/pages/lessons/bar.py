"""The buttons around a lesson: moving through the course, the picture, saving, and the full page."""

import functools
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vizaug.core.sample import Sample
from vizaug.io.datasets import Labels
from vizaug.io.source import MemoryFile
from vizaug.io.writing import encode_npy, encode_png
from vizaug.pipeline import nesting
from vizaug.ui.callbacks import with_value
from vizaug.ui.controls import Strip, display_controls, strip_of
from vizaug.ui.data_picker import data_picker
from vizaug.ui.pages import all_pages
from vizaug.ui.pages.lessons.lesson import Lesson, all_lessons
from vizaug.ui.pages.lessons.picture import Picture
from vizaug.ui.pages.lessons.slides import figure_file, sweep_gif
from vizaug.ui.pages.lessons.visit import Visit
from vizaug.ui.recipe import Recipe
from vizaug.ui.shelf import Shelf
from vizaug.ui.text import failures_as_messages
from vizaug.ui.workspace import Workspace

_CLICKER = Path(__file__).with_name("clicker.js").read_text(encoding="utf-8")


def strip_key(lesson: Lesson) -> str:
    return f"lesson-strip-{lesson.name}"


def lesson_strip(lesson: Lesson, picture: Picture) -> Strip:
    return strip_of(strip_key(lesson), lesson.controls_for(picture))


def bar(workspace: Workspace, visit: Visit) -> DeltaGenerator:
    """Returns the place for `save_menu`, which needs the picture that is chosen here."""
    shelf, lesson = workspace.shelf, visit.lesson
    shelf.turn_to(lesson.opens_on, volumes=False)
    _take_back(shelf, visit)
    if visit.lent != shelf.open_id:
        visit.lent = None
    elif visit.lent != lesson.opens_on:
        _lend(workspace, visit)
    with st.container(
        key="lesson-bar", horizontal=True, wrap=False, gap="xsmall", vertical_alignment="center"
    ):
        _course(visit)
        with st.container(
            key="lesson-tools",
            vertical_alignment="center",
            horizontal=True,
            wrap=False,
            gap="xsmall",
            width="content",
        ):
            st.session_state["lesson-cover"] = visit.guesses_first
            st.toggle(
                "Guess first",
                key="lesson-cover",
                on_change=with_value("lesson-cover", functools.partial(setattr, visit, "guesses_first")),
            )
            if shelf.open_id != lesson.opens_on:
                st.button(
                    "Sample",
                    icon=":material/undo:",
                    help="Show each lesson on its own sample again. Your data stays under Picture.",
                    on_click=_lend,
                    args=(workspace, visit),
                )
            st.button(
                "Picture",
                key="lesson-picture",
                icon=":material/image:",
                type="primary" if visit.is_choosing else "secondary",
                on_click=setattr,
                args=(visit, "is_choosing", not visit.is_choosing),
            )
            save_place = st.container(width="content")
        st.button(
            "Leave" if visit.is_presenting else "Present",
            key="lesson-present",
            icon=":material/close_fullscreen:" if visit.is_presenting else ":material/open_in_full:",
            on_click=setattr,
            args=(visit, "is_presenting", not visit.is_presenting),
        )
    # Not in a popover: while that is closed its widgets keep old values, and would send them back.
    with st.container(key="lesson-chooser", horizontal=True, border=True):
        if visit.is_choosing and not visit.is_presenting:
            with st.container(width=320), failures_as_messages():
                data_picker(workspace, opens_on=lesson.opens_on)
            with st.container(width=320), failures_as_messages():
                display_controls(shelf.sample())
    return save_place


def _lend(workspace: Workspace, visit: Visit) -> None:
    """Opens the lesson's own sample in such a way that the next lesson still opens on its own."""
    workspace.shelf.open(visit.lesson.opens_on)
    visit.lent = visit.lesson.opens_on


def _hand_over(shelf: Shelf, visit: Visit, sample: Sample) -> None:
    """Opens it as an upload, since that is the only kind of data that a page can be given."""
    assert sample.mask is not None
    before, name = shelf.open_id, f"lesson_{visit.lesson.name}"
    files = {f"{name}.png": encode_png(sample.image), f"{name}_mask.npy": encode_npy(sample.mask)}
    shelf.add_pictures([MemoryFile(*each) for each in files.items()])
    if shelf.open_id != before:  # or else the picker says why not
        shelf.correct(Labels(kind="ids", classes=sample.classes, ignore=sample.ignore))
        visit.handed = (shelf.open_id, before)


def _take_back(shelf: Shelf, visit: Visit) -> None:
    if visit.handed and visit.handed[0] == shelf.open_id:
        shelf.close()
        shelf.open(visit.handed[1])
    visit.handed = None


def _course(visit: Visit) -> None:
    lessons = all_lessons()
    names = list(lessons)
    at = names.index(visit.lesson.name)

    def go_to(name: str) -> None:
        visit.lesson = lessons[name]

    def step(by: int) -> None:
        go_to(names[min(max(names.index(visit.lesson.name) + by, 0), len(names) - 1)])

    for title, by in (("Previous", -1), ("Next", 1)):
        is_last = not 0 <= at + by < len(names)
        st.button(title, key=f"lesson-{title.lower()}", disabled=is_last, on_click=step, args=(by,))
    with st.container(key="lesson-clicker"):
        st.html(f"<script>{_CLICKER}</script>", unsafe_allow_javascript=True)
    st.session_state["lesson-title"] = visit.lesson.name
    st.selectbox(
        "Lesson",
        names,
        format_func=lambda name: f"{names.index(name) + 1}. {lessons[name].title}",
        key="lesson-title",
        on_change=with_value("lesson-title", go_to),
        label_visibility="collapsed",
        filter_mode=None,
    )


def save_menu(lesson: Lesson, picture: Picture) -> None:
    """A file is made only when its button is pressed, from the controls as they are by then."""
    strip, source = lesson_strip(lesson, picture), (picture.original, picture.display)

    def make(suffix: str) -> bytes:
        anew = lesson.picture_of(*source)  # a button that held the picture would escape the memory budget
        if suffix == "gif":
            return sweep_gif(lesson, anew, strip.values)
        return figure_file(lesson, anew, strip.values, suffix)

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


def full_page_button(workspace: Workspace, visit: Visit, picture: Picture) -> None:
    lesson = visit.lesson
    setup = lesson.setup(picture, **lesson_strip(lesson, picture).values)
    warning = (
        None if setup.recipe is None else "This replaces your recipe. The Playground's Undo brings it back."
    )
    if not st.button(f"Open in {setup.page}", key="lesson-open", icon=":material/open_in_new:", help=warning):
        return
    if workspace.shelf.open_id == lesson.opens_on:
        _lend(workspace, visit)  # or the page would show a sample of its own
    if setup.sample is not None:
        _hand_over(workspace.shelf, visit, setup.sample)
    if setup.recipe is not None:
        fill = workspace.recipe.mask_fill if setup.recipe.mask_fill is None else setup.recipe.mask_fill
        workspace.recipe = workspace.recipe.followed_by(Recipe.of(nesting.children(setup.recipe) or (), fill))
    if setup.seed is not None:
        workspace.seed = setup.seed
    for key, values in setup.strips.items():
        strip = strip_of(key)
        strip.reset()
        for name, value in values.items():
            strip.set(name, value)
    st.session_state.update(setup.widgets)
    next(each for each in all_pages() if each.title == setup.page).switch_to()
