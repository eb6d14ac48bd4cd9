"""Writes docs/reference/transforms.md from the declarations: `python -m tools.reference`."""

import inspect
import itertools
import math
from pathlib import Path

import vizaug.transforms  # noqa: F401  # registers them
from vizaug.pipeline.controls import Choice, Number
from vizaug.pipeline.registry import REQUIRED, ArgumentSpec, TransformSpec, registered_transforms

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "transforms.md"
_INTRODUCTION = """# Transforms

`python -m tools.reference` writes this page from the declarations. [The library](library.md) has the rules
that all steps follow. Every step also takes `key`. Unless a step says otherwise, `p` is the probability that
it runs.
"""


def reference() -> str:
    built_in = (
        each for each in registered_transforms().values() if each.cls.__module__.startswith("vizaug.")
    )
    ordered = sorted(built_in, key=lambda each: (each.family, each.name))
    families = {
        family: list(members) for family, members in itertools.groupby(ordered, lambda each: each.family)
    }
    index = [
        f"| {family} | {', '.join(f'[{each.name}](#{each.name.lower()})' for each in members)} |"
        for family, members in families.items()
    ]
    sections = [f"## {family}\n\n" + "\n".join(map(_entry, members)) for family, members in families.items()]
    return "\n".join([_INTRODUCTION, "| Family | Steps |", "|---|---|", *index, "", *sections])


def _entry(declaration: TransformSpec) -> str:
    parameters = inspect.signature(declaration.cls).parameters
    names = [
        each.name if each.default is REQUIRED else f"{each.name}={parameters[each.name].default!r}"
        for each in declaration.arguments
    ]
    keywords = [
        parameters[each.name].kind == inspect.Parameter.KEYWORD_ONLY for each in declaration.arguments
    ]
    if any(keywords):
        names.insert(keywords.index(True), "*")
    lines = [
        f"### {declaration.name}",
        "",
        f"`{declaration.name}({', '.join(names)})`",
        "",
        declaration.description,
        "",
    ]
    described = [
        each for each in declaration.arguments if each.control.help != "The probability that the step runs."
    ]
    if described:
        lines += ["| Argument | Meaning | Values |", "|---|---|---|"]
        lines += [f"| `{each.name}` | {each.control.help} | {_values(each)} |" for each in described]
        lines.append("")
    return "\n".join(lines)


def _values(argument: ArgumentSpec) -> str:
    control = argument.control
    if isinstance(control, Choice):
        return ", ".join(f"`{option!r}`" for option in control.options)
    if not isinstance(control, Number):
        return ""
    bounds = []
    if math.isfinite(control.low):
        bounds.append(f"{'above' if control.above_low else 'from'} {control.low:g}")
    if math.isfinite(control.high):
        bounds.append(f"up to {control.high:g}")
    return " ".join([*bounds, control.unit]).strip()


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
