"""Imports run one way, class names are unique, and a training job loads little."""

import ast
import collections
import functools
import graphlib
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import vizaug

ROOT = Path(vizaug.__file__).parent
LAYERS = [
    ["core"], ["ops"], ["backends"], ["resizing", "patches", "labels"], ["io"], ["pipeline"], ["transforms"],
    ["recipes", "interop"], ["render"], ["auditing"], ["views"], ["server"], ["ui"], ["cli"],
]  # fmt: skip
HEIGHT = {package: height for height, layer in enumerate(LAYERS) for package in layer}
HEAVY = {
    "streamlit", "matplotlib", "PIL", "tifffile", "imagecodecs", "nibabel", "pycocotools", "pi_heif", "yaml",
    "pydicom", "nrrd",
    "torchvision", "albumentations", "kornia", "monai",
}  # fmt: skip
PACKAGES = sorted(path.parent.name for path in ROOT.glob("*/__init__.py"))


def module_name(path: Path) -> str:
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in sorted(ROOT.rglob("*.py"))}


@functools.cache
def syntax_nodes(module: str) -> list[ast.AST]:
    return list(ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))))


def imported_by(module: str) -> set[str]:
    """The vizaug modules that `module` imports anywhere: also inside functions and for type checkers."""
    package = module_name(MODULES[module].with_name("__init__.py"))
    imported = set()
    for node in syntax_nodes(module):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            paths = (f"{source}.{alias.name}" for alias in node.names)
            imported |= {path if path in MODULES else source for path in paths}
    return imported & MODULES.keys()


def package_of(module: str) -> str:
    """The top-level modules offer names from many layers, so they count as the app's."""
    second = [*module.split("."), ""][1]
    return second if second in PACKAGES else "views"


def imports_from(package: str) -> list[tuple[str, str]]:
    """(module, imported module) for every module in a package."""
    modules = [module for module, path in MODULES.items() if path.is_relative_to(ROOT / package)]
    pairs = [(module, imported) for module in modules for imported in sorted(imported_by(module))]
    assert pairs
    return pairs


def loaded_by(script: str) -> set[str]:
    command = [sys.executable, "-c", f"import sys\n{script}\nprint(*sys.modules)"]
    return set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_from_those_before_it(package):
    assert [pair for pair in imports_from(package) if HEIGHT[package_of(pair[1])] > HEIGHT[package]] == []


def test_the_pipeline_imports_nothing_from_io():
    assert [pair for pair in imports_from("pipeline") if package_of(pair[1]) == "io"] == []


def test_no_modules_import_each_other_in_a_cycle():
    try:
        graphlib.TopologicalSorter({module: imported_by(module) for module in MODULES}).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])), pytrace=False)


def test_no_class_name_is_used_twice():
    homes = collections.defaultdict(list)
    for module in MODULES:
        for node in syntax_nodes(module):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)
    assert homes["Sample"]
    assert {name: modules for name, modules in homes.items() if len(modules) > 1} == {}


def test_every_export_exists_and_none_is_named_as_a_package():
    assert all(getattr(vizaug, name).__name__ == name for name in vizaug.__all__)
    assert not set(vizaug.__all__) & set(PACKAGES)


def test_importing_vizaug_loads_not_even_torch():
    assert not loaded_by("import vizaug") & {"torch", "numpy", "pydantic", *HEAVY}


@pytest.mark.slow
def test_a_training_job_loads_no_app_plotting_or_file_format_library():
    script = """
import torch, vizaug as va
pipe = va.Compose([va.RandomResizedCrop(8), va.RandomRotation(9), va.ColorJitter(0.2), va.OneHot(2)])
pipe(torch.rand(3, 16, 16), torch.zeros(16, 16))
"""
    assert loaded_by(script) & HEAVY <= {"yaml"}  # which Numba imports if it is installed
    assert not loaded_by(f"sys.modules['numba'] = None{script}") & HEAVY
