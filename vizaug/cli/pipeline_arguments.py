"""The arguments that name a pipeline, plugins and a device."""

import argparse
import contextlib
import inspect
import sys
from pathlib import PurePath
from typing import TYPE_CHECKING

from vizaug.core.errors import InputError

if TYPE_CHECKING:
    from vizaug.recipes.json_format import StoredRecipe


def add_pipeline_arguments(
    parser: argparse.ArgumentParser, *, required: bool, device_help: str, as_steps: bool = False
) -> None:
    """`as_steps`: the command takes only a pipeline that can become steps."""
    kinds = "a vizaug, torchvision or Albumentations pipeline"
    if not as_steps:
        kinds = "a vizaug, torchvision, Albumentations, kornia or MONAI pipeline, an f(image, mask)"
    choice = parser.add_mutually_exclusive_group(required=required)
    choice.add_argument("--recipe", metavar="R.json", help="a recipe file")
    choice.add_argument(
        "--pipeline",
        metavar="FILE.py:NAME",
        help=f"{kinds}, or a function that returns one",
    )
    parser.add_argument(
        "--plugin",
        metavar="FILE.py",
        action="append",
        default=[],
        help="a file of your own transforms; may be repeated",
    )
    parser.add_argument("--device", metavar="D", help=f"cpu, mps, cuda or cuda:N (default: {device_help})")


def load_as_recipe(options: argparse.Namespace) -> "StoredRecipe | None":
    """Loads the plugins, and then, as steps, the pipeline if one was named."""
    named = _named(options)
    return None if named is None else _as_steps(named)


def load_unconverted(options: argparse.Namespace) -> object:
    """Loads the plugins, and then the pipeline, which is not converted."""
    return _as_it_is(_named(options), options)


def pipeline_title(options: argparse.Namespace) -> str:
    """The pipeline's name, without the folder that it lies in."""
    return PurePath(options.recipe or options.pipeline).name


def pass_pipeline_to_app(options: argparse.Namespace) -> None:
    """Hands the app what its visitors start on."""
    from vizaug.recipes.json_format import encode_recipe
    from vizaug.ui import cli_options

    cli_options.recipe = cli_options.pipeline = None
    if (named := _named(options)) is None:
        return
    with contextlib.suppress(InputError):
        recipe = _as_steps(named)
        encode_recipe(*recipe)  # the editor has cards only for what a recipe can hold
        cli_options.recipe = recipe
    try:
        cli_options.pipeline = cli_options.CliPipeline(pipeline_title(options), _as_it_is(named, options))
    except InputError:
        if cli_options.recipe is None:  # a list of transforms can become steps, though it cannot be called
            raise
    if note := cli_options.audit_only_note():
        print(note, file=sys.stderr)


def _named(options: argparse.Namespace) -> object:
    from vizaug.plugins import load_plugin
    from vizaug.recipes.json_format import read_recipe

    try:
        for plugin in options.plugin:
            load_plugin(plugin)
        if options.recipe is not None:
            return read_recipe(options.recipe)
        return None if options.pipeline is None else named_object(options.pipeline)
    except SystemExit as stop:  # its status would pass for ours
        raise InputError(
            f"The Python file called sys.exit({stop.code!r}) while it was loaded. "
            'Put its script under `if __name__ == "__main__":`.'
        ) from None


def _as_steps(named: object) -> "StoredRecipe":
    from vizaug.interop.importing import import_pipeline
    from vizaug.recipes.json_format import StoredRecipe

    if isinstance(named, StoredRecipe):
        return named
    pipeline, notes = import_pipeline(named)
    for note in notes:
        print(note, file=sys.stderr)
    return StoredRecipe(pipeline)


def _as_it_is(named: object, options: argparse.Namespace) -> object:
    from vizaug.auditing.adapters import make_adapter
    from vizaug.pipeline.nesting import remove_steps
    from vizaug.recipes.json_format import StoredRecipe

    if isinstance(named, StoredRecipe):
        return remove_steps(*named)
    try:
        make_adapter(named)
    except InputError as error:
        raise InputError(f"{options.pipeline}: {error}") from None
    return named


def named_object(reference: str) -> object:
    """What FILE.py:NAME names, or what it returns if it is a function that takes nothing."""
    from vizaug.plugins import load_plugin

    path, _, name = reference.rpartition(":")
    if not path or not name.isidentifier():
        raise InputError(f"--pipeline must look like FILE.py:NAME, not {reference!r}.")
    module = load_plugin(path)
    if not hasattr(module, name):
        raise InputError(f"{path}: It defines no {name}. Check the name after the colon.")
    found = getattr(module, name)
    if _is_factory(found):
        try:
            found = found()
        except Exception as error:
            from vizaug.auditing.adapters.tracebacks import user_code_location

            told = f"{type(error).__name__}: {error}{user_code_location(error)}"
            raise InputError(f"{reference} raised {told}") from error
    if found is None:
        raise InputError(f"{reference} gives None. Name a pipeline, or a function that returns one.")
    return found


def _is_factory(found: object) -> bool:
    if not inspect.isfunction(found):
        return False
    try:
        inspect.signature(found).bind()
    except TypeError:
        return False
    return True
