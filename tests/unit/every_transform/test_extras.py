"""Every transform carries a sample's extras, and gives a clip's frames one draw."""

import math

import torch
from catalogue import EXAMPLES, VARIANTS, sweep
from simulated_gpu import SimulatedGpu
from support import assert_same, noise

import vizaug as va
from vizaug.plugins import Pixelwise

# Of the steps on pixel values, which all treat extras alike, these few go through the simulated GPU.
ON_PIXELS = ("ColorJitter", "Normalize", "RandomErasing", "Slice2D")


def with_extras(sample: va.Sample, flow: bool = True) -> va.Sample:
    """Extras that copy the image and the mask, so that those tell what each must become."""
    extras = {
        "depth": va.Extra(sample.mask.to(torch.uint16), "values"),
        "second": va.Extra(sample.image.clone(), "image"),
        "parts": va.Extra(sample.mask.clone(), "ids"),
    }
    if flow:
        extras["flow"] = va.Extra(noise(len(sample.size), *sample.size), "flow")
    return sample.replace(extras=extras, ignore=255)


def samples_for(case, count: int) -> list[va.Sample]:
    dtype = torch.uint8 if len(str(case)) % 2 else torch.float32
    is_slice = case.declaration.name == "Slice2D"  # which refuses flow
    return [with_extras(case.sample(dtype=dtype, seed=seed), not is_slice) for seed in range(count)]


@sweep(VARIANTS, lambda case: not case.change or {"border", "ignore_mask", "convention"} & case.change.keys())
def test_extras_become_what_the_image_and_the_mask_do(case, strategy):
    step, samples = case.step(), samples_for(case, 2)
    outputs = step.batch(samples, seed=3)
    without = step.batch([sample.replace(extras={}) for sample in samples], seed=3)
    for sample, output, plain in zip(samples, outputs, without, strict=True):
        assert_same(output.replace(extras={}), plain)
        assert list(output.extras) == list(sample.extras)
        depth, second, parts = (output.extras[name] for name in ("depth", "second", "parts"))
        torch.testing.assert_close(second.data, output.image, rtol=0, atol=1e-4)
        torch.testing.assert_close(second.value_range, output.value_range)
        # Steps on class ids are about the mask's classes, which other ids do not share.
        expected = sample.mask if case.declaration.name in ("OneHot", "RemapIds") else output.mask
        assert torch.equal(parts.data.long(), expected.long())
        assert parts.ignore == 255
        expected = expected.float().masked_fill(expected == 255, math.nan)
        torch.testing.assert_close(depth.data, expected, rtol=0, atol=0, equal_nan=True)
        if "flow" in output.extras:
            assert output.extras["flow"].data[:, expected.isnan()].isnan().all()
        output.replace()  # checks their sizes


@sweep(EXAMPLES, lambda case: not isinstance(case.step(), Pixelwise) or case.declaration.name in ON_PIXELS)
def test_extras_go_through_a_gpu(case):
    step, samples = case.step(), samples_for(case, 2)
    gpu = SimulatedGpu("cuda" if torch.__version__ < "2.11" else "mps")
    with gpu.in_this_thread():
        outputs = step.batch([sample.to(gpu.device) for sample in samples], seed=3)
        assert {extra.data.device for output in outputs for extra in output.extras.values()} == {gpu.device}
        outputs = [output.to("cpu") for output in outputs]
    assert not gpu.refused
    for output, expected in zip(outputs, step.batch(samples, seed=3), strict=True):
        for name in output.extras.keys() - {"second"}:
            first, second = (each.extras[name].data.float() for each in (output, expected))
            assert torch.isclose(first, second, rtol=0, atol=0.01, equal_nan=True).float().mean() > 0.99


@sweep(EXAMPLES, lambda case: case.traits.stacked is not None and case.declaration.name != "CopyPaste")
def test_each_frame_of_a_clip_is_transformed_as_it_would_be_alone(case):
    step = va.Compose([case.step(**case.traits.stacked)])
    frames = torch.stack([case.sample(seed=seed).image for seed in range(3)])
    mask = case.sample().mask
    images, masks = step.clip(frames, mask.expand(3, *mask.shape), seed=1, index=4)
    for frame, image, moved in zip(frames, images, masks, strict=True):
        torch.testing.assert_close((image, moved), step(frame, mask, seed=1, index=4), rtol=0, atol=1e-4)
