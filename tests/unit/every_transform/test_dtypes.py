"""Every transform takes any dtype and channel count, and invents no class id."""

import pytest
import torch
from catalogue import EXAMPLES, sweep
from support import full_range, in_dtype

import vizaug as va

DTYPES = [torch.uint8, torch.uint16, torch.int16, torch.float16, torch.float32, torch.float64]


@sweep(EXAMPLES)
@pytest.mark.parametrize("channels", [1, 3, 5])
def test_every_dtype_shows_the_same_picture(case, channels):
    step = case.step(**({} if channels == 3 else case.traits.any_channels))
    # Multiples of 1/255, which every dtype here can hold almost exactly.
    sample = case.sample(channels=channels, dtype=torch.uint8)
    unit = sample.image.double() / 255
    if case.traits.rgb and channels == 5:
        with pytest.raises(va.StepError, match="needs RGB, but the image has 5 channels"):
            step(sample, seed=4)
        return

    def shown(dtype):
        image, levels = in_dtype(unit, dtype), full_range(dtype)
        if dtype == torch.int16:  # with black at 0, as the fill is
            image, levels = (unit * 32767).round().to(dtype), (0, 32767)
        output = step(sample.replace(image=image, value_range=levels), seed=4)
        assert case.traits.converts or output.image.dtype == dtype
        black, white = (
            torch.as_tensor(level).cpu().view(-1, *(1,) * len(output.size)) for level in output.value_range
        )
        return (output.image.cpu().double() - black) / (white - black)

    expected = shown(torch.float32)
    for dtype in DTYPES:
        levels = 2 if dtype == torch.uint8 else 0.5
        close = torch.isclose(shown(dtype), expected, rtol=0, atol=levels / 255)
        assert (~close).double().mean() <= case.traits.jumps, dtype


@sweep(EXAMPLES)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.int64, torch.float32], ids=str)
def test_no_new_label_appears(case, dtype):
    sample = case.sample()
    ids = sample.mask.to(dtype)
    for seed in range(2):
        output = case.step()(sample.replace(mask=ids, ignore=255), seed=seed)
        found = set(output.mask.double().unique().tolist())
        if output.planes is None:
            assert output.mask.dtype == dtype
            assert found <= {*ids.double().unique().tolist(), 255}
        else:
            assert found == {0, 1}
