"""The Sweep tab: one parameter of a recipe across its range, with everything else fixed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vizaug.core.errors import InputError
from vizaug.pipeline import nesting
from vizaug.pipeline.controls import Choice, Control, Flag, Number, Numbers, Span
from vizaug.views.choices import chosen, select
from vizaug.views.controls import fields
from vizaug.views.display import current_display
from vizaug.views.playground.thumbnails import labels_switch, run_thumbnail
from vizaug.views.progress import with_progress
from vizaug.views.recipe import Recipe, get_controls, parent_paths
from vizaug.views.run_result import format_value
from vizaug.views.text import humanise, quote_backticks
from vizaug.views.viewer import THUMBNAIL_SIDE, Gallery, Panel
from vizaug.views.widgets import Row, Text, Widgets
from vizaug.views.workspace import Workspace

_VALUE_COUNT = 7


@dataclass(frozen=True)
class SweepParameter:
    """An argument of a step, or one named `part` of it, such as a shear's x."""

    title: str
    key: str
    name: str
    control: Control
    part: int | None = None

    def variants(self, recipe: Recipe) -> Iterator[tuple[str, Recipe | str]]:
        """Yields each value's label, and the recipe with that value or the reason why it is invalid."""
        recipe, step = _force_parents(recipe, self.key), recipe.step(self.key)
        # Forced to run, since a skipped step would show the same picture for every value.
        forced = {"p": 1.0} if isinstance(self.control, Number) and hasattr(step, "p") else {}
        for title, value in self._values(getattr(step, self.name)):
            try:
                yield title, recipe.with_params(self.key, **forced | {self.name: value})
            except InputError as error:
                yield title, quote_backticks(str(error))

    def _values(self, current: Any) -> list[tuple[str, Any]]:
        control = self.control
        if isinstance(control, Choice):
            options, labels = fields.choices(control)
            return list(zip(labels, options, strict=True))
        if isinstance(control, Number) and (ends := fields.slider_range(control)):
            step = fields.slider_step(control)
            step_count = (ends[1] - ends[0]) / step
            places = dict.fromkeys(
                round(step_count * index / (_VALUE_COUNT - 1)) for index in range(_VALUE_COUNT)
            )
            numbers = [min(round(ends[0] + place * step, 9), ends[1]) for place in places]
            return [
                (f"{format_value(number)} {control.unit}".strip(), self._with_number(current, number))
                for number in numbers
            ]
        return [("off", False), ("on", True)]

    def _with_number(self, current: Any, number: float) -> Any:
        """The argument with its swept entries set to `number`. A range gets it at both ends."""
        if not isinstance(self.control, Numbers):
            return number
        ends = 2 if isinstance(self.control, Span) else 1
        entries = fields.initial_value(self.control) if current is None else current
        return tuple(number if self.part in (None, at // ends) else old for at, old in enumerate(entries))


def sweep_tab(workspace: Workspace) -> Widgets:
    recipe, sample, seed = inputs = workspace.run_inputs()
    display = current_display(workspace, sample)
    parameters = {parameter.title: parameter for parameter in list_parameters(recipe)}
    if not parameters:
        yield Text(
            "Nothing to sweep. Add a step that has a slider or a choice, or switch one on.", style="caption"
        )
        return
    # It opens on a range, since the pictures for a choice such as the interpolation look alike.
    ranges_first = sorted(parameters, key=lambda title: not isinstance(parameters[title].control, Span))
    menu = select(workspace, "swept", "Parameter to sweep", list(parameters), hide_label=True)
    menu.value = title = chosen(workspace, "swept", ranges_first)

    def sweep() -> list[Panel]:
        return [
            Panel(label, message=variant)
            if isinstance(variant, str)
            else run_thumbnail(label, variant, sample, seed, display, THUMBNAIL_SIDE)
            for label, variant in with_progress(list(parameters[title].variants(recipe)), "values")
        ]

    switch, panels = labels_switch(
        workspace, workspace.cached("tab", ("sweep", inputs, title, display), sweep)
    )
    note = "One parameter across its range. The seed and every other draw stay as they are."
    yield Row(menu, Text(note, style="caption", css="grow"), switch)
    yield Gallery("sweep", panels, columns=7, height=128)


def list_parameters(recipe: Recipe) -> list[SweepParameter]:
    """The sweepable parameters of the enabled steps. Within a step, ranges come first."""
    parameters = []
    for key, step in recipe.paths.items():
        controls = get_controls(step)
        for name, control in sorted(controls.items(), key=lambda item: not isinstance(item[1], Span)):
            has_slider = isinstance(control, Number) and fields.slider_range(control)
            if not recipe.is_on(key) or not (has_slider or isinstance(control, Flag | Choice)):
                continue
            title = f"{recipe.title(key)} · {humanise(name)}"
            if isinstance(control, Span) and control.parts:
                for index, part in enumerate(control.parts):
                    parameters.append(SweepParameter(f"{title} {part}", key, name, control, index))
            else:
                parameters.append(SweepParameter(title, key, name, control))
    return parameters


def _force_parents(recipe: Recipe, path: str) -> Recipe:
    """Sets the probabilities and weights of a step's parents so that they always run it."""
    parents = parent_paths(path)
    for parent, child_path in zip(parents, [*parents, path][1:], strict=True):
        step = recipe.step(parent)
        forced: dict[str, Any] = {"p": 1.0} if hasattr(step, "p") else {}
        if hasattr(step, "weights"):
            forced["weights"] = [
                float(f"{parent}/{child.key}" == child_path) for child in nesting.children(step) or ()
            ]
        recipe = recipe.with_params(parent, **forced)
    return recipe
