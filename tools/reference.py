"""Writes docs/reference/transforms.md from the transforms' docstrings: `python -m tools.reference`."""

import inspect
import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import vizaug.transforms  # noqa: F401  # registers them
from vizaug.pipeline.controls import Choice, Number, Span
from vizaug.pipeline.registry import ArgumentSpec, TransformSpec, registered_transforms

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "transforms.md"
_INTRODUCTION = """# Transforms

`python -m tools.reference` writes this page. [The library](library.md) has the rules that all steps follow.
`help()` has an example of each step.

Families: {index}.

Brackets give an argument's limits; a round one excludes its end. An argument marked *range* takes a
(low, high) pair to draw from. So does one marked *±d* or *1±d*, for which one number d means that range.

## Shared arguments

These hold unless a step says otherwise. Every step also takes `key`."""
_SHORT_FORM = " One number d means "
_SHORT_TEXT = 60  # characters; a text up to this long is repeated rather than referred to


def reference() -> str:
    specs = [spec for spec in registered_transforms().values() if spec.cls.__module__.startswith("vizaug.")]
    specs.sort(key=lambda spec: (spec.family, spec.name))
    families = dict.fromkeys(spec.family for spec in specs)
    index = ", ".join(f"[{family}](#{family.lower().replace(' ', '-')})" for family in families)
    shared = _find_shared(specs)
    parts = [_INTRODUCTION.format(index=index), "\n".join(shared)]
    # Where each text first stands, so that it is written once.
    written = {text: f"`{argument.name}`" for argument in shared.values() for text in _texts(argument)}
    for family, members in itertools.groupby(specs, lambda spec: spec.family):
        parts.append(f"## {family}")
        for spec in members:
            parameters = inspect.signature(spec.cls).parameters
            signature = inspect.Signature([parameters[argument.name] for argument in spec.arguments])
            lines = []
            for argument in spec.arguments:
                if _format_argument(argument, {}) not in shared:
                    lines.append(_format_argument(argument, written))
                    written = dict.fromkeys(_texts(argument), f"`{spec.name}.{argument.name}`") | written
            parts += [f"### {spec.name}", f"`{spec.name}{signature}`", spec.description, "\n".join(lines)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _find_shared(specs: list[TransformSpec]) -> dict[str, ArgumentSpec]:
    """The arguments that mean the same in most of the transforms that have them, by their lines."""
    lines = [(_format_argument(argument, {}), argument) for spec in specs for argument in spec.arguments]
    alike, uses = Counter(line for line, _ in lines), Counter(argument.name for _, argument in lines)
    lines.sort(key=lambda pair: pair[0])
    return {line: argument for line, argument in lines if alike[line] > max(1, uses[argument.name] / 2)}


def _texts(argument: ArgumentSpec) -> tuple[str, str]:
    """An argument's help without its first article, and the options that the help does not name."""
    control = argument.control
    text = re.sub(r"^(?:The|An?) (.)", lambda match: match[1].upper(), control.help.partition(_SHORT_FORM)[0])
    if not isinstance(control, Choice) or all(str(option) in text for option in control.options):
        return text, ""
    return text, f"Options: {', '.join(f'`{option!r}`' for option in control.options)}."


def _format_argument(argument: ArgumentSpec, written: Mapping[str, str]) -> str:
    control, notes = argument.control, [f"`{argument.name}`"]
    if isinstance(control, Span):
        notes.append(f"*{control.help.partition(_SHORT_FORM)[2].rstrip('.') or 'range'}*")
    if isinstance(control, Number) and (math.isfinite(control.low) or math.isfinite(control.high)):
        opening = "(" if control.above_low or math.isinf(control.low) else "["
        closing = "]" if math.isfinite(control.high) else ")"
        notes.append(f"{opening}{control.low:g},{control.high:g}{closing}".replace("inf", "∞"))
    text, options = _texts(argument)
    if text in written and len(text) > _SHORT_TEXT:
        text, options = f"As {written[text]}.", ""
    elif options and options in written:
        options = f"Options as {written[options]}."
    return f"- {' '.join(notes)}: {text} {options}".strip()


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
