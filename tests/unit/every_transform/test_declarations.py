"""Every transform is a frozen value that explains itself, and checks its arguments."""

import dataclasses
import math
import pickle

import pytest
import torch
from catalogue import EXAMPLES, sweep
from support import assert_same
from traits import TRAITS

import vizaug as va
from vizaug.pipeline.controls import Number, Numbers, Span

every_declaration = pytest.mark.parametrize("case", EXAMPLES, ids=str)


def test_traits_name_only_registered_transforms():
    assert set(TRAITS) <= {case.declaration.name for case in EXAMPLES}


@every_declaration
def test_is_exported_and_explains_itself(case):
    declaration = case.declaration
    assert declaration.name in va.__all__
    assert getattr(va, declaration.name) is declaration.cls
    assert declaration.cls.__doc__
    assert declaration.summary.endswith(".")
    assert all(argument.control.help.endswith(".") for argument in declaration.arguments)


@every_declaration
def test_is_a_frozen_value(case):
    step = case.step(key="mine")
    with pytest.raises(dataclasses.FrozenInstanceError):
        step.key = "other"
    with pytest.raises(va.InputError, match=f"{case.declaration.name}: There is no argument `nonsense`"):
        case.step(nonsense=1)
    for rebuilt in (step.replace(), eval(repr(step), {name: getattr(va, name) for name in va.__all__})):
        assert rebuilt == step
        assert hash(rebuilt) == hash(step)


@sweep(EXAMPLES)
def test_survives_pickling(case):
    step, sample = case.step(), case.sample()
    assert_same(pickle.loads(pickle.dumps(step))(sample, seed=3), step(sample, seed=3))


def slider_ends(case):
    """(argument, value) for each end of each slider, in the stored form."""
    step = case.step()
    for argument in case.declaration.arguments:
        control, stored = argument.control, getattr(step, argument.name)
        if not isinstance(control, Number):
            continue
        low, high = control.slider or (control.low, control.high)
        if math.isinf(low) or math.isinf(high):
            continue
        if isinstance(control, Span):
            pairs = [(low, low), (low, high), (high, high)]
            yield from ((argument.name, pair * max(len(control.parts), 1)) for pair in pairs)
        elif isinstance(control, Numbers):
            yield from ((argument.name, (end,) * len(stored or range(control.repeat))) for end in (low, high))
        else:
            yield from ((argument.name, end) for end in (low, high))


@sweep(EXAMPLES, lambda case: any(slider_ends(case)))
def test_every_slider_end_is_valid_and_runs_unless_a_crop_does_not_fit(case):
    sample = case.sample(dtype=torch.uint8, channels=3)
    for name, value in slider_ends(case):
        step = case.step(**{name: value})
        assert getattr(step, name) == value
        if case.traits.fixed_crop and name == "crop_size" and max(value) > max(sample.size):
            with pytest.raises(va.StepError, match="the image is only"):
                step(sample, seed=1)
            continue
        image = step(sample, seed=1).image
        assert not image.is_floating_point() or image.isfinite().all(), (name, value)


@sweep(EXAMPLES, lambda case: any(slider_ends(case)))
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_an_absurd_number_runs_or_is_refused(case):
    sample = case.sample(dtype=torch.uint8, channels=3)
    for name, value in dict(slider_ends(case)).items():
        for number in (1e-300, 1e10, 1e300):
            # Only the last range, so that axes differ.
            absurd = (*value[:-2], *(number,) * len(value[-2:])) if isinstance(value, tuple) else number
            try:
                output = case.step(**{name: absurd})(sample, seed=1)
            except va.InputError:
                continue
            assert output.image.numel(), (name, absurd)


@sweep(EXAMPLES)
def test_takes_p_if_it_keeps_the_size(case):
    sizes = [case.size, tuple(side + 3 for side in case.size)]
    keeps_size = all(case.step()(case.sample(size), seed=0).size == size for size in sizes)
    assert case.takes_p or not keeps_size


@sweep(EXAMPLES, lambda case: case.takes_p)
def test_p_of_zero_changes_nothing(case):
    sample = case.sample()
    assert_same(case.step(p=0)(sample, seed=0), sample)
