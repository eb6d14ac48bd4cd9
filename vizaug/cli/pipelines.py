"""The arguments that name a pipeline, plugins and a device."""

import argparse
import inspect
import sys
from typing import TYPE_CHECKING

from vizaug.core.errors import InputError

if TYPE_CHECKING:
    from vizaug.recipes.files import StoredRecipe


def add_pipeline_arguments(parser: argparse.ArgumentParser, *, required: bool, device_help: str) -> None:
    choice = parser.add_mutually_exclusive_group(required=required)
    choice.add_argument("--recipe", metavar="R.json", help="a recipe file")
    choice.add_argument(
        "--pipeline",
        metavar="FILE.py:NAME",
        help="a vizaug, torchvision or Albumentations pipeline, or a function that returns one",
    )
    parser.add_argument(
        "--plugin",
        metavar="FILE.py",
        action="append",
        default=[],
        help="a file of your own transforms; may be repeated",
    )
    parser.add_argument("--device", metavar="D", help=f"cpu, mps, cuda or cuda:N (default: {device_help})")


def open_pipeline(options: argparse.Namespace) -> "StoredRecipe | None":
    """Loads the plugins, and then the pipeline if one was named."""
    from vizaug.plugins import load_plugin
    from vizaug.recipes.files import StoredRecipe, read_recipe

    for plugin in options.plugin:
        load_plugin(plugin)
    if options.recipe is not None:
        return read_recipe(options.recipe)
    if options.pipeline is None:
        return None

    from vizaug.interop.importing import import_pipeline

    pipeline, notes = import_pipeline(named_object(options.pipeline))
    for note in notes:
        print(note, file=sys.stderr)
    return StoredRecipe(pipeline, frozenset())


def give_pipeline(options: argparse.Namespace) -> None:
    """Hands the app what its visitors start on."""
    from vizaug.ui import given

    given.recipe = open_pipeline(options)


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
    if not inspect.isfunction(found):
        return found
    try:
        inspect.signature(found).bind()
    except TypeError:
        return found
    try:
        return found()
    except Exception as error:
        raise InputError(f"{reference} raised {type(error).__name__}: {error}") from error
