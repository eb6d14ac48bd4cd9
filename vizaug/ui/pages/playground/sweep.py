"""One parameter of a recipe across its range, with all else frozen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vizaug.core.errors import InputError
from vizaug.pipeline import nesting
from vizaug.pipeline.controls import Choice, Control, Flag, Number, Numbers, Span
from vizaug.ui.controls import fields
from vizaug.ui.recipe import Recipe, get_controls, parent_paths
from vizaug.ui.run_result import format_value
from vizaug.ui.text import humanise, quote_backticks

_STOPS = 7
_GATE = "p"


@dataclass(frozen=True)
class SweepParameter:
    """An argument of a step, or one named `part` of it, such as a shear's x."""

    title: str
    key: str
    name: str
    control: Control
    part: int | None = None

    def variants(self, recipe: Recipe) -> Iterator[tuple[str, Recipe | str]]:
        """For each stop its title, and the recipe, or else why the step refuses that value."""
        recipe, step = _reaching(recipe, self.key), recipe.step(self.key)
        # A step that this seed skips would show the same picture at every stop.
        gate = {_GATE: 1.0} if isinstance(self.control, Number) and hasattr(step, _GATE) else {}
        for title, value in self._stops(getattr(step, self.name)):
            try:
                yield title, recipe.with_params(self.key, **gate | {self.name: value})
            except InputError as error:
                yield title, quote_backticks(str(error))

    def _stops(self, current: Any) -> list[tuple[str, Any]]:
        control = self.control
        if isinstance(control, Choice):
            options, labels = fields.choices(control)
            return list(zip(labels, options, strict=True))
        if isinstance(control, Number) and (ends := fields.slider_range(control)):
            notch = fields.slider_step(control)
            notches = (ends[1] - ends[0]) / notch
            places = dict.fromkeys(round(notches * stop / (_STOPS - 1)) for stop in range(_STOPS))
            numbers = [min(round(ends[0] + place * notch, 9), ends[1]) for place in places]
            return [
                (f"{format_value(each)} {control.unit}".strip(), self._pinned(current, each))
                for each in numbers
            ]
        return [("off", False), ("on", True)]

    def _pinned(self, current: Any, number: float) -> Any:
        """The argument's value with the swept entries at `number`. A range closes on it."""
        if not isinstance(self.control, Numbers):
            return number
        ends = 2 if isinstance(self.control, Span) else 1
        entries = fields.initial_value(self.control) if current is None else current
        return tuple(number if self.part in (None, at // ends) else old for at, old in enumerate(entries))


def list_parameters(recipe: Recipe) -> list[SweepParameter]:
    """What can be swept in the steps that are on. Ranges come first: they are what a step draws from."""
    found = []
    for key, step in recipe.paths.items():
        controls = get_controls(step)
        for name, control in sorted(controls.items(), key=lambda item: not isinstance(item[1], Span)):
            if not recipe.is_on(key) or not _has_range(control):
                continue
            title = f"{recipe.title(key)} · {humanise(name)}"
            if isinstance(control, Span) and control.parts:
                parts = enumerate(control.parts)
                found += [
                    SweepParameter(f"{title} {part}", key, name, control, place) for place, part in parts
                ]
            else:
                found.append(SweepParameter(title, key, name, control))
    return found


def _reaching(recipe: Recipe, path: str) -> Recipe:
    """The recipe with every step that holds this one made to run it."""
    owners = parent_paths(path)
    for owner, within in zip(owners, [*owners, path][1:], strict=True):
        step = recipe.step(owner)
        sure: dict[str, Any] = {_GATE: 1.0} if hasattr(step, _GATE) else {}
        if hasattr(step, "weights"):
            sure["weights"] = [
                float(f"{owner}/{each.key}" == within) for each in nesting.children(step) or ()
            ]
        recipe = recipe.with_params(owner, **sure)
    return recipe


def _has_range(control: Control) -> bool:
    return isinstance(control, Flag | Choice) or (
        isinstance(control, Number) and bool(fields.slider_range(control))
    )
