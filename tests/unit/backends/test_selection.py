"""The compiled backend steps aside, or changes nothing, wherever it would break what torch promises."""

import numpy as np
import pytest
import torch
from support import noise

import vizaug as va
from vizaug.backends import select
from vizaug.plugins import Geometric, Move

IMAGE, OTHER = noise(3, 12, 16), noise(3, 12, 16, seed=1)
PIPE = va.Compose([va.RandomHorizontalFlip(p=1), va.Normalize(0.5, 0.25)])


def by_hand(image):
    return (image.flip(-1) - 0.5) / 0.25


@pytest.mark.slow
def test_torch_compile_leaves_a_call_out_of_its_graph():
    compiled = torch.compile(lambda image: PIPE(image * 1, seed=0) + 1, backend="eager")
    for image in (IMAGE, OTHER):
        torch.testing.assert_close(compiled(image), by_hand(image) + 1)


@pytest.mark.filterwarnings("ignore")
def test_a_trace_follows_its_input():
    traced = torch.jit.trace(lambda image: va.Normalize(0.5, 0.25)(image, seed=0), IMAGE)
    torch.testing.assert_close(traced(OTHER), (OTHER - 0.5) / 0.25)


def test_function_transforms_work():
    images = torch.stack([IMAGE, OTHER])
    torch.testing.assert_close(torch.vmap(lambda image: PIPE(image, seed=0))(images), by_hand(images))
    slope = torch.func.grad(lambda weight: (PIPE(IMAGE) * weight).sum())(torch.tensor(1.0))
    torch.testing.assert_close(slope, by_hand(IMAGE).sum())


def test_torch_runs_if_numba_is_disabled(monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
    assert select._cpu_backend.__wrapped__() is None


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64, torch.int32, torch.int64])
def test_pixels_of_any_dtype_are_copied_exactly(dtype):
    image = noise(2, 9, 11, dtype=torch.float64).mul(2**30).to(dtype)
    pipe = va.Compose([va.Pad((11, 13), fill=7), va.RandomHorizontalFlip(p=1)])
    assert torch.equal(pipe(image), torch.nn.functional.pad(image, (1,) * 4, value=7).flip(-1))


def test_a_subclass_s_apply_is_not_bypassed():
    class Negated(va.Normalize):
        def apply(self, batch, drawn):
            batch = super().apply(batch, drawn)
            return batch.with_values(-batch.values())

    torch.testing.assert_close(Negated(0.5, 0.25)(IMAGE), (0.5 - IMAGE) / 0.25)


@pytest.mark.parametrize("step", [va.HueSaturationValue(), va.RandomGrayscale(1), va.HEStain()], ids=repr)
def test_a_step_that_changes_no_grey_image_is_the_same_when_traced(step):
    grey = va.Sample(noise(1, 30, 40, dtype=torch.uint8).mT[:, 2:, 3:])
    assert torch.equal(step.run(grey).output.image, grey.image)
    pipe = va.Compose([va.RandomRotation(30), step, va.RandomRotation(30)])
    assert torch.equal(pipe.run(grey, seed=0).output.image, pipe(grey, seed=0).image)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda size: Move.flip(size[::-1], [-1]), "starts from a size of 16"),
        (lambda size: Move(size, size, [(0, 1.0, 0.0), (0, 1.0, 0.0)]), "each of its 2 coordinates"),
        (lambda size: Move(size, size, np.eye(4)), "matrix must be"),
        (lambda size: Move(size, (0, 3), np.eye(3)), "sides of at least 1"),
        (lambda size: Move(size, size, np.eye(3), field=np.zeros((3, 4, 4), np.float32)), "field must be"),
    ],
)
def test_a_move_that_does_not_fit_the_image_is_refused(make, words):
    class Wrong(Geometric):
        def moves(self, drawn, size):
            return [make(size)]

    with pytest.raises(va.StepError, match=words):
        Wrong()(IMAGE)


def test_a_huge_no_data_value_leaves_the_pixels_beside_it_alone():
    image = torch.ones(1, 9, 9)
    image[..., :4] = torch.finfo().min

    class Shear(Geometric):
        def moves(self, drawn, size):
            return [
                Move(size, size, np.array([[1, 0, 0], [0.01, 1, 0], [0, 0, 1]]), interpolation="bilinear")
            ]

    torch.testing.assert_close(Shear()(image)[..., 4:], torch.ones(1, 9, 5))
