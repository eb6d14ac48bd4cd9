"""Adds what is newly public to the lasting list of promises: `python -m tools.public_surface`.

Each line is one promise, so a change that breaks no caller only adds lines. None is ever taken out.
"""

import argparse
import dataclasses
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import vizaug as va
from vizaug import plugins
from vizaug.auditing.findings import CHECK_TITLES
from vizaug.cli import app, apply, audit
from vizaug.core import limits
from vizaug.interop.exporting import EXPORT_TARGETS
from vizaug.io.bundled import bundled_samples
from vizaug.io.datasets import Problem
from vizaug.io.loading import LoadResult
from vizaug.ops.resizing.conventions import CONVENTIONS, MODES
from vizaug.pipeline.controls import Control
from vizaug.pipeline.registry import registered_transforms
from vizaug.ui.links import ShareLink
from vizaug.ui.pages import all_pages
from vizaug.ui.pages.lessons.lesson import all_lessons

RECORD = Path(__file__).parent.parent / "tests" / "data" / "public_surface.txt"

# Only the library makes these, so their constructors are not public.
_MADE_BY_US = {
    va.Dataset, va.Finding, va.Report, va.Run, va.StepTrace, va.Taps, va.Warp,
    plugins.Batch, plugins.Dice, plugins.Scene,
}  # fmt: skip
# Of these the pipeline itself needs more than the docs offer. Only what the docs name is public.
_DOCUMENTED = {
    plugins.Batch: ("per_sample", "recoloured", "values", "with_values"),
    plugins.Move: ("flip", "resize", "swap", "window"),
}
# What public methods return in types that are not exported.
_RETURNED = {
    "vizaug.Dataset.explained()": (LoadResult, ("notes", "sample", "warnings")),
    "vizaug.Dataset.problems[]": (Problem, ("name", "reason")),
}


def surface() -> set[str]:
    return {*_python(), *_commands(), *_addresses(), *_words()}


def listed() -> set[str]:
    return set(RECORD.read_text(encoding="utf-8").splitlines()) if RECORD.exists() else set()


def promises(name: str, function: Any) -> Iterator[str]:
    """One for what a caller must pass, and one for each optional argument with its place and default."""
    arguments = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    needed = [each.replace(annotation=each.empty) for each in arguments if each.default is each.empty]
    yield f"{name}{inspect.Signature(needed)}"
    for place, each in enumerate(arguments, start=1):
        if each.default is not each.empty:
            where = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {place}"
            yield f"{name}: {where} {each.name}={each.default!r}"


def _python() -> Iterator[str]:
    modules = (va, plugins)
    exported = {f"{each.__name__}.{name}": getattr(each, name) for each in modules for name in each.__all__}
    classes = [thing for thing in exported.values() if _is_ours(thing)]
    for name, thing in exported.items():
        if thing in classes:
            yield from _class(name, thing, [base for base in thing.__mro__[1:] if base in classes])
        else:
            yield from promises(name, thing) if inspect.isfunction(thing) else [name]
    for name, (kind, members) in _RETURNED.items():
        yield from (f"{name}.{member}" for member in members if member in _members(kind))


def _class(name: str, kind: type, public_bases: list[type]) -> Iterator[str]:
    is_made_by_users = kind not in _MADE_BY_US and not issubclass(kind, Exception)
    yield from promises(name, kind) if is_made_by_users else [name]
    if issubclass(kind, Exception):
        yield from (f"{name} is a {base.__name__}" for base in kind.__bases__)
        yield from (f"{name}.{member}" for member in vars(kind("")))
    arguments = getattr(registered_transforms().get(kind.__name__), "arguments", ())
    for each in (each for each in arguments if isinstance(each.control, plugins.Choice)):
        yield from (f"{name}: {each.name} may be {option!r}" for option in each.control.options)
    members = _members(kind) - {member for base in public_bases for member in _members(base)}
    if issubclass(kind, va.Transform):  # its arguments are attributes too, and are listed already
        members -= set(inspect.signature(kind).parameters)
    if kind in _DOCUMENTED or issubclass(kind, Control):
        members &= set(_DOCUMENTED.get(kind, ()))
    for member in members:
        thing = getattr(kind, member, None)
        is_method = inspect.isfunction(thing) or inspect.ismethod(thing)
        yield from promises(f"{name}.{member}", thing) if is_method else [f"{name}.{member}"]


def _is_ours(thing: object) -> bool:
    return inspect.isclass(thing) and thing.__module__.startswith("vizaug.")


def _members(kind: type) -> set[str]:
    names = {name for base in kind.__mro__ if _is_ours(base) for name in vars(base)}
    names |= {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    return {name for name in names if name == "__call__" or not name.startswith("_")}


def _commands() -> Iterator[str]:
    for parser in (app.build_parser(), apply.build_parser(), audit.build_parser()):
        by_place = [each for each in parser._actions if not each.option_strings]
        yield " ".join([parser.prog, *(_usage(each, each.metavar) for each in by_place)])
        for each in parser._actions:
            default = "" if each.default in (None, argparse.SUPPRESS) else f" (default {each.default!r})"
            for flag in each.option_strings:
                yield f"{parser.prog} {_usage(each, flag + ' VALUE' * (each.nargs != 0))}{default}"
    every_limit = (each for each in vars(limits).values() if isinstance(each, limits.Limit))
    yield from (f"environment {each.variable} in {each.unit}" for each in every_limit)


def _usage(action: argparse.Action, text: object) -> str:
    return str(text) if action.required else f"[{text}]"


def _addresses() -> Iterator[str]:
    yield from (f"address /{page.path}" for page in all_pages())
    yield from (f"address ?{field}=" for field in ("v", *ShareLink._fields))
    yield from (f"address ?lesson={name}" for name in all_lessons())
    yield from (f"address ?sample={name}" for name in bundled_samples())


def _words() -> Iterator[str]:
    """The strings that callers pass or compare, where no declaration lists them."""
    for subject, words in {
        "vizaug.resize: mode": MODES,
        "vizaug.resize: convention": CONVENTIONS,
        "vizaug.Transform.to_code: target": EXPORT_TARGETS,
        "vizaug.Finding.check": CHECK_TITLES,
    }.items():
        yield from (f"{subject} may be {word!r}" for word in words)


def main() -> None:
    now, promised = surface(), listed()
    if broken := sorted(promised - now):
        raise SystemExit("\n  ".join(["Nothing was added, since these no longer hold:", *broken]))
    RECORD.write_text("".join(f"{line}\n" for line in sorted(now)), encoding="utf-8")
    print(*(f"Added {line}" for line in sorted(now - promised)), f"{len(now):,} promises.", sep="\n")


if __name__ == "__main__":
    main()
