"""A transform is found in the source under the family that the app lists it in."""

import vizaug.transforms  # noqa: F401  # registers them
from vizaug.pipeline.registry import registered_transforms


def test_each_transform_is_in_the_module_named_after_its_family():
    built_in = [
        spec
        for spec in registered_transforms().values()
        if spec.cls.__module__.startswith("vizaug.transforms.")
    ]
    assert built_in
    modules = {spec.name: spec.cls.__module__.split(".")[2] for spec in built_in}
    assert modules == {spec.name: spec.family.lower().replace(" ", "_") for spec in built_in}
