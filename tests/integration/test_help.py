"""Every public name has help that is readable and complete, with an example that runs."""

import doctest
import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest
import torch

import vizaug as va
from vizaug import plugins
from vizaug.pipeline.docstrings import inherited_args, parse_section
from vizaug.pipeline.registry import registered_transforms

ROOT = Path(__file__).parents[2]
# Type aliases, such as `Chance`, cannot have a docstring.
PUBLIC = {
    name: public
    for module in (va, plugins)
    for name in module.__all__
    if (public := getattr(module, name)).__module__.startswith("vizaug.")
}
LONGEST_PROSE = 120
LONGEST_SIGNATURE = 330  # `help()` puts a whole signature on one line

every_name = pytest.mark.parametrize("public", PUBLIC.values(), ids=PUBLIC)


@every_name
def test_the_examples_run(public, own_registry, monkeypatch, tmp_path):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # `load_plugin` adds to it
    assert ">>> " in public.__doc__, "It has no example."
    runner, report = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS), []
    for test in doctest.DocTestFinder().find(public, globs={"torch": torch, "va": va, "__name__": __name__}):
        runner.run(test, out=report.append)
    assert runner.tries > 0
    assert not runner.failures, "".join(report)


@every_name
def test_every_argument_is_described(public):
    docstring = inspect.getdoc(public)
    described = parse_section(docstring) | parse_section(docstring, "Attributes")
    if inspect.isclass(public):
        described |= inherited_args(public)
    try:
        arguments = inspect.signature(public).parameters
    except ValueError:  # an exception with the built-in constructor
        arguments = {}
    if getattr(public, "_is_protocol", False):
        arguments = {}
    assert [name for name in arguments if name not in described and not name.startswith("_")] == []


@every_name
def test_help_is_readable(public):
    text = pydoc.render_doc(public, renderer=pydoc.plaintext)
    assert not re.search(r"\(.*Annotated\[.*help=|__pydantic", text)
    assert [line for line in text.splitlines() if len(line) > LONGEST_SIGNATURE] == []
    assert [line for line in inspect.getdoc(public).splitlines() if len(line) > LONGEST_PROSE] == []


def test_a_plugins_help_comes_from_its_controls_its_docstring_and_its_bases(own_registry):
    @plugins.transform("Mine")
    class Soften(va.BoxBlur):
        """Softens.

        Args:
            gain (float): How much,
                from 0.
            mode: Never shown.

        Example:
            Call it.
        """

        gain: Annotated[float, plugins.Number(low=0)] = 1.0
        mode: Annotated[str, plugins.Choice("Which way.", ("a", "b"))] = "a"

    helps = {argument.name: argument.control.help for argument in registered_transforms()["Soften"].arguments}
    assert helps["blur_limit"].startswith("The window's odd side")
    assert (helps["gain"], helps["mode"]) == ("How much, from 0.", "Which way.")
    signature = "(blur_limit=(3, 7), gain=1.0, mode='a', *, p=1.0, key=None)"
    assert str(inspect.signature(Soften)) == signature
    assert "    gain (float): How much, from 0.\n    mode: Which way. One of 'a', 'b'.\n" in Soften.__doc__
    assert Soften.__doc__.startswith("Softens.\n\nArgs:\n")
    assert Soften.__doc__.endswith("\n\nExample:\n    Call it.")


def test_a_limit_in_place_of_the_help_is_refused():
    with pytest.raises(TypeError, match="first argument is its help"):
        plugins.Span(0, 1)


def test_transforms_work_without_docstrings():
    code = "import torch, vizaug.plugins, vizaug as va; print(va.Pad(3)(torch.ones(1, 1)).shape)"
    result = subprocess.run([sys.executable, "-OO", "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert result.stdout == "torch.Size([3, 3])\n", result.stderr
