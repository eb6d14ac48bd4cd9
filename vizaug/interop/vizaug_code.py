"""A pipeline as vizaug's own code, straight from the declarations."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vizaug.interop.converter_registry import NoEquivalentError
from vizaug.interop.export_context import LAMBDA_NOTE, StepStatus
from vizaug.interop.syntax_tree import BlockEntry, Call, StepBlock, format_lines, quote
from vizaug.pipeline.compose import StepsControl, as_steps
from vizaug.pipeline.controls import IntPairs, Size, Span
from vizaug.pipeline.lambda_step import Lambda
from vizaug.pipeline.registry import REQUIRED, ArgumentSpec, registered_transforms
from vizaug.pipeline.transform import Transform
from vizaug.transforms.arguments import as_pairs


class VizaugExporter:
    def __init__(self) -> None:
        self.statuses: list[StepStatus] = []
        self.imports: set[str] = set()
        self.definitions: dict[str, None] = {}  # the lines that fetch plugins' classes, each once

    def call(self, step: Transform, path: str = "", implied_key: str | None = None) -> Call:
        kind = type(step)
        declaration = registered_transforms().get(kind.__name__)
        if declaration is None or declaration.cls.__module__ != kind.__module__:
            raise NoEquivalentError(
                LAMBDA_NOTE if isinstance(step, Lambda) else "Declare its class with @transform."
            )
        args, kwargs = [], {}
        for place, argument in enumerate(declaration.arguments):
            value = getattr(step, argument.name)
            if isinstance(argument.control, StepsControl):
                value = self._block(value, path)
            elif argument.default is not REQUIRED and value == argument.default:
                continue
            else:
                value = _short(value, argument)
            if place == 0 and isinstance(value, StepBlock) and argument.name == "transforms":
                args.append(value)
            else:
                kwargs[argument.name] = value
        if step.key not in (None, implied_key):
            kwargs["key"] = step.key
        return Call(self._name(kind), *args, **kwargs)

    def _block(self, steps: Sequence[object], path: str) -> StepBlock:
        block, seen = StepBlock(), Counter[str]()
        for step in as_steps(steps):
            name, key, place = type(step).__name__, f"{path}{step.key}", len(self.statuses)
            try:
                calls = [self.call(step, f"{key}/", f"{name}-{seen[name] + 1}")]
                mark = StepStatus(key, "exact", "")
            except NoEquivalentError as error:
                # An empty step holds its place, so that a choice keeps its odds.
                name, calls = "Compose", [Call("va.Compose", [], key=step.key)]
                mark = StepStatus(key, "unsupported", str(error))
            seen[name] += 1
            self.statuses.insert(place, mark)
            block.entries.append(BlockEntry(str(mark) if mark.explanation else "", calls))
        return block

    def _name(self, kind: type[Transform]) -> str:
        name, home = kind.__name__, kind.__module__
        if home.startswith("vizaug."):
            return f"va.{name}"
        module = sys.modules.get(home)
        file = getattr(module, "__file__", None)
        is_reachable = getattr(module, name, None) is kind and home != "__main__"
        if is_reachable and file and Path(file).stem.rstrip("_") == home.rstrip("_"):
            self.imports.add("from vizaug.plugins import load_plugin")
            self.definitions[f"{name} = load_plugin({quote(file)}).{name}"] = None
        elif is_reachable and all(part.isidentifier() for part in home.split(".")):
            self.imports.add(f"from {home} import {name}")
        else:
            self.imports.add("from vizaug.pipeline.registry import declarations")
            self.definitions[f'{name} = declarations()["{name}"].cls  # declare it before this line'] = None
        return name


def _short(value: Any, argument: ArgumentSpec) -> Any:
    """The shortest way to write a stored value that gives the very same value again."""
    control = argument.control
    try:
        format_lines(value)
    except TypeError as error:
        raise NoEquivalentError(f"In `{argument.name}`, {error}.") from None
    if isinstance(control, IntPairs) and value is not None:
        return as_pairs(value)
    if not isinstance(value, tuple) or not value or (isinstance(control, Size) and len(value) > 1):
        return value
    neutral = getattr(control, "neutral", None) if isinstance(control, Span) else None
    try:
        short = value[0] if neutral is None else round(value[1] - neutral, 9)
        return short if control.coerce(short) == value else value
    except ValueError:
        return value
