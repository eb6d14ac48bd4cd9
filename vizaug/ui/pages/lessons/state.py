"""Where one visitor is in the course, and how a link says so."""

from dataclasses import dataclass, field

import streamlit as st

from vizaug.core.errors import InputError
from vizaug.ui.links import ShareLink
from vizaug.ui.pages.lessons.lesson import Lesson, all_lessons

PATH = "lessons"
_PRESENTER = "presenter"


@dataclass
class LessonsPageState:
    """
    Attributes:
        is_choosing: The data picker is open.
        guesses_first: A lesson's results are covered until it has a guess.
        guesses: The visitor's, by lesson.
        lent: The open data's id, while it is open because a lesson chose it and not because the user did.
        handed: The id of the data that a lesson made for a full page, and of what was open before it.
    """

    lesson: Lesson = field(default_factory=lambda: next(iter(all_lessons().values())))
    is_presenting: bool = False
    is_picker_open: bool = False
    hides_results: bool = False
    guesses: dict[str, str | None] = field(default_factory=dict)
    auto_opened_id: str | None = None
    temp_upload: tuple[str, str] | None = None


def current_state() -> LessonsPageState:
    state: LessonsPageState = st.session_state.setdefault("lessons:visit", LessonsPageState())
    return state


def add_lesson_state(link: ShareLink) -> ShareLink:
    state = current_state()
    return link._replace(
        sample=None if link.sample == state.auto_opened_id else link.sample,
        lesson=state.lesson.name,
        view=_PRESENTER if state.is_presenting else None,
    )


def restore_lesson_state(link: ShareLink) -> None:
    lessons, state = all_lessons(), current_state()
    if link.lesson is not None:
        if link.lesson not in lessons:
            raise InputError(f"There is no lesson {link.lesson[:40]!r}. There are: {', '.join(lessons)}.")
        state.lesson = lessons[link.lesson]
    state.is_presenting = link.view == _PRESENTER
