"""Each package imports only from those before it, and a training job loads little."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import vizaug

ROOT = Path(vizaug.__file__).parent
LAYERS = [
    ["core"], ["ops"], ["patches", "labels"], ["io"], ["pipeline"], ["transforms"], ["recipes", "interop"],
    ["render"], ["auditing"], ["ui"], ["cli"],
]  # fmt: skip
HEIGHT = {package: height for height, layer in enumerate(LAYERS) for package in layer}
# The only functions that may import upwards, and only once they are called.
DEFERRED = {"save", "to_code", "_repr_html_", "_repr_png_", "_repr_mimebundle_"}
HEAVY = {
    "streamlit", "matplotlib", "PIL", "tifffile", "imagecodecs", "nibabel", "pycocotools", "pi_heif", "yaml",
    "torchvision", "albumentations", "kornia", "monai",
}  # fmt: skip
PACKAGES = sorted(path.parent.name for path in ROOT.glob("*/__init__.py"))


def imported_names(node: ast.AST, package: str):
    if isinstance(node, ast.FunctionDef) and node.name in DEFERRED:
        return
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{module}.{alias.name}" for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imported_names(child, package)


def loaded_by(script: str) -> set[str]:
    command = [sys.executable, "-c", f"import sys\n{script}\nprint(*sys.modules)"]
    return set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_from_those_before_it(package):
    upward = []
    for path in (ROOT / package).rglob("*.py"):
        parent = ".".join(path.relative_to(ROOT.parent).parts[:-1])
        for name in imported_names(ast.parse(path.read_text(encoding="utf-8")), parent):
            top, second, *_ = [*name.split("."), ""]
            # The top-level names may come from any layer, so they count as the app's.
            if top == "vizaug" and HEIGHT.get(second, HEIGHT["ui"]) > HEIGHT[package]:
                upward.append(f"{path.relative_to(ROOT)} imports {name}")
    assert not upward


def test_every_export_exists_and_none_is_named_as_a_package():
    assert all(getattr(vizaug, name).__name__ == name for name in vizaug.__all__)
    assert not set(vizaug.__all__) & set(PACKAGES)


def test_importing_vizaug_loads_not_even_torch():
    assert not loaded_by("import vizaug") & {"torch", "numpy", "pydantic", *HEAVY}


def test_a_training_job_loads_no_app_plotting_or_file_format_library():
    script = """
import torch, vizaug as va
pipe = va.Compose([va.RandomResizedCrop(8), va.RandomRotation(9), va.ColorJitter(0.2), va.OneHot(2)])
pipe(torch.rand(3, 16, 16), torch.zeros(16, 16))
"""
    assert not loaded_by(script) & HEAVY
