"""A pipeline as Python source, for vizaug or another library."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch

import vizaug.interop.twins  # noqa: F401  # fills the table
from vizaug.core.errors import InputError
from vizaug.interop.own_code import OwnCode
from vizaug.interop.programs import IMPORTS, example, outermost, shape_for, usage
from vizaug.interop.source import Call, comment, lines
from vizaug.interop.table import ALBU, MONAI, TV
from vizaug.interop.writing import Mark, Writing
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform

# Each target, with its name for people.
TARGETS = {"vizaug": "vizaug", TV: "torchvision", ALBU: "Albumentations", MONAI: "MONAI"}


@dataclass(frozen=True)
class Export:
    source: str  # it defines `transform`; run as a script, it also calls it once
    steps: tuple[Mark, ...]  # in the pipeline's order, a step before those within it


def export(step: Transform, target: str, dtype: torch.dtype | None = None) -> Export:
    """Writes a step or a pipeline as code for one of `TARGETS`, without importing that library.

    `dtype` is that of the pictures which the pipeline's `value_range` describes, if it is known.
    """
    if target not in TARGETS:
        raise InputError(f"There is no target {target!r}. Choose one of {', '.join(map(repr, TARGETS))}.")
    if not isinstance(step, Transform):
        raise InputError(
            f"A {type(step).__name__} is not a vizaug step. Import it first: see from_torchvision."
        )
    pipe = step if type(step) is Compose else Compose([step])
    shape = shape_for(pipe, target, dtype)
    if target == "vizaug":
        own = OwnCode()
        call = own.call(pipe)
        note = "Every step is exact" + " unless it is marked" * any(mark.how for mark in own.marks)
        notes = [f"{note}: the same seed gives the same pixels."]
        fetching = [*own.definitions, ""] if own.definitions else []
        source = _program(call, notes, example(target, shape, {"mask", "boxes"}), own.imports, fetching)
        return Export(source, tuple(own.marks))
    out = Writing(target)
    call = outermost(pipe, shape.value_range, out)
    classes = [f"\n{text}" for text in out.helpers] + [""] * bool(out.helpers)
    statements = example(target, shape, out.takes)
    source = _program(call, [usage(target, shape.value_range), *out.cautions], statements, (), classes)
    return Export(source, tuple(out.marks))


def _program(
    pipeline: Call,
    notes: Sequence[str],
    statements: Sequence[str | tuple[str, Call]],
    more_imports: Iterable[str] = (),
    definitions: Sequence[str] = (),
) -> str:
    body = list(definitions)
    body += [line for note in notes for line in comment(note)]
    body += [*lines(pipeline, "transform = "), "", 'if __name__ == "__main__":']
    for each in statements:
        body += [f"    {each}"] if isinstance(each, str) else lines(each[1], each[0], indent="    ")
    used = {node.id for node in ast.walk(ast.parse("\n".join(body))) if isinstance(node, ast.Name)}
    imports = [line for name, line in IMPORTS.items() if name in used]
    standard = ["import copy", ""] if "copy" in used else []
    return "\n".join([*standard, *imports, *sorted(more_imports), "", *body, ""])
