"""Exports a pipeline as Python source, for vizaug or another library."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch

import vizaug.interop.converters  # noqa: F401  # fills the registry
from vizaug.core.errors import InputError
from vizaug.core.sample import Sample
from vizaug.interop import boilerplate
from vizaug.interop.converter_registry import EXPORTERS
from vizaug.interop.export_context import ExportContext, StepStatus
from vizaug.interop.libraries import ALBU, MONAI, TV
from vizaug.interop.syntax_tree import Call, format_comment, format_lines
from vizaug.interop.targets import ExportTargets
from vizaug.interop.vizaug_code import VizaugExporter
from vizaug.pipeline.compose import Compose
from vizaug.pipeline.transform import Transform

# Each target, with its display name.
EXPORT_TARGETS = {"vizaug": "vizaug", TV: "torchvision", ALBU: "Albumentations", MONAI: "MONAI"}


@dataclass(frozen=True)
class ExportedCode:
    source: str  # it defines `transform`; run as a script, it also calls it once
    steps: tuple[StepStatus, ...]  # in the pipeline's order, a container before its nested steps


def export_code(
    step: Transform, target: str, dtype: torch.dtype | None = None, targets: ExportTargets | None = None
) -> ExportedCode:
    """Writes a step or a pipeline as code for one of `EXPORT_TARGETS`, without importing that library.

    `dtype` is that of the pictures which the pipeline's `value_range` describes, if it is known. `targets`
    are the extras and oriented boxes that the code must carry too.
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
    spec = boilerplate.infer_input_spec(pipe, target, dtype)
    targets = targets or ExportTargets()
    if target == "vizaug":
        exporter = VizaugExporter()
        call = exporter.call(pipe)
        caveat = " unless it is marked" if any(status.explanation for status in exporter.statuses) else ""
        notes = [f"Every step is exact{caveat}: the same seed gives the same pixels."]
        example = boilerplate.example_statements(target, spec, {"mask", "boxes", "oriented boxes"}, targets)
        source = _format_module(call, notes, example, list(exporter.definitions), exporter.imports)
        return ExportedCode(source, tuple(exporter.statuses))
    ctx = ExportContext(target, EXPORTERS, targets)
    call = boilerplate.build_top_level_call(pipe, spec.value_range, ctx)
    notes = [boilerplate.usage_note(target, spec.value_range), *ctx.pipeline_warnings]
    notes += targets.notes(target, pipe.mask_fill)
    example = boilerplate.example_statements(target, spec, ctx.label_kinds, targets)
    source = _format_module(call, notes, example, [f"\n{definition}" for definition in ctx.helpers])
    return ExportedCode(source, tuple(ctx.statuses))


def export_for_sample(step: Transform, target: str, sample: Sample | None) -> ExportedCode:
    """`export_code` for data that has the extras and the kind of boxes that `sample` has."""
    if sample is not None and not isinstance(sample, Sample):
        raise InputError(f"`sample` must be a Sample, not {type(sample).__name__}.")
    return export_code(step, target, None, None if sample is None else ExportTargets.of(sample))


def _format_module(
    pipeline: Call,
    notes: Sequence[str],
    statements: Sequence[boilerplate.Statement],
    definitions: Sequence[str],
    more_imports: Iterable[str] = (),
) -> str:
    body = [*definitions, ""] if definitions else []
    body += [line for note in notes for line in format_comment(note)]
    body += [*format_lines(pipeline, "transform = "), "", 'if __name__ == "__main__":']
    for item in statements:
        body += [f"    {item}"] if isinstance(item, str) else format_lines(item[1], item[0], indent="    ")
    used = {node.id for node in ast.walk(ast.parse("\n".join(body))) if isinstance(node, ast.Name)}
    imports = [line for name, line in boilerplate.IMPORTS.items() if name in used]
    standard = ["import copy", ""] if "copy" in used else []
    return "\n".join([*standard, *imports, *sorted(more_imports), "", *body, ""])
