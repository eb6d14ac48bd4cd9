"""The Lessons page: each lesson shows a common mistake beside the right way."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from vizaug.views.controls import Controls
from vizaug.views.dataset_store import STAND_IN_NOTE
from vizaug.views.display import current_display
from vizaug.views.lessons.lesson import Demo, Lesson
from vizaug.views.lessons.open_in import open_in_button
from vizaug.views.lessons.picture import LessonPicture
from vizaug.views.lessons.slides import save_menu
from vizaug.views.lessons.state import LessonsPageState
from vizaug.views.lessons.toolbar import follow_lesson, toolbar
from vizaug.views.viewer import Panel, Plots, Viewer
from vizaug.views.widgets import Alert, Button, Code, Column, Part, Regions, Row, Select, Text, Widgets
from vizaug.views.workspace import Workspace


def view(workspace: Workspace) -> Regions:
    state = workspace.state(LessonsPageState)
    follow_lesson(workspace, state)
    regions: dict[str, Part] = {"question": _question(state)}
    # First, since the toolbar must show even if the demo raises.
    regions["panels"] = Column(_panels(workspace, state, regions))
    return regions | {"toolbar": toolbar(workspace, state, regions.pop("save", None))}


def _question(state: LessonsPageState) -> Row:
    lesson = state.lesson
    key, options = f"guess-{lesson.name}", {guess: guess for guess in lesson.guesses}
    guesses = Select(key, "Your guess", options, state.guess, state.toggle_guess, style="pills")
    return Row(Text(lesson.question, css="grow"), guesses, css="lesson-question")


def _panels(workspace: Workspace, state: LessonsPageState, regions: dict[str, Part]) -> Widgets:
    """Also adds to `regions` whatever else needs the demo."""
    lesson, store = state.lesson, workspace.store
    if lesson.needs_mask and store.sample().mask is None:
        yield from _ask_for_mask(workspace, state)
        return
    picture = _picture(workspace, lesson)
    controls = workspace.controls(f"lesson-strip-{lesson.name}", lesson.controls_for(picture))
    regions["controls"] = [Controls(controls, across=True), _verdict(state)]
    values = controls.values
    demo = workspace.cached("lesson demo", (picture, values), lambda: lesson.demo(picture, **values))
    is_stand_in = lesson.needs_mask and store.shows_stand_in()
    note = " ".join(([] if lesson.reads_original else picture.notes) + [f"{STAND_IN_NOTE}."] * is_stand_in)
    regions["save"] = save_menu(lesson, picture, values, note)
    panels = list(_without_results(demo)) if state.hides_results else demo.panels
    yield Viewer(f"lesson-panels-{lesson.name}", panels)
    if state.hides_results:
        return
    regions["plot"] = Plots(f"lesson-plot-{lesson.name}", [demo.plot])
    if not state.is_presenting:
        footer = Row(open_in_button(workspace, lesson, picture, values), Text(note, style="caption"))
        regions["code"] = [Code(lesson.full_code(demo)), footer]


def _picture(workspace: Workspace, lesson: Lesson) -> LessonPicture:
    store = workspace.store
    inputs = (store.sample(), current_display(workspace, store.sample()))
    make = functools.partial(lesson.make_picture, *inputs, lambda: store.data._raw_mask(store.source.index))
    return workspace.cached("lesson picture", (lesson, *inputs), make)


def _ask_for_mask(workspace: Workspace, state: LessonsPageState) -> Widgets:
    upload = "Press Leave to upload its labels" if state.is_presenting else "Upload its labels under Picture"
    why = "This lesson needs a mask, and your picture has none."
    yield Alert("info", f"{why} {upload}, or make a stand-in by grouping its colours.")
    make = functools.partial(setattr, workspace.store, "stand_in", True)
    yield Button("lesson-stand-in", "Make a stand-in mask", make)


def _verdict(state: LessonsPageState) -> Text | None:
    lesson = state.lesson
    if state.guess is None:
        hint = Text("Pick a guess above, then move a slider to test it.", style="caption")
        return hint if state.hides_results or not state.is_presenting else None
    verdict = "Correct:" if state.guess == lesson.answer else "Not quite. The answer:"
    return Text(lesson.why, lead=f"{verdict} {lesson.answer.lower()}.", css="lesson-why")


def _without_results(demo: Demo) -> Iterator[Panel]:
    """A result is left out and not blurred, since its title, legend and hover text would give it away."""
    accents = {panel.accent for panel in demo.panels}
    for panel in demo.panels:
        if panel.accent:
            title = panel.title.partition(":")[0]
            yield Panel(title, message="Shown after a guess", headline="?", caption="", accent=panel.accent)
        else:
            yield replace(panel, shapes=[shape for shape in panel.shapes if shape.colour not in accents])
