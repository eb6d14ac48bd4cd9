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
    """`as_steps`: the command accepts only pipelines that can be converted to vizaug steps."""
    kinds = "a vizaug, torchvision or Albumentations pipeline"
    if not as_steps:
        kinds = "a vizaug, torchvision, Albumentations, kornia or MONAI pipeline, an f(image, mask)"
    choice = parser.add_mutually_exclusive_group(required=required)
    choice.add_argument("--recipe", metavar="R.json", help="a recipe file, as the app or pipe.save writes it")
    choice.add_argument(
        "--pipeline",
        metavar="FILE.py:NAME",
        help=f"{kinds}, or a function without arguments that returns one. The file is imported, so keep "
        'its script under `if __name__ == "__main__":`',
    )
    parser.add_argument(
        "--plugin",
        metavar="FILE.py",
        action="append",
        default=[],
        help="a file of your own transforms, loaded first; may be repeated",
    )
    parser.add_argument(
        "--device", metavar="D", help=f"where to compute: cpu, mps, cuda or cuda:N (default: {device_help})"
    )


def load_as_recipe(options: argparse.Namespace) -> "StoredRecipe":
    """Loads the plugins, and then converts the pipeline to vizaug steps."""
    return _to_recipe(_load_pipeline(options))


def load_unconverted(options: argparse.Namespace) -> object:
    """Loads the plugins, and then the pipeline, which is not converted."""
    return _to_auditable(_load_pipeline(options), options)


def pipeline_title(options: argparse.Namespace) -> str:
    """The pipeline's name, without the folder that it lies in."""
    return PurePath(options.recipe or options.pipeline).name


def pass_pipeline_to_app(options: argparse.Namespace) -> None:
    """Sets the recipe that visitors start with, and the pipeline for the Audit page."""
    from vizaug.recipes.json_format import encode_recipe
    from vizaug.views import cli_options

    cli_options.recipe = cli_options.pipeline = None
    if (pipeline := _load_pipeline(options)) is None:
        return
    with contextlib.suppress(InputError):
        recipe = _to_recipe(pipeline)
        encode_recipe(*recipe)  # raises if it has a step that the recipe editor cannot show
        cli_options.recipe = recipe
    try:
        auditable = _to_auditable(pipeline, options)
        cli_options.pipeline = cli_options.CliPipeline(pipeline_title(options), auditable)
    except InputError:
        if cli_options.recipe is None:  # a list of transforms can become steps, though it cannot be called
            raise
    if note := cli_options.audit_only_note():
        print(note, file=sys.stderr)


def _load_pipeline(options: argparse.Namespace) -> object:
    from vizaug.plugins import load_plugin
    from vizaug.recipes.json_format import read_recipe

    try:
        for plugin in options.plugin:
            load_plugin(plugin)
        if options.recipe is not None:
            return read_recipe(options.recipe)
        return None if options.pipeline is None else _load_reference(options.pipeline)
    except SystemExit as stop:  # its exit status would be mistaken for this command's
        raise InputError(
            f"The Python file called sys.exit({stop.code!r}) while it was loaded. "
            'Put its script under `if __name__ == "__main__":`.'
        ) from None


def _to_recipe(pipeline: object) -> "StoredRecipe":
    from vizaug.interop.importing import import_pipeline
    from vizaug.recipes.json_format import StoredRecipe

    if isinstance(pipeline, StoredRecipe):
        return pipeline
    converted, notes = import_pipeline(pipeline)
    for note in notes:
        print(note, file=sys.stderr)
    return StoredRecipe(converted)


def _to_auditable(pipeline: object, options: argparse.Namespace) -> object:
    from vizaug.auditing.adapters import make_adapter
    from vizaug.pipeline.nesting import remove_steps
    from vizaug.recipes.json_format import StoredRecipe

    if isinstance(pipeline, StoredRecipe):
        return remove_steps(*pipeline)
    try:
        make_adapter(pipeline)
    except InputError as error:
        raise InputError(f"{options.pipeline}: {error}") from None
    return pipeline


def _load_reference(reference: str) -> object:
    """The object at FILE.py:NAME, or its result if it is a function without arguments."""
    from vizaug.plugins import load_plugin

    path, _, name = reference.rpartition(":")
    if not path or not name.isidentifier():
        raise InputError(f"--pipeline must look like FILE.py:NAME, not {reference!r}.")
    module = load_plugin(path)
    if not hasattr(module, name):
        raise InputError(f"{path}: It defines no {name}. Check the name after the colon.")
    value = getattr(module, name)
    if _is_factory(value):
        try:
            value = value()
        except Exception as error:
            from vizaug.auditing.adapters.tracebacks import user_code_location

            reason = f"{type(error).__name__}: {error}{user_code_location(error)}"
            raise InputError(f"{reference} raised {reason}") from error
    if value is None:
        raise InputError(f"{reference} gives None. Name a pipeline, or a function that returns one.")
    return value


def _is_factory(value: object) -> bool:
    if not inspect.isfunction(value):
        return False
    try:
        inspect.signature(value).bind()
    except TypeError:
        return False
    return True
