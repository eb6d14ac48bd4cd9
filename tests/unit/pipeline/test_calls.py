"""The ways to call a pipeline, its trace, its value ranges and its errors."""

import pickle

import pytest
import torch
from support import assert_alike, assert_same, counting, make_sample, noise
from torch.testing import assert_close

import vizaug as va

PIPE = va.Compose([va.RandomResizedCrop(24), va.RandomRotation(20, p=0.5), va.GaussianBlur(3, p=0.5)])


@pytest.mark.parametrize(
    ("image", "mask"),
    [((30, 40), (30, 40)), ((30, 40), (1, 30, 40)), ((3, 30, 40), (30, 40)), ((3, 30, 40), (2, 30, 40)),
     ((2, 5, 30, 40), (5, 30, 40))],
)  # fmt: skip
def test_bare_tensors_come_back_with_the_axes_that_they_had(image, mask):
    x, y = noise(*image), counting(*mask)
    output = PIPE(x, y, seed=0)
    assert [each.shape for each in output] == [(*image[:-2], 24, 24), (*mask[:-2], 24, 24)]
    assert_close(PIPE(x.numpy(), y.numpy(), seed=0), output)
    assert_close(PIPE(x, seed=0), output[0])
    assert_close(PIPE(va.Sample(x, y), seed=0).mask, output[1])


def test_a_channels_last_view_gives_the_same_result():
    x = noise(30, 40, 3, dtype=torch.uint8).permute(2, 0, 1)
    assert all(torch.equal(PIPE(x, seed=seed), PIPE(x.contiguous(), seed=seed)) for seed in range(4))


def test_many_gates_keep_a_batch_in_order(strategy):
    pipe = va.Compose(
        [
            va.ColorJitter(0.3, p=0.5),
            PIPE,
            va.Compose([va.RandomFlip(), va.GaussianNoise()], p=0.5),
            va.StdNormalize(),
        ]
    )
    samples = [make_sample((30 + seed % 2, 40), seed=seed) for seed in range(12)]
    for index, output in enumerate(pipe.batch(samples, seed=3)):
        assert_alike(output, pipe(samples[index], seed=3, index=index), levels=0.02, mask_share=2e-3)
    assert pipe.batch([]) == []


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (va.RandomRotation(90, expand=True), "cannot be stacked"),
        (va.TypeCast("double", p=0.5), "float64 1 × 9 × 20"),
    ],
)
def test_the_tensor_form_refuses_results_that_differ(step, message):
    with pytest.raises(va.InputError, match=message):
        step.batch(noise(8, 1, 9, 20), seed=0)


def test_the_tensor_form_says_when_it_is_the_masks_that_differ():
    with pytest.raises(va.InputError, match="mask of float32 2 × 4 × 4"):
        va.OneHot(2, p=0.5).batch(noise(8, 1, 4, 4), torch.zeros(8, 4, 4, dtype=torch.uint8), seed=0)


def test_the_trace_tells_what_each_step_did():
    pipe = va.Compose(
        [va.RandomCrop((20, 30)), va.GaussianBlur(3, p=0), va.RandomFlip(p=1), va.ColorJitter(0.2)]
    )
    sample = make_sample()
    run = pipe.run(sample, seed=1, keep_steps=True)
    crop, blur, flip, jitter = run.steps
    top, left = crop.drawn["top"], crop.drawn["left"]
    assert run.source is sample
    assert [step.step for step in run.steps] == list(pipe.transforms)
    assert [step.applied for step in run.steps] == [True, False, True, True]
    assert (blur.drawn, blur.warp, jitter.warp) == ({}, None, None)
    assert_close(crop.output.image, sample.image[:, top : top + 20, left : left + 30])
    assert_close(flip.output.image, crop.output.image.flip(2))
    assert_close(jitter.output.image, (flip.output.image * jitter.drawn["brightness"]).clamp(0, 1))
    corners = [[x, y] for x in (left, left + 30) for y in (top, top + 20)]
    assert sorted(run.warp.outline().tolist()) == corners
    assert all(step.output is None for step in pipe.run(sample, seed=1).steps)


def test_colour_steps_work_within_the_value_range():
    twelve_bit = va.Sample(torch.tensor([[1000, 3000]], dtype=torch.uint16), value_range=(0, 4095))
    assert va.ColorJitter((2, 2))(twelve_bit).image.tolist() == [[[2000, 4095]]]
    scan = va.Sample(torch.tensor([[-1000, -900, 500]], dtype=torch.int16), value_range=(-1000, 1000))
    assert va.ColorJitter((2, 2))(scan).image.tolist() == [[[-1000, -800, 1000]]]


@pytest.mark.parametrize("normalise", [va.Normalize((0.4, 0.5, 0.6), 0.2), va.TypeCast("double")], ids=repr)
def test_a_colour_step_does_the_same_after_normalising(normalise):
    x, jitter = noise(3, 9, 9), va.ColorJitter(0.5, 0.5, 0.5, 0.2)
    assert_close(va.Compose([normalise, jitter])(x, seed=1), normalise(jitter(x, seed=1)), rtol=0, atol=1e-5)


def test_color_jitter_clamps_once():
    # Brightness takes 0.8 to 1.6; contrast brings it half of the way back to the mean of 0.8.
    output = va.ColorJitter((2, 2), (0.5, 0.5))(torch.tensor([[0.0, 0.8]]))
    assert_close(output, torch.tensor([[0.4, 1.0]]))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.uint32], ids=str)
def test_wide_integers_saturate_without_wrapping(dtype):
    top = torch.iinfo(dtype).max
    x = torch.tensor([[top] * 3] * 3, dtype=dtype)
    for step in (va.ColorJitter((2, 2)), va.GaussianBlur(3), va.Resize(5)):
        assert va.Compose([step], value_range=(0, top))(x, seed=0).double().min() > 0.999 * top


def test_a_vanishing_blur_changes_nothing():
    assert_close(va.GaussianBlur(3, 1e-60)(noise(1, 4, 4)), noise(1, 4, 4))


def test_a_function_may_stand_among_the_steps_and_cannot_harm_the_input():
    def erase(x, y):
        return x.zero_().byte(), y.add_(1)

    sample = make_sample(objects=False)
    output = va.Compose([erase, va.RandomFlip(p=1)])(sample)
    assert_same(sample, make_sample(objects=False))
    assert (output.image.any(), output.value_range) == (False, (0, 255))
    assert_close(output.mask, sample.mask.flip(1) + 1)
    with pytest.raises(va.StepError, match=r"must return \(image, mask\)"):
        va.Compose([lambda x, y: x])(sample)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (va.RandomCrop(99), "only 60 × 76"),
        (va.RandomCrop((2, 2, 2)), "has 2 spatial axes"),
        (va.Resize(10**6), "too large"),
        (va.Pad(99, fill=300), "cannot hold the fill 300"),
        (va.RandomRotation(9, fill=(1, 2)), "`fill` has 2 values"),
        (va.Normalize((0, 0), 1), "`mean` has 2 values"),
    ],
)
def test_an_error_names_its_step_even_inside_fused_geometry(step, reason):
    pipe = va.Compose([va.RandomFlip(), va.Compose([step.replace(key="bad")]), va.RandomFlip()])
    with pytest.raises(va.StepError, match=f"^Compose-1/bad: .*{reason}") as caught:
        pipe(make_sample(dtype=torch.uint8))
    # It has to cross from a DataLoader's worker.
    assert pickle.loads(pickle.dumps(caught.value)).key == "Compose-1/bad"


def too_large_a_crop(index):
    return va.RandomCrop(9)(noise(3, 4, 4))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_error_in_a_loader_s_worker_is_still_an_input_error():
    with pytest.raises(va.StepError, match="RandomCrop-1: The crop is 9 × 9"):
        list(torch.utils.data.DataLoader([0], None, num_workers=1, collate_fn=too_large_a_crop))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PIPE(noise(2, 1, 3, 30, 40)), r"goes to \.batch"),
        (lambda: PIPE(noise(30, 40) > 0), "image is bool"),
        (lambda: PIPE(make_sample(), counting(60, 76)), "carries its own mask"),
        (lambda: PIPE.run(noise(3, 30, 40)), "Expected a Sample"),
        (lambda: PIPE.batch([noise(3, 30, 40)]), "Expected a Sample"),
        (lambda: PIPE.batch(noise(30, 40)), "A batch must be"),
        (lambda: PIPE.batch(noise(2, 3, 30, 40), counting(3, 30, 40)), "There are 2 images"),
        (lambda: va.ColorJitter(brigthness=0.2), "Did you mean `brightness`"),
        (lambda: va.ColorJitter(-0.2), "`brightness`"),
        (lambda: va.ColorJitter(hue=0.7), "`hue`"),
        (lambda: va.RandomRotation(), "`degrees` is required"),
        (lambda: va.RandomRotation((10, -10)), "low end first"),
        (lambda: va.RandomRotation(float("inf")), "`degrees`"),
        (lambda: va.RandomRotation("far"), "`degrees`"),
        (lambda: va.RandomRotation(9, "cubic"), "must be one of 'nearest', 'bilinear', 'bicubic'"),
        (lambda: va.RandomCrop((0, 5)), "at least 1"),
        (lambda: va.RandomCrop(2.5), "`crop_size`"),
        (lambda: va.Resize(None), "Give `size`"),
        (lambda: va.GaussianBlur(4), "must be odd"),
        (lambda: va.Normalize(0, 1, False, 1), r"By position it takes mean, std, inplace\."),
        (lambda: va.Normalize(0, 0), "`std` must be above 0"),
        (lambda: va.Compose([va.RandomFlip]), r"Write RandomFlip\(\)"),
        (lambda: va.Compose(va.RandomFlip()), "must be a list of steps"),
        (lambda: va.Compose([3]), "only transforms and functions"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(va.InputError, match=message):
        call()


def test_objects_are_never_left_behind_by_a_function():
    with pytest.raises(va.StepError, match="cannot follow this step"):
        va.Compose([lambda x, y: (x.flip(-1), y.flip(-1))])(make_sample())


def test_a_torchvision_step_takes_the_mask_along():
    from torchvision.transforms import v2

    x, y = noise(3, 4, 5), noise(4, 5, dtype=torch.uint8)
    assert_close(va.Compose([v2.RandomHorizontalFlip(1)])(x, y), (x.flip(-1), y.flip(-1)))


def test_planes_that_the_caller_made_are_padded_with_zeros():
    x, planes = noise(3, 9, 9), va.one_hot(torch.ones(9, 9), 3)
    pipe = va.Compose([va.Pad(11)], mask_fill=255)
    assert pipe(x, planes)[1][:, 0, 0].tolist() == [0, 0, 0]
    assert pipe(va.Sample(x, planes.byte(), ignore=255)).mask[:, 0, 0].tolist() == [0, 0, 0]


def test_a_fill_that_may_be_a_class_is_not_merged_with_ignored_pixels():
    sample = va.Sample(noise(1, 1, 2), torch.tensor([[1, 255]]), ignore=255)
    output = va.Compose([va.RandomFlip(p=0)], mask_fill=1)(sample)
    assert (output.mask.tolist(), output.ignore) == ([[1, 255]], 255)


def test_geometry_warns_of_an_image_that_looks_channels_last():
    with pytest.warns(UserWarning, match=r"use permute\(2, 0, 1\)"):
        va.Resize((8, 8))(noise(48, 64, 3))


def test_missing_values_are_left_out_of_statistics():
    x = torch.tensor([[[float("nan"), 1.0, 2.0, 3.0]]])
    assert_close(va.StdNormalize()(x), x - 2, equal_nan=True)
    assert_close(va.RangeNormalize(0, 1)(x), (x - 1) / 2, equal_nan=True)
    assert_close(va.ColorJitter(contrast=(0, 0))(x / 10), x * 0 + 0.2, equal_nan=True)


def test_a_cast_keeps_the_picture_and_warns_of_lost_ids():
    x = torch.tensor([[[0.0, 100.0, 250.0]]])
    assert va.Compose([va.TypeCast("uint8"), va.ColorJitter((0.5, 0.5))])(x).tolist() == [[[0, 50, 125]]]
    with pytest.warns(UserWarning, match="ids that uint8 cannot hold"):
        va.TypeCast(mask_dtype="uint8")(x, torch.tensor([[0, 256, -1]]))
