"""The names for writing a custom transform. `vizaug --plugin FILE.py` shows it in the app."""

import importlib.util
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

import vizaug.transforms  # noqa: F401  # first, so that a plugin cannot take a built-in name
from vizaug.core.errors import InputError
from vizaug.core.move import Move
from vizaug.core.seeds import Dice
from vizaug.pipeline.batch import Batch
from vizaug.pipeline.controls import Chance, Choice, Flag, Number, Numbers, Size, Span
from vizaug.pipeline.registry import transform
from vizaug.pipeline.state import Scene
from vizaug.pipeline.trace import Drawn
from vizaug.pipeline.transform import Geometric, Pixelwise

__all__ = [
    "Batch",
    "Chance",
    "Choice",
    "Dice",
    "Drawn",
    "Flag",
    "Geometric",
    "Move",
    "Number",
    "Numbers",
    "Pixelwise",
    "Scene",
    "Size",
    "Span",
    "load_plugin",
    "transform",
]


def load_plugin(path: str | os.PathLike[str]) -> ModuleType:
    """Imports a Python file, which registers the transforms that it declares. It runs only once.

    Args:
        path: The file. Its folder is added to `sys.path`.

    Returns:
        The imported module.

    Example:
        >>> from pathlib import Path
        >>> from vizaug.plugins import load_plugin
        >>> _ = Path("my_steps.py").write_text("# Classes with @transform go here.")
        >>> load_plugin("my_steps.py").__name__
        'my_steps'
    """
    file = Path(path).resolve()
    # Use the file's name if it is free, so that unpickling a step can import its module.
    name = file.stem
    while (loaded := sys.modules.get(name)) is not None or _is_another_module(name, file):
        if getattr(loaded, "__file__", None) == str(file):
            assert loaded is not None
            return loaded
        name += "_"
    spec = importlib.util.spec_from_file_location(name, file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path}: There is no such Python file. Check the path.")
    if str(file.parent) not in sys.path:  # for the files beside it, and for workers that are spawned
        sys.path.append(str(file.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
        ]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
    return module


def _is_another_module(name: str, file: Path) -> bool:
    spec = importlib.util.find_spec(name) if name.isidentifier() else None
    return spec is not None and Path(spec.origin or "").resolve() != file
