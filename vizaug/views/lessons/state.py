"""One user's state on the Lessons page, and its part of a share link."""

from dataclasses import dataclass, field

from vizaug.core.errors import InputError
from vizaug.views.lessons.lesson import Lesson, all_lessons
from vizaug.views.links import ShareLink
from vizaug.views.workspace import Workspace

_PRESENTER, _FIRST = "presenter", "first"


@dataclass
class LessonsPageState:
    lesson: Lesson = field(default_factory=lambda: next(iter(all_lessons().values())))
    is_presenting: bool = False
    is_picker_open: bool = False
    guess_first: bool = False
    guesses: dict[str, str | None] = field(default_factory=dict)  # by lesson name
    auto_opened_id: str | None = None  # the open data set, if a lesson opened it and not the user

    @property
    def guess(self) -> str | None:
        return self.guesses.get(self.lesson.name)

    @property
    def hides_results(self) -> bool:
        return self.guess_first and self.guess is None

    def toggle_guess(self, guess: str) -> None:
        self.guesses[self.lesson.name] = None if guess == self.guess else guess


def add_lesson_state(link: ShareLink, workspace: Workspace) -> ShareLink:
    state = workspace.state(LessonsPageState)
    return link._replace(
        sample=None if link.sample == state.auto_opened_id else link.sample,
        lesson=state.lesson.name,
        view=_PRESENTER if state.is_presenting else None,
        guess=_FIRST if state.guess_first else None,
    )


def restore_lesson_state(link: ShareLink, workspace: Workspace) -> None:
    if link.lesson is None and link.view is None and link.guess is None:
        return
    lessons, state = all_lessons(), workspace.state(LessonsPageState)
    state.is_presenting, state.guess_first = link.view == _PRESENTER, link.guess == _FIRST
    if link.lesson is not None:
        if link.lesson not in lessons:
            raise InputError(f"There is no lesson {link.lesson[:40]!r}. There are: {', '.join(lessons)}.")
        state.lesson = lessons[link.lesson]
