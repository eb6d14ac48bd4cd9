import pickle
import sys
from typing import Annotated

import pytest
import torch

import vizaug as va
from vizaug.pipeline import registry
from vizaug.plugins import Number, Pixelwise, load_plugin, transform

SOURCE = '''
from vizaug.plugins import Pixelwise, transform

@transform("Mine")
class {name}(Pixelwise):
    """Halves."""

    def apply(self, batch, drawn):
        return batch.recoloured(lambda values, white: values / 2)
'''


@pytest.fixture
def write(tmp_path, own_registry):
    def write(file_name, text):
        (tmp_path / file_name).write_text(text)
        return tmp_path / file_name

    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


def test_a_plugin_registers_runs_pickles_and_loads_once(write):
    path = write("my steps.py", SOURCE.format(name="Halve"))
    module = load_plugin(path)
    assert registry.registered_transforms()["Halve"].cls is module.Halve
    assert pickle.loads(pickle.dumps(va.Compose([module.Halve()])))(torch.ones(1, 1)).item() == 0.5
    assert load_plugin(path) is module


def test_a_plugin_shadows_no_module(write):
    import json

    assert load_plugin(write("json.py", SOURCE.format(name="Halve"))).Halve
    assert sys.modules["json"] is json


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n1 / 0", r"mine\.py, line 2: ZeroDivisionError"),
        ("def", r"mine\.py: SyntaxError"),
        (SOURCE.format(name="Resize"), "already has a transform named Resize"),
    ],
)
def test_a_broken_plugin_is_named_with_its_cause(write, text, message):
    with pytest.raises(va.InputError, match=message):
        load_plugin(write("mine.py", text))
    assert registry.registered_transforms()["Resize"].cls is va.Resize


def test_a_missing_plugin_is_named(tmp_path):
    with pytest.raises(va.InputError, match=r"nothing\.py: There is no such Python file"):
        load_plugin(tmp_path / "nothing.py")


def test_an_annotation_in_a_base_class_does_not_reorder_positional_arguments(own_registry):
    class Base(Pixelwise):
        second: float

    @transform("Mine")
    class Pair(Base):
        first: Annotated[float, Number("One.")]
        second: Annotated[float, Number("Another.")] = 1

    assert (Pair(9, 2).first, Pair(9, 2).second) == (9, 2)
