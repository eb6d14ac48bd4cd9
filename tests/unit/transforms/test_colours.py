"""Colour, tone and intensity steps against torchvision, OpenCV and plain arithmetic."""

import colorsys
import itertools
from collections import Counter

import cv2
import numpy as np
import pytest
import torch
from support import PICTURE, full_range, in_full_range, make_sample, noise, ramps
from torch.testing import assert_close
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as tv

import vizaug as va

both_dtypes = pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)


def dim_picture(dtype=torch.uint8, size=PICTURE, channels=3):
    """Whole levels with a lopsided histogram that reaches neither black nor white."""
    levels = (noise(channels, *size) ** 2 * 150 + 40 * ramps(size)[:channels] + 10).round()
    return levels.byte() if dtype == torch.uint8 else levels / 255


def assert_levels(image, expected, levels):
    assert image.dtype == expected.dtype
    assert_close(
        image.double(), expected.double(), rtol=0, atol=levels if image.dtype == torch.uint8 else 1e-4
    )


@both_dtypes
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("name", "arguments", "levels"),  # a level apart where torchvision truncates
    [
        ("RandomGrayscale", (), 1),
        ("RandomInvert", (), 0),
        *(("RandomPosterize", (bits,), 0) for bits in (0, 1, 3, 8)),
        *(("RandomSolarize", (threshold,), 0) for threshold in (0, 0.3)),
        ("RandomAutocontrast", (), 1),
        ("RandomEqualize", (), 0),
        *(("RandomAdjustSharpness", (factor,), 1) for factor in (0, 0.4, 2)),
    ],
    ids=str,
)
def test_gives_what_torchvision_gives(name, arguments, levels, channels, dtype):
    image = dim_picture(dtype, channels=channels)
    own_values = [255 * arguments[0]] if name == "RandomSolarize" and dtype == torch.uint8 else arguments
    expected = getattr(v2, name)(*own_values, p=1)(image)
    for each in (arguments, own_values):
        assert_levels(getattr(va, name)(*each, p=1)(image), expected, levels)
    assert getattr(va, name)(*arguments).p == getattr(v2, name)(*arguments).p


def test_posterising_16_bits_keeps_the_top_bits():
    image = noise(1, *PICTURE, dtype=torch.uint16)
    assert np.array_equal(in_full_range(va.RandomPosterize(3, p=1), image).numpy(), image.numpy() & 0xE000)


def test_a_solarising_threshold_beyond_white_is_refused():
    with pytest.raises(va.StepError, match="share of the range"):
        va.RandomSolarize(128, p=1)(noise(3, 4, 4))


@both_dtypes
@pytest.mark.parametrize(
    "step", [va.RandomAutocontrast(1), va.RandomEqualize(1), va.RandomGamma(retain_stats=True)], ids=str
)
def test_a_constant_picture_has_nothing_to_stretch(step, dtype):
    image = dim_picture(dtype)[:, :1, :1].repeat(1, *PICTURE)
    assert_levels(step(image), image, 0)


def test_equalising_keeps_a_deep_image_deep():
    image = noise(1, 100, 100, dtype=torch.uint16)
    before, after = image.numpy().ravel(), in_full_range(va.RandomEqualize(1), image).numpy().ravel()
    assert len(np.unique(after)) > 5000
    assert (np.diff(after[before.argsort()].astype(int)) >= 0).all()


@pytest.mark.parametrize("step", [va.RandomEqualize(1), va.CLAHE()], ids=str)
def test_a_missing_value_spoils_only_its_own_pixel(step):
    image = noise(1, *PICTURE)
    image[0, 5, 5] = torch.nan
    assert step(image, seed=0).isnan().sum() == 1


@pytest.mark.parametrize(
    ("size", "grid"), [((64, 96), (4, 8)), ((61, 77), (3, 4)), ((40, 40), (1, 1))], ids=str
)
@pytest.mark.parametrize("limit", [1.0, 2.5, 40.0])
def test_clahe_is_opencvs(size, grid, limit):
    image = dim_picture(size=size, channels=1)
    expected = torch.from_numpy(cv2.createCLAHE(limit, grid[::-1]).apply(image[0].numpy()))[None]
    step = va.CLAHE(limit, grid)
    assert_levels(step(image), expected, 1)
    assert_levels((step(image / 255) * 255).round().byte(), expected, 1)
    assert_levels(step(image.expand(3, -1, -1)), expected.expand(3, -1, -1), 1)


def test_clahe_keeps_colour_differences_and_treats_a_volumes_axes_alike():
    image = dim_picture(torch.float32)
    output = va.CLAHE(2)(image)
    unclipped = ((output > 0) & (output < 1)).all(0)
    assert_close(output.diff(dim=0)[:, unclipped], image.diff(dim=0)[:, unclipped])
    volume = noise(1, 8, 12, 18) ** 2
    assert_close(
        va.CLAHE(3, (2, 1, 3))(volume).transpose(1, 3), va.CLAHE(3, (3, 1, 2))(volume.transpose(1, 3))
    )


def test_channel_permutations_are_torchvisions_and_all_as_likely():
    sample = make_sample((2, 2))
    runs = [va.RandomChannelPermutation().run(sample, seed=seed) for seed in range(300)]
    for run in runs[:10]:
        assert torch.equal(
            run.output.image, tv.permute_channels(sample.image, list(run.steps[0].drawn["order"]))
        )
    counts = Counter(run.steps[0].drawn["order"] for run in runs)
    assert all(30 < counts[order] < 70 for order in itertools.permutations(range(3)))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.float32], ids=str)
@pytest.mark.parametrize(("count", "dropped"), [(0, 0), (2, 2), (8, 4)])
def test_channel_dropout_blanks_its_channels_and_leaves_one(dtype, count, dropped):
    sample = make_sample(channels=5, dtype=dtype)
    run = va.ChannelDropout(count, fill=1).run(sample, seed=1)
    channels, expected = list(run.steps[0].drawn["dropped"]), sample.image.clone()
    expected[channels] = 1
    assert len(channels) == dropped
    assert torch.equal(run.output.image, expected)


@pytest.mark.parametrize("source", [torch.uint8, torch.uint16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "target", [torch.uint8, torch.uint16, torch.int16, torch.float32, torch.float64], ids=str
)
def test_to_dtype_scales_like_torchvision_but_rounds(source, target):
    image = noise(3, 9, 9, dtype=source)
    output = va.ToDtype(target, scale=True)(va.Sample(image, value_range=full_range(source)))
    white = 1 if target.is_floating_point else torch.iinfo(target).max
    exact = tv.to_dtype(image, torch.float64, scale=True) * white
    assert (output.image.dtype, output.value_range) == (target, (0, white))
    assert_close(output.image.double(), exact, rtol=0, atol=1e-6 if target.is_floating_point else 0.51)
    if source == torch.uint8:
        assert torch.equal(va.ToDtype(target)(image), v2.ToDtype(target)(image))


def test_scaling_to_integers_never_wraps():
    pipe = va.Compose([va.ToDtype(torch.uint8, scale=True)], value_range=(0, 1))
    assert pipe(torch.tensor([[-0.2, 1.0, 1.3]])).tolist() == [[0, 255, 255]]


@pytest.mark.parametrize("shifts", [(25, 60, -40), (-90, -100, 70)], ids=str)
def test_hsv_shifts_are_colorsys(shifts):
    image, expected = noise(3, 1, 300, dtype=torch.uint8) / 255, []
    image[..., :20] = image[0, :, :20].clone()
    for rgb in image[:, 0].T.tolist():
        hue, saturation, value = colorsys.rgb_to_hsv(*rgb)
        richer, brighter = np.clip(
            [saturation + shifts[1] / 255 * (saturation > 0), value + shifts[2] / 255], 0, 1
        ).tolist()
        expected.append(colorsys.hsv_to_rgb((hue + shifts[0] / 180) % 1, richer, brighter))
    output = va.HueSaturationValue(*((shift, shift) for shift in shifts))(image)
    assert_close(output[:, 0].T, torch.tensor(expected), rtol=0, atol=1e-4)


def test_colour_temperature_gives_the_colour_of_a_tungsten_lamp():
    grey = torch.full((3, 1, 1), 0.5)
    assert_close(va.PlanckianJitter(6500)(grey), grey)
    linear = va.PlanckianJitter(2856)(grey).numpy().T ** 2.2
    xyz = cv2.cvtColor(np.ascontiguousarray(linear), cv2.COLOR_RGB2XYZ).ravel()
    # CIE illuminant A. A display's white lies a little off the black bodies' line.
    np.testing.assert_allclose(xyz[:2] / xyz.sum(), (0.4476, 0.4074), atol=0.008)


def test_stain_jitter_changes_each_stains_amount():
    stains = torch.nn.functional.normalize(torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]]))

    def slide(amounts):  # Beer and Lambert
        return ((256 * torch.exp(-amounts @ stains) - 1) / 255).movedim(-1, 0)

    amounts = noise(8, 8, 2) + 0.3
    run = va.HEStain(0.4, 0.1).run(va.Sample(slide(amounts)), seed=0)
    scale, shift = (torch.tensor(run.steps[0].drawn[name]) for name in ("scale", "shift"))
    assert scale[0] != scale[1]
    assert_close(run.output.image, slide(amounts * scale + shift))


@both_dtypes
@pytest.mark.parametrize("layout", ["planes", "channels last"])
@pytest.mark.parametrize(
    ("step", "curve"),
    [
        (va.RandomBrightnessContrast((0.2, 0.2), (-0.4, -0.4)), lambda unit: unit * 0.6 + 0.2),
        (va.RandomBrightnessContrast((-0.3, -0.3), (1, 1)), lambda unit: (unit * 2 - 0.3).clamp(0, 1)),
        (va.RandomGamma((0.3, 0.3)), lambda unit: unit**0.3),
        (va.RandomGamma((2.2, 2.2), invert=True), lambda unit: 1 - (1 - unit) ** 2.2),
    ],
)
def test_intensity_curves(step, curve, layout, dtype):
    levels = (
        noise(4, *PICTURE, dtype=torch.uint8)
        if layout == "planes"
        else noise(*PICTURE, 4, dtype=torch.uint8).movedim(2, 0)
    )
    expected = curve(levels / 255)
    if dtype == torch.uint8:
        assert_close(step(levels).float(), expected * 255, rtol=0, atol=0.501)
    else:
        assert_close(step(levels / 255), expected)


def test_gamma_can_retain_each_channels_statistics():
    volume = noise(2, 6, 9, 9) * 900 - 300
    output = va.RandomGamma((2, 2), retain_stats=True)(volume)
    assert_close(torch.std_mean(output, (1, 2, 3)), torch.std_mean(volume, (1, 2, 3)), rtol=1e-4, atol=0)
    squares = (volume[0] - volume[0].min()).flatten() ** 2
    assert torch.corrcoef(torch.stack([squares, output[0].flatten()]))[0, 1] > 0.99999


def test_a_window_is_in_hounsfield_units_or_in_percent():
    scan = va.Sample(
        torch.tensor([[-1000, -160, 40, 140, 3000]], dtype=torch.int16), value_range=(-1000, 3000)
    )
    for step in (va.IntensityWindow(40, 400), va.IntensityWindow(26, 10, percent=True)):
        output = step(scan)
        assert_close(output.image, torch.tensor([[[0, 0, 0.5, 0.75, 1]]]))
        assert output.value_range == (0, 1)


def test_a_bias_field_is_a_polynomial_in_the_worlds_coordinates():
    size, spacing = (4, 20, 10), (2.0, 0.5, 2.0)
    sample = va.Sample(torch.ones(1, *size), affine=torch.diag(torch.tensor([*spacing, 1])))
    z, y, x = torch.meshgrid(
        *(
            (torch.arange(side) + 0.5 - side / 2) * step / 10
            for side, step in zip(size, spacing, strict=True)
        ),
        indexing="ij",
    )
    terms = sum(z**i * y**j * x**k for i, j, k in itertools.product(range(3), repeat=3) if i + j + k <= 2)
    assert_close(va.RandomBiasField((0.3, 0.3), order=2)(sample).image[0], (0.3 * terms).exp())


COLOURINGS = [
    va.ColorJitter(0.3, 0.3, 0.3, 0.1),
    va.RandomGrayscale(1),
    va.HueSaturationValue(),
    va.PlanckianJitter(),
    va.HEStain(),
    va.RandomInvert(1),
    va.RandomPosterize(2, 1),
    va.RandomSolarize(0.45, 1),
    va.RandomAutocontrast(1),
    va.RandomEqualize(1),
    va.CLAHE(),
    va.RandomAdjustSharpness(3, 1),
    va.JPEG(30),
    va.RandomShadow(),
    va.RandomFog(),
]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32], ids=str)
@pytest.mark.parametrize("step", COLOURINGS, ids=str)
@pytest.mark.parametrize("colours", [1, 3])
def test_alpha_is_kept(step, dtype, colours):
    image = noise(colours + 1, *PICTURE, dtype=dtype)
    output = step(va.Sample(image, value_range=full_range(dtype), alpha=True), seed=0)
    assert output.alpha
    assert torch.equal(output.image[-1], image[-1])
    assert torch.equal(output.image[:-1], in_full_range(step, image[:-1]))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.float32], ids=str)
@pytest.mark.parametrize("step", COLOURINGS, ids=str)
def test_a_fourth_band_that_is_no_alpha_changes_as_a_grey_picture_would(step, dtype):
    image = noise(4, *PICTURE, dtype=dtype)
    expected = torch.cat([in_full_range(step, part).double() for part in image.split(3)])
    assert torch.equal(in_full_range(step, image).double(), expected)


def test_brightness_reaches_a_near_infrared_band():
    image = torch.full((4, 2, 2), 100, dtype=torch.uint8)
    assert va.ColorJitter((1.5, 1.5), saturation=0.3)(image).unique().tolist() == [150]


def test_a_volumes_fourth_channel_is_no_alpha():
    volume = noise(4, 3, 5, 5)
    assert_close(va.ColorJitter((0.5, 0.5))(volume), volume / 2)


@pytest.mark.parametrize(
    "step",
    [*COLOURINGS, va.RandomGamma(), va.RandomBrightnessContrast(), va.RandomBiasField(), va.SaltAndPepper()],
    ids=str,
)
def test_normalising_first_shows_the_same_picture(step):
    image, normalise = dim_picture(torch.float32), va.Normalize((0.5, 0.4, 0.3), (0.2, 0.25, 0.3))
    first, last = (va.Compose(steps)(image, seed=0) for steps in ([normalise, step], [step, normalise]))
    assert ((first - last).abs() > 0.02).float().mean() <= 0.01 * isinstance(step, va.CLAHE)


def test_solarising_takes_a_range_that_is_finer_than_the_image():
    levels = torch.tensor([0.0], dtype=torch.float64), torch.tensor([2.0], dtype=torch.float64)
    sample = va.Sample(torch.tensor([[0.5, 1.75]]), value_range=levels)
    assert_close(va.RandomSolarize(0.5, p=1)(sample).image, torch.tensor([[[0.5, 0.25]]]))
