"""The buttons above a lesson: navigation, choosing the picture, and presenting."""

import functools

from vizaug.views.data_picker import data_picker
from vizaug.views.display import display_controls
from vizaug.views.lessons.lesson import all_lessons
from vizaug.views.lessons.state import LessonsPageState
from vizaug.views.widgets import Button, Column, Part, Row, Select, Toggle, Widgets
from vizaug.views.workspace import Workspace


def follow_lesson(workspace: Workspace, state: LessonsPageState) -> None:
    """Shows each lesson on its own sample, unless the user has chosen a picture."""
    store, default_sample = workspace.store, state.lesson.default_sample
    store.set_page_default(default_sample, volumes=False)
    store.close_temporary()
    if state.auto_opened_id != store.open_id:
        state.auto_opened_id = None
    elif state.auto_opened_id != default_sample:
        open_default_sample(workspace)


def open_default_sample(workspace: Workspace) -> None:
    """Opens the lesson's default sample, and records that the next lesson may replace it with its default."""
    state = workspace.state(LessonsPageState)
    workspace.store.open(state.lesson.default_sample)
    state.auto_opened_id = state.lesson.default_sample


def toolbar(workspace: Workspace, state: LessonsPageState, save_menu: Part) -> Widgets:
    present = functools.partial(setattr, state, "is_presenting", not state.is_presenting)
    if state.is_presenting:
        leave = Button("lesson-leave", "Leave", present, icon="close_fullscreen")
        yield Row(_navigation(state), leave, css="presenting")
        return
    enter = Button("lesson-present", "Present", present, icon="open_in_full")
    yield Row(_navigation(state), _tools(workspace, state), save_menu, enter)
    if state.is_picker_open:
        picker = data_picker(workspace, state.lesson.default_sample)
        display = Column(display_controls(workspace, workspace.store.sample()))
        yield Row(picker, display, css="lesson-picker bordered top")


def _navigation(state: LessonsPageState) -> Widgets:
    lessons = all_lessons()
    names = list(lessons)
    index = names.index(state.lesson.name)

    def go_to(name: str) -> None:
        state.lesson = lessons[name]

    for title, neighbour in (("Previous", max(index - 1, 0)), ("Next", min(index + 1, len(names) - 1))):
        step = functools.partial(go_to, names[neighbour])
        yield Button(f"lesson-{title.lower()}", title, step, disabled=neighbour == index)
    titles = {name: f"{lesson.place}. {lesson.title}" for name, lesson in lessons.items()}
    if state.hides_results:  # "Padding is not background" answers its own question
        titles[state.lesson.name] = f"Lesson {state.lesson.place}"
    yield Select("lesson-title", "Lesson", titles, state.lesson.name, go_to, hide_label=True, css="grow")


def _tools(workspace: Workspace, state: LessonsPageState) -> Widgets:
    set_guess_first = functools.partial(setattr, state, "guess_first")
    yield Toggle("lesson-cover", "Guess first", state.guess_first, set_guess_first)
    if workspace.store.open_id != state.lesson.default_sample:
        help_ = "Show each lesson on its own sample again. Your data stays under Picture."
        go_back = functools.partial(open_default_sample, workspace)
        yield Button("lesson-sample", "Sample", go_back, icon="undo", help=help_)
    is_open = state.is_picker_open
    toggle = functools.partial(setattr, state, "is_picker_open", not is_open)
    yield Button("lesson-picture", "Picture", toggle, icon="image", style="primary" if is_open else "plain")
