"""The registry of converters between vizaug's transforms and those of other libraries.

An exporter takes a vizaug `step` and returns calls to write as code. An importer takes another library's
transform, `source`, and returns vizaug steps. Both get their transform inside an `ArgumentTracker`, and a
context `ctx` on which they record what differs. The modules of `converters` fill the registry.
"""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, TypeVar

from vizaug.interop.export_context import ExportContext, Exporter
from vizaug.interop.import_context import ImportContext, Importer
from vizaug.interop.syntax_tree import Call
from vizaug.pipeline.transform import Transform

E = TypeVar("E", bound=Exporter)
M = TypeVar("M", bound=Importer)

EXPORTERS: dict[tuple[str, type[Transform]], Exporter] = {}  # by library and vizaug class
IMPORTERS: dict[tuple[str, str], Importer] = {}  # by library and the name of its class


def exporter(libraries: str | tuple[str, ...], *steps: type[Transform]) -> Callable[[E], E]:
    """Registers a function as the exporter of these vizaug classes, to one library or several."""

    def register(function: E) -> E:
        keys = product([libraries] if isinstance(libraries, str) else libraries, steps)
        EXPORTERS.update(dict.fromkeys(keys, function))
        return function

    return register


def importer(libraries: str | tuple[str, ...], *names: str) -> Callable[[M], M]:
    """Registers a function as the importer of the classes with these names, from one library or several."""

    def register(function: M) -> M:
        keys = product([libraries] if isinstance(libraries, str) else libraries, names)
        IMPORTERS.update(dict.fromkeys(keys, function))
        return function

    return register


def register_pair(
    library: str,
    step_class: type[Transform],
    arguments: str = "",
    *,
    name: str | None = None,
    differs: str = "",
    extra_args: Callable[[Any, ExportContext], Mapping[str, Any] | None] | None = None,
) -> None:
    """Registers an exporter and an importer for two classes whose arguments match one to one.

    Args:
        arguments: Separated by spaces, each as "name" or "vizaug_name=library_name".
        name: The library's class name, if it is not vizaug's.
        differs: A sentence, starting with "It" or "Its", on how the library's class behaves differently.
        extra_args: Called on export, to check the step and to return arguments to add or replace.
    """
    class_name = name or step_class.__name__
    names = {entry.split("=")[0]: entry.split("=")[-1] for entry in arguments.split()}

    @exporter(library, step_class)
    def export_step(step: Any, ctx: ExportContext) -> Call:
        ctx.differs(differs)
        extra = (extra_args(step, ctx) if extra_args else None) or {}
        return ctx.call(class_name, **{**ctx.arguments(step, names), **extra})

    @importer(library, class_name)
    def import_step(source: Any, ctx: ImportContext) -> Transform:
        ctx.differs(differs.replace("It ", "The original ").replace("Its ", "The original's "))
        return step_class(**ctx.arguments(source, names))
