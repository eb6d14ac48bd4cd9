"""What a lesson is made of. Each module of `topics` defines a `LESSON`, and is found by that alone."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from vizaug.core.sample import Sample
from vizaug.pipeline.compose import Compose
from vizaug.render import DisplaySettings
from vizaug.ui.controls import ControlSpec
from vizaug.ui.pages.lessons.picture import LessonPicture
from vizaug.ui.viewer import Panel, Plot

_TOPICS = f"{__package__}.topics"


@dataclass(frozen=True)
class Demo:
    """What a lesson shows for one position of its controls.

    Attributes:
        code: The right way. It follows the lines that import vizaug and load `sample`.
    """

    panels: Sequence[Panel]
    plot: Plot
    code: str


@dataclass(frozen=True)
class PageSetup:
    """The same thing on a full page.

    Attributes:
        page: Its title.
        recipe, seed: Become the visitor's, the recipe as one edit that undo takes back.
        sample: With a mask that the lesson has changed. It is open until the visitor comes back.
        strips: Values for the page's controls, by the key of their strip.
        widgets: Values for Streamlit's own widgets, such as tabs, by key.
    """

    page: str
    recipe: Compose | None = None
    seed: int | None = None
    sample: Sample | None = None
    control_groups: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    widgets: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Lesson:
    """
    Attributes:
        place: In the course.
        guesses: Short answers to the `question`, of which `answer` is the true one.
        why: Shown after a guess, as Markdown. It holds no measured figure: `demo` computes those.
        settings: One or two controls. The first is a slider, which the GIF sweeps.
        fitted: More controls, whose limits or options depend on the picture.
        demo, setup: Take the picture, and the controls' values by name.
        opens_on: The bundled sample that it shows until the visitor chooses a picture.
        side: The longest side of the picture that it gets.
        reads_original: Its figures come from the values as stored, not from the plain copy.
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
        """In addresses and file names: its module's."""
        return self.demo.__module__.rpartition(".")[2].replace("_", "-")

    def full_code(self, demo: Demo) -> str:
        """The demo's code, complete."""
        labels = ', labels="mask.png"' if self.needs_mask else ""
        imports = "import torch\n" * ("torch." in demo.code) + "import vizaug as va"
        return f'{imports}\nsample = va.load("photo.png"{labels})\n{demo.code}'

    def controls_for(self, picture: LessonPicture) -> dict[str, ControlSpec]:
        return {**self.settings, **self.extra_settings(picture)}

    def make_picture(self, sample: Sample, display: DisplaySettings | None = None) -> LessonPicture:
        return LessonPicture(sample, display or DisplaySettings(), self.side, self.needs_mask)


@functools.cache
def all_lessons() -> dict[str, Lesson]:
    """By name, in the order of the course."""
    found = pkgutil.iter_modules(importlib.import_module(_TOPICS).__path__)
    lessons = (importlib.import_module(f"{_TOPICS}.{module.name}").LESSON for module in found)
    return {lesson.name: lesson for lesson in sorted(lessons, key=lambda lesson: lesson.place)}
