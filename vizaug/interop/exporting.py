"""A pipeline as Python source, for vizaug or another library."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch

import vizaug.interop.converters  # noqa: F401  # fills the table
from vizaug.core.errors import InputError
from vizaug.interop.boilerplate import (
    IMPORTS,
    build_top_level_call,
    example_statements,
    infer_input_spec,
    usage_note,
)
from vizaug.interop.converter_registry import ALBU, MONAI, TV
from vizaug.interop.export_context import ExportContext, StepStatus
from vizaug.interop.syntax_tree import Call, format_comment, format_lines
from vizaug.interop.vizaug_code import VizaugExporter
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform

# Each target, with its name for people.
EXPORT_TARGETS = {"vizaug": "vizaug", TV: "torchvision", ALBU: "Albumentations", MONAI: "MONAI"}


@dataclass(frozen=True)
class ExportedCode:
    source: str  # it defines `transform`; run as a script, it also calls it once
    steps: tuple[StepStatus, ...]  # in the pipeline's order, a step before those within it


def export_code(step: Transform, target: str, dtype: torch.dtype | None = None) -> ExportedCode:
    """Writes a step or a pipeline as code for one of `EXPORT_TARGETS`, without importing that library.

    `dtype` is that of the pictures which the pipeline's `value_range` describes, if it is known.
    """
    if target not in EXPORT_TARGETS:
        raise InputError(
            f"There is no target {target!r}. Choose one of {', '.join(map(repr, EXPORT_TARGETS))}."
        )
    if not isinstance(step, Transform):
        raise InputError(
            f"A {type(step).__name__} is not a vizaug step. Import it first: see from_torchvision."
        )
    pipe = step if type(step) is Compose else Compose([step])
    shape = infer_input_spec(pipe, target, dtype)
    if target == "vizaug":
        own = VizaugExporter()
        call = own.call(pipe)
        note = "Every step is exact" + " unless it is marked" * any(mark.explanation for mark in own.statuses)
        notes = [f"{note}: the same seed gives the same pixels."]
        fetching = [*own.definitions, ""] if own.definitions else []
        source = _program(
            call, notes, example_statements(target, shape, {"mask", "boxes"}), own.imports, fetching
        )
        return ExportedCode(source, tuple(own.statuses))
    out = ExportContext(target)
    call = build_top_level_call(pipe, shape.value_range, out)
    classes = [f"\n{text}" for text in out.helpers] + [""] * bool(out.helpers)
    statements = example_statements(target, shape, out.label_kinds)
    source = _program(
        call, [usage_note(target, shape.value_range), *out.pipeline_warnings], statements, (), classes
    )
    return ExportedCode(source, tuple(out.statuses))


def _program(
    pipeline: Call,
    notes: Sequence[str],
    statements: Sequence[str | tuple[str, Call]],
    more_imports: Iterable[str] = (),
    definitions: Sequence[str] = (),
) -> str:
    body = list(definitions)
    body += [line for note in notes for line in format_comment(note)]
    body += [*format_lines(pipeline, "transform = "), "", 'if __name__ == "__main__":']
    for each in statements:
        body += [f"    {each}"] if isinstance(each, str) else format_lines(each[1], each[0], indent="    ")
    used = {node.id for node in ast.walk(ast.parse("\n".join(body))) if isinstance(node, ast.Name)}
    imports = [line for name, line in IMPORTS.items() if name in used]
    standard = ["import copy", ""] if "copy" in used else []
    return "\n".join([*standard, *imports, *sorted(more_imports), "", *body, ""])
