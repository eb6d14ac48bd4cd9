"""Exports a pipeline as vizaug code. It needs no converters: each step's declaration lists its arguments."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vizaug.interop.export_context import LAMBDA_NOTE, StepStatus
from vizaug.interop.notes import NoEquivalentError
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
        self.definitions: dict[str, None] = {}  # an ordered set of lines that load plugins' classes

    def call(self, step: Transform, path: str = "", implied_key: str | None = None) -> Call:
        """The constructor call of a step. Its key is left out if it is `implied_key`, the default one."""
        cls = type(step)
        declaration = registered_transforms().get(cls.__name__)
        if declaration is None or declaration.cls.__module__ != cls.__module__:
            raise NoEquivalentError(
                LAMBDA_NOTE if isinstance(step, Lambda) else "Declare its class with @transform."
            )
        args, kwargs = [], {}
        for position, argument in enumerate(declaration.arguments):
            value = getattr(step, argument.name)
            if isinstance(argument.control, StepsControl):
                value = self._export_steps(value, path)
            elif argument.default is not REQUIRED and value == argument.default:
                continue
            else:
                value = _shorten(value, argument)
            if position == 0 and isinstance(value, StepBlock) and argument.name == "transforms":
                args.append(value)
            else:
                kwargs[argument.name] = value
        if step.key not in (None, implied_key):
            kwargs["key"] = step.key
        return Call(self._import_class(cls), *args, **kwargs)

    def _export_steps(self, steps: Sequence[object], path: str) -> StepBlock:
        block, counts = StepBlock(), Counter[str]()
        for step in as_steps(steps):
            name, key, position = type(step).__name__, f"{path}{step.key}", len(self.statuses)
            try:
                calls = [self.call(step, f"{key}/", f"{name}-{counts[name] + 1}")]
                status = StepStatus(key, "exact", "")
            except NoEquivalentError as error:
                # An empty step holds its place, so that a choice keeps its odds.
                name, calls = "Compose", [Call("va.Compose", [], key=step.key)]
                status = StepStatus(key, "unsupported", str(error))
            counts[name] += 1
            self.statuses.insert(position, status)
            block.entries.append(BlockEntry(str(status) if status.explanation else "", calls))
        return block

    def _import_class(self, cls: type[Transform]) -> str:
        """The class's name in the code. For a plugin, also records the lines that load it."""
        name, module_name = cls.__name__, cls.__module__
        if module_name.startswith("vizaug."):
            return f"va.{name}"
        module = sys.modules.get(module_name)
        file = getattr(module, "__file__", None)
        is_importable = getattr(module, name, None) is cls and module_name != "__main__"
        if is_importable and file and Path(file).stem.rstrip("_") == module_name.rstrip("_"):
            self.imports.add("from vizaug.plugins import load_plugin")
            self.definitions[f"{name} = load_plugin({quote(file)}).{name}"] = None
        elif is_importable and all(part.isidentifier() for part in module_name.split(".")):
            self.imports.add(f"from {module_name} import {name}")
        else:
            self.imports.add("from vizaug.pipeline.registry import registered_transforms")
            line = f'{name} = registered_transforms()["{name}"].cls  # declare it before this line'
            self.definitions[line] = None
        return name


def _shorten(value: Any, argument: ArgumentSpec) -> Any:
    """The shortest form of an argument that gives the same stored value, such as 15 for (-15, 15)."""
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
