"""The definition of a lesson. Each module of `topics` defines a `LESSON`, which is found automatically."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vizaug.core.sample import Sample
from vizaug.pipeline.compose import Compose
from vizaug.render import DisplaySettings
from vizaug.views.controls import ControlSpec
from vizaug.views.lessons.picture import LessonPicture, MaskReader
from vizaug.views.viewer import Panel, Plot

_TOPICS = f"{__package__}.topics"


@dataclass(frozen=True)
class Demo:
    """What a lesson shows for one position of its controls."""

    panels: Sequence[Panel]  # "Guess first" hides those with an accent, and shapes of its colour
    plot: Plot
    code: str  # for the right way; it may use `va`, `torch` and a loaded `sample`


@dataclass(frozen=True)
class PageSetup:
    """How to open a lesson's experiment on one of the app's other pages.

    Attributes:
        page: That page's name.
        recipe, seed: Replace the user's. The recipe is one edit, which Undo takes back.
        sample: What it opens, until the user returns to the lessons. By default, `LessonPicture.sample`.
        control_groups: Values for the page's controls, by the key of their `ControlGroup`.
        choices: Values for `Workspace.choices`, such as the open tab.
    """

    page: str
    recipe: Compose | None = None
    seed: int | None = None
    sample: Sample | None = None
    control_groups: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    choices: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Lesson:
    """A question, and a demo that answers it.

    Attributes:
        place: Its position in the course, from 1.
        guesses: Short answers to the `question`, of which `answer` is the true one.
        why: Shown after a guess. Measured numbers belong in `demo`, which computes them.
        settings: One or two controls. The first is a slider, which the GIF sweeps.
        demo, setup: Called with the `LessonPicture`, and the controls' values as keyword arguments.
        default_sample: The bundled sample that is shown until the user chooses a picture.
        side: The most pixels that the `LessonPicture` has along its longer side.
        reads_original: Whether its numbers come from `LessonPicture.original`, and not the 8-bit copy.
        extra_settings: Makes further controls, whose limits or options depend on the picture.
    """

    place: int
    title: str
    question: str
    guesses: tuple[str, ...]
    answer: str
    why: str
    settings: Mapping[str, ControlSpec]
    demo: Callable[..., Demo]
    setup: Callable[..., PageSetup]
    default_sample: str = "astronaut"
    needs_mask: bool = False
    side: int = 512
    reads_original: bool = False
    extra_settings: Callable[[LessonPicture], Mapping[str, ControlSpec]] = lambda _: {}

    @property
    def name(self) -> str:
        """Its module's name with hyphens, for URLs and file names."""
        return self.demo.__module__.rpartition(".")[2].replace("_", "-")

    def full_code(self, demo: Demo) -> str:
        """The demo's code, after the lines that import vizaug and load `sample`."""
        labels = ', labels="mask.png"' if self.needs_mask else ""
        imports = "import torch\n" * ("torch." in demo.code) + "import vizaug as va"
        return f'{imports}\nsample = va.load("photo.png"{labels})\n{demo.code}'

    def controls_for(self, picture: LessonPicture) -> dict[str, ControlSpec]:
        return {**self.settings, **self.extra_settings(picture)}

    def make_picture(
        self, sample: Sample, display: DisplaySettings | None = None, read_mask: MaskReader = lambda: None
    ) -> LessonPicture:
        return LessonPicture(sample, display or DisplaySettings(), self.side, self.needs_mask, read_mask)


@functools.cache
def all_lessons() -> dict[str, Lesson]:
    """By name, in the order of the course."""
    modules = pkgutil.iter_modules(importlib.import_module(_TOPICS).__path__)
    lessons = (importlib.import_module(f"{_TOPICS}.{module.name}").LESSON for module in modules)
    return {lesson.name: lesson for lesson in sorted(lessons, key=lambda lesson: lesson.place)}
