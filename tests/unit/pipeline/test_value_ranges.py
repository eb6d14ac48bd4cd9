"""Where a step needs black and white, it has the right ones or refuses."""

import pickle

import pytest
import torch
from catalogue import EXAMPLES
from support import noise
from torch.testing import assert_close

import vizaug as va

# As (dtype, black, white).
UNKNOWN_RANGES = {
    "ct": (torch.int16, -1024, 960),
    "12 bits": (torch.uint16, 0, 4095),
    "floats to 255": (torch.float32, 0, 255),
    "z-scores": (torch.float32, -2.5, 2.5),
}
NOISE = va.GaussianNoise(sigma=0.01)


def image_of(kind, *shape):
    dtype, black, white = UNKNOWN_RANGES[kind]
    return (noise(*shape or (3, 40, 40)) * (white - black) + black).to(dtype), (black, white)


@pytest.mark.parametrize("kind", UNKNOWN_RANGES)
def test_without_a_range_every_step_gives_the_right_result_or_refuses(kind):
    refused = set()
    for case in EXAMPLES:
        if case.declaration.family == "Conversion":
            continue
        image, levels = image_of(kind, 3, *case.size)
        sample, step = case.sample(), va.Compose([case.step()])
        expected = step(sample.replace(image=image, value_range=levels), seed=1).image
        unranged = sample.replace(image=image, value_range=None)
        assert torch.equal(step.replace(value_range=levels)(unranged, seed=1).image, expected), case
        try:
            assert torch.equal(step(unranged, seed=1).image, expected), case
        except va.StepError as error:
            refused.add((case.declaration.name, "`value_range" in str(error)))
    assert {("ColorJitter", True), ("GaussianNoise", True)} <= refused
    assert all(names_it for _, names_it in refused)
    assert not {"RandomRotation", "GaussianBlur", "StdNormalize"} & {name for name, _ in refused}


@pytest.mark.parametrize("kind", UNKNOWN_RANGES)
def test_noise_on_bare_tensors_is_a_share_of_the_range_given_to_compose(kind):
    dtype, black, white = UNKNOWN_RANGES[kind]
    grey = torch.full((2, 1, 100, 100), (black + white) / 2).to(dtype)
    pipe = va.Compose([NOISE], value_range=(black, white))
    for output in (pipe(grey[0], seed=0), pipe.batch(grey, seed=0)):
        assert output.float().std().item() == pytest.approx((white - black) / 100, rel=0.03)


def test_twelve_bits_are_normalised_by_their_range():
    ends = torch.tensor([[0, 4095]], dtype=torch.uint16)
    assert_close(
        va.Compose([va.Normalize(0.5, 0.25)], value_range=(0, 4095))(ends), torch.tensor([[-2.0, 2]])
    )
    with pytest.raises(va.StepError, match=r"uint16 .* `value_range"):
        va.Normalize(0.5, 0.25)(ends)


@pytest.mark.parametrize("step", [NOISE, va.ColorJitter(0.3, 0.3), va.RandomGamma(), va.CLAHE()], ids=repr)
@pytest.mark.parametrize("dtype", [torch.int16, torch.float32], ids=str)
def test_bone_that_is_brighter_than_the_range_keeps_its_detail(step, dtype):
    ct = image_of("ct", 1, 32, 32)[0].to(dtype)
    ct[0, 0, :2] = torch.tensor([2000, 3000])
    output = va.Compose([step], value_range=(-1024, 960))(ct, seed=0).float()
    assert (output[0, 0, 1] - output[0, 0, 0]).item() == pytest.approx(1000, abs=60)
    assert output[0, 1:].max() <= 960


def test_the_recipe_stores_the_range(tmp_path):
    va.Compose([NOISE], value_range=(-1000, 1000)).save(tmp_path / "recipe.json")
    assert va.load_recipe(tmp_path / "recipe.json").value_range == (-1000, 1000)


@pytest.mark.parametrize("levels", [(5, 5), (1,), (0, float("inf")), 255])
def test_a_range_that_is_none_is_refused(levels):
    with pytest.raises(va.InputError, match="value_range"):
        va.Compose([], value_range=levels)


def test_a_sample_s_own_range_outranks_the_pipeline_s():
    sample = va.Sample(torch.tensor([[0, 100]], dtype=torch.int16), value_range=(0, 100))
    assert va.Compose([va.RandomInvert(1)], value_range=(0, 4095))(sample).image.tolist() == [[[100, 0]]]


@pytest.mark.parametrize(
    ("levels", "inverted"), [((0, 4095), [255, 155]), ((0, 1), [255, 155]), ((0, 100), [100, 0])]
)
def test_bytes_take_only_a_range_that_they_can_hold(levels, inverted):
    pipe = va.Compose([va.RandomInvert(1)], value_range=levels)
    assert pipe(torch.tensor([[0, 100]], dtype=torch.uint8)).tolist() == [inverted]


@pytest.mark.parametrize(
    "before",
    [va.Compose([]), va.StdNormalize(), va.TypeCast("float"), va.Resize(20), va.GaussianBlur(3)],
    ids=repr,
)
def test_a_range_stays_unknown_through_steps_copies_and_pickling(before):
    sample = va.Sample(image_of("ct")[0])
    with pytest.raises(va.StepError, match="`value_range"):
        va.Compose([before, NOISE])(sample)
    with pytest.raises(va.StepError, match="`value_range"):
        NOISE(pickle.loads(pickle.dumps(before(sample).replace(name="copy").to("cpu"))))


@pytest.mark.parametrize("before", [va.RangeNormalize(0, 1), va.IntensityWindow(40, 400)], ids=repr)
def test_a_step_that_sets_a_range_makes_it_known(before):
    ct = image_of("ct")[0]
    assert_close(va.Compose([before, va.RandomInvert(1)])(ct), 1 - before(ct))


def test_floats_are_judged_as_they_came_so_overshoot_nan_and_normalising_do_no_harm():
    edges = (noise(1, 8, 8) > 0.5).float()
    edges[0, 0, 0] = torch.nan
    for before in (va.Resize(32, "bicubic"), va.Normalize(0.5, 0.1)):
        assert before(edges).nan_to_num().max() > 1.05
        pipe = va.Compose([before, NOISE])
        assert_close(pipe(edges, seed=0), pipe.replace(value_range=(0, 1))(edges, seed=0), equal_nan=True)
    assert NOISE(va.Normalize(0.5, 0.1)(va.Sample(edges))).image.nan_to_num().min() < -4


def test_one_sample_beyond_0_to_1_refuses_its_batch():
    samples = [va.Sample(noise(1, 4, 4) * white) for white in (1, 1, 255)]
    with pytest.raises(va.StepError, match=r"floats from .* to 2"):
        NOISE.batch(samples)


@pytest.mark.parametrize("given", [None, (0, 255)])
def test_a_function_that_scales_to_0_to_1_sets_the_range(given):
    image = image_of("floats to 255")[0]
    pipe = va.Compose([lambda x: x / 255, va.RandomInvert(1)], value_range=given)
    assert_close(pipe(image), 1 - image / 255)


@pytest.mark.parametrize("given", [None, (0, 1)])
def test_a_function_that_rescales_floats_loses_the_range_until_a_compose_gives_it(given):
    image, invert = noise(1, 8, 8), va.RandomInvert(1)
    with pytest.raises(va.StepError, match="`value_range"):
        va.Compose([lambda x: x * 255, invert], value_range=given)(image)
    pipe = va.Compose([lambda x: x * 255, va.Compose([invert], value_range=(0, 255))], value_range=given)
    assert_close(pipe(image), 255 - image * 255)


@pytest.mark.parametrize("shrink", [lambda x: (x - x.mean()) / x.std(), lambda x: x / 127.5 - 1])
def test_a_function_that_scales_floats_down_loses_the_range(shrink):
    with pytest.raises(va.StepError, match="`value_range"):
        va.Compose([shrink, NOISE], value_range=(0, 255))(image_of("floats to 255")[0])


def test_a_function_that_only_moves_pixels_keeps_the_range():
    image, levels = image_of("z-scores")
    pipe = va.Compose([lambda x: x[..., 2:9].flip(-1), va.RandomInvert(1)], value_range=levels)
    assert_close(pipe(image), -image[..., 2:9].flip(-1))


@pytest.mark.parametrize("first", [va.Resize(32, "bicubic"), va.GaussianNoise(clip=False)], ids=repr)
def test_a_sample_that_overshoots_goes_on_in_a_second_call(first):
    between = first(va.Sample((noise(1, 8, 8) > 0.5).float()), seed=0)
    assert between.image.max() > 1.05
    assert_close(va.RandomInvert(1)(between).image, 1 - between.image)


def test_the_range_of_bytes_can_be_handed_to_their_floats():
    photo = va.Sample(torch.tensor([[0, 55]], dtype=torch.uint8))
    floats = va.Sample(photo.image.float(), value_range=photo.value_range)
    assert va.RandomInvert(1)(floats).image.tolist() == [[[255, 200]]]


def test_a_picture_file_is_not_scaled_by_a_guess(tmp_path):
    with pytest.raises(va.StepError, match="`value_range"):
        va.ToFile(tmp_path, "png")(image_of("floats to 255")[0])
    assert not list(tmp_path.iterdir())
