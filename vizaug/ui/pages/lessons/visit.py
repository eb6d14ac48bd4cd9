"""Where one visitor is in the course, and how a link says so."""

from dataclasses import dataclass, field

import streamlit as st

from vizaug.core.errors import InputError
from vizaug.ui.links import Link
from vizaug.ui.pages.lessons.lesson import Lesson, all_lessons

PATH = "lessons"
_PRESENTER = "presenter"


@dataclass
class Visit:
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
    is_choosing: bool = False
    guesses_first: bool = False
    guesses: dict[str, str | None] = field(default_factory=dict)
    lent: str | None = None
    handed: tuple[str, str] | None = None


def current_visit() -> Visit:
    visit: Visit = st.session_state.setdefault("lessons:visit", Visit())
    return visit


def with_lesson(link: Link) -> Link:
    visit = current_visit()
    return link._replace(
        sample=None if link.sample == visit.lent else link.sample,
        lesson=visit.lesson.name,
        view=_PRESENTER if visit.is_presenting else None,
    )


def open_lesson(link: Link) -> None:
    lessons, visit = all_lessons(), current_visit()
    if link.lesson is not None:
        if link.lesson not in lessons:
            raise InputError(f"There is no lesson {link.lesson[:40]!r}. There are: {', '.join(lessons)}.")
        visit.lesson = lessons[link.lesson]
    visit.is_presenting = link.view == _PRESENTER
