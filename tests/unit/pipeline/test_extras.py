"""Extras, clips and several labels, checked by what each of them means."""

import math
import pickle
import random

import pytest
import torch
import torch.nn.functional as F
from support import centres, counting, noise, shrunk
from torch.utils.data import DataLoader

import vizaug as va
from vizaug.io.downscale import downscale_sample
from vizaug.io.loading import LoadResult

SIZE = (48, 60)


def smooth_flow(points: torch.Tensor) -> torch.Tensor:
    """The (..., rank) vectors at (..., rank) positions."""
    return 3 * torch.sin(points.roll(1, -1) / 15) + torch.tensor([2.0, -1.0, 0.5])[: points.shape[-1]]


def flow_sample(size=SIZE) -> va.Sample:
    """Each pixel of the image holds the position of its partner, and each of "after" its own."""
    positions = centres(size)
    flow = smooth_flow(positions)
    extras = {
        "after": va.Extra(positions.movedim(-1, 0), "image"),
        "flow": va.Extra(flow.movedim(-1, 0), "flow"),
    }
    return va.Sample((positions + flow).movedim(-1, 0), extras=extras)


def read_at(image: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    grid = points.nan_to_num(-1e3) / torch.tensor(image.shape[:0:-1]) * 2 - 1
    return F.grid_sample(image[None], grid[None], align_corners=False)[0]


@pytest.mark.parametrize(
    "steps",
    [
        [va.RandomHorizontalFlip(p=1)],
        [va.RandomFlip(v=True, p=1), va.RandomRotate90(), va.Transpose(-2, -1)],
        [va.RandomRotation(50)],
        [va.Resize((120, 90))],
        [va.RandomResizedCrop(40, scale=(0.5, 1))],
        [va.RandomAffine(30, translate=(0.1, 0.1), scale=(0.7, 1.4), shear=15)],
        [va.RandomPerspective(0.4, p=1)],
        [va.ElasticTransform(60, 6)],
        [va.GridDistortion()],
        [va.OpticalDistortion()],
        [va.RandomRotation(30, border="reflect"), va.Pad((60, 70), border="edge")],
        [va.RandomPerspective(0.3, p=1), va.TypeCast(), va.Resize((70, 70)), va.RandomVerticalFlip(p=1)],
    ],
    ids=lambda steps: "+".join(type(step).__name__ for step in steps),
)
def test_flow_still_leads_from_each_pixel_to_its_partner(steps, strategy):
    for output in va.Compose(steps).batch([flow_sample()] * 3, seed=2):
        flow = output.extras["flow"].data
        partners = centres(output.size) + flow.movedim(0, -1)
        shown = shrunk(flow.isfinite().all(0), 3)
        checked = shown & (read_at(shown[None].float(), partners)[0] > 0.999)
        assert checked.sum() > 200
        error = (read_at(output.extras["after"].data, partners) - output.image).abs().amax(0)
        assert error[checked].max() < 0.2  # px of the source


def test_flow_follows_in_a_volume():
    pipe = va.Compose([va.RandomFlip(d=True, p=1), va.Transpose(-3, -1), va.Resize((16, 24, 30))])
    flow = torch.tensor([1.0, 2.0, 3.0]).view(3, 1, 1, 1).expand(3, 10, 12, 8)
    output = pipe(va.Sample(noise(1, 10, 12, 8), extras={"flow": va.Extra(flow, "flow")}))
    expected = torch.tensor([-3.0 * 3, 2.0 * 2, -1.0 * 2]).view(3, 1, 1, 1).expand(3, 16, 24, 30)
    torch.testing.assert_close(output.extras["flow"].data, expected)


def test_values_and_flow_are_never_blended_across_an_edge_or_with_nan(strategy):
    values = torch.full(SIZE, 2.0)
    values[:, 30:], values[10:20, 10:20] = 50, math.nan
    extras = {"depth": va.Extra(values, "values"), "flow": va.Extra(values.expand(2, *SIZE), "flow")}
    output = va.Resize((96, 120))(va.Sample(noise(3, *SIZE), extras=extras))
    doubled = values.repeat_interleave(2, 0).repeat_interleave(2, 1)
    torch.testing.assert_close(output.extras["depth"].data, doubled, equal_nan=True)
    torch.testing.assert_close(output.extras["flow"].data[0], 2 * doubled, equal_nan=True)


@pytest.mark.parametrize(
    ("dtype", "own", "sample_ignore", "mask_fill", "padding"),
    [
        (torch.uint8, None, None, None, 0),
        (torch.uint8, None, 200, None, 200),
        (torch.int32, None, None, -100, -100),
        (torch.uint8, None, None, -100, 255),
        (torch.uint16, 60_000, 200, 255, 60_000),
        (torch.int64, 2**40 + 1, None, None, 2**40 + 1),
        (torch.bool, None, 255, None, False),
    ],
)
def test_padding_of_each_kind(dtype, own, sample_ignore, mask_fill, padding, strategy):
    ones = torch.ones(1, 8, 8)
    extras = {
        "image": va.Extra(ones, "image"),
        "ids": va.Extra(ones.to(dtype), "ids", ignore=own),
        "values": va.Extra(ones.half(), "values"),
    }
    sample = va.Sample(ones, extras=extras, ignore=sample_ignore)
    for step in (va.Pad((8, 12), fill=0.25), va.RandomRotation((45, 45), fill=0.25)):
        output = va.Compose([step], mask_fill)(sample).extras
        assert (output["image"].data[0, 0, 0], output["ids"].data[0, 0, 0].item()) == (0.25, padding)
        assert (output["ids"].data.dtype, output["ids"].ignore) == (dtype, padding or None)
        assert output["values"].data[0, 0, 0].isnan()
        assert output["values"].data.dtype == torch.float16


def test_an_unlike_extra_image_gets_what_it_would_alone(strategy):
    pipe = va.Compose(
        [
            va.RandomRotation(20),
            va.RandomGamma(),
            va.RandomResizedCrop(32),
            va.RandomChannelPermutation(),
            va.RandomApply([va.GaussianNoise(), va.RandomFlip(p=1)]),
            va.ChannelDropout(),
            va.Normalize(0.5, 0.2),
        ]
    )
    bands = va.Sample((noise(5, *SIZE) * 4095).to(torch.uint16), value_range=(0, 4095))
    extras = {"bands": va.Extra(bands.image, "image", value_range=(0, 4095))}
    for dtype in (torch.uint8, torch.float64):  # the second runs in another backend than its extra
        for seed in range(3):
            output = pipe(va.Sample(noise(3, *SIZE, dtype=dtype), extras=extras), seed=seed)
            torch.testing.assert_close(output.extras["bands"].data, pipe(bands, seed=seed).image)


def test_a_compose_gives_its_range_to_extra_images():
    scan = torch.tensor([[[-1000, 0, 500]]], dtype=torch.int16)
    sample = va.Sample(scan, extras={"later": va.Extra(scan, "image")})
    output = va.Compose([va.RandomInvert(p=1)], value_range=(-1000, 1000))(sample)
    assert output.extras["later"].data.tolist() == [[[1000, 0, -500]]]


def test_a_run_keeps_the_extras_after_each_step():
    pipe = va.Compose([va.RandomRotation(20), va.GaussianBlur(3), va.CenterCrop(20)])
    run, plain = pipe.run(flow_sample(), seed=1, keep_steps=True), pipe(flow_sample(), seed=1)
    assert [step.output.extras["flow"].data.shape[1:] for step in run.steps] == [SIZE, SIZE, (20, 20)]
    for name, extra in plain.extras.items():
        torch.testing.assert_close(run.output.extras[name].data, extra.data, equal_nan=True)


def test_augmix_does_not_move_an_image_away_from_its_depth():
    sample = va.Sample(noise(3, *SIZE), extras={"depth": va.Extra(noise(*SIZE), "values")})
    chains = va.AugMix(mixture_width=20).run(sample, seed=0).steps[0].drawn["chains"]
    assert not any(word in str(chains) for word in ("Shear", "Translate", "Rotate"))


def test_a_loader_stacks_extras_and_gives_them_back():
    samples = [
        va.Sample(noise(3, 4, 4), label=[seed, 1], extras={"d": va.Extra(noise(4, 4, seed=seed), "values")})
        for seed in range(2)
    ]
    batch = pickle.loads(pickle.dumps(next(iter(DataLoader(samples, batch_size=2)))))
    depths = torch.stack([sample.extras["d"].data for sample in samples])
    assert torch.equal(batch.extras["d"].data, depths)
    assert batch.label.tolist() == [[0, 1], [1, 1]]
    assert torch.equal(va.RandomHorizontalFlip(p=1).batch(batch).extras["d"].data, depths.flip(-1))
    assert batch.to("meta")[1].extras["d"].data.is_meta
    mixed = va.SampleBatch([samples[0], samples[1].replace(extras={})])
    assert list(mixed[0].extras) == ["d"]
    with pytest.raises(va.InputError, match="cannot be stacked"):
        _ = mixed.extras


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: va.Extra(noise(4, 4), "depth"), "kind is"),
        (lambda: va.Extra(noise(5, 4, 2), "flow"), "permute"),
        (lambda: va.Extra(noise(4, 4), "values", ignore=0), "`ignore` is for"),
        (lambda: va.Sample(noise(3, 4, 4), extras={"d": noise(4, 4)}), "Wrap it"),
        (lambda: va.Sample(noise(3, 4, 4), extras={"d": va.Extra(noise(4, 5), "ids")}), "'d' is 4"),
        (lambda: va.Compose([lambda x: x.flip(-1)])(flow_sample()), "Remove 'after', 'flow'"),
        (lambda: va.Transpose(0, 1)(flow_sample()), "Remove 'after', 'flow'"),
        (lambda: va.Slice2D()(flow_sample((4, 5, 6))), "lead to other slices"),
        (lambda: va.RandomInvert(p=1)(flow_sample().replace(image=noise(3, *SIZE))), "In the extra 'after'"),
        (lambda: va.MixUp().batch([flow_sample(), flow_sample().replace(extras={})]), "extras agree"),
        (lambda: va.Compose([]).clip(noise(3, 4, 4)), "A clip must be"),
        (lambda: va.Compose([]).clip(noise(2, 3, 4, 4), noise(4, 4)), "one per frame"),
    ],
)
def test_what_cannot_work_says_why(call, message):
    with pytest.raises(va.InputError, match=message):
        call()


def test_a_clip_takes_the_first_frames_draw_where_that_reads_the_mask():
    masks = torch.zeros(3, *SIZE, dtype=torch.uint8)
    masks[0, 5, 5] = masks[1, 40, 50] = masks[2, 20, 30] = 1
    frames = counting(1, *SIZE).expand(3, 1, *SIZE)
    images, moved = va.Compose([va.RandomClassCrop((8, 8), classes=[1])]).clip(frames, masks, seed=0)
    assert (images == images[0]).all()
    assert moved.sum((1, 2)).tolist() == [1, 0, 0]


def test_a_function_draws_alike_for_each_frame_and_anew_for_each_clip():
    pipe = va.Compose([lambda x: x + torch.rand(()) + random.random()])
    first, second = (pipe.clip(torch.zeros(3, 1, 2, 2)) for _ in range(2))
    assert len(first.unique()) == 1
    assert not torch.equal(first, second)


def test_several_labels_are_mixed_by_what_is_shown():
    labels = torch.tensor([[1.0, 1, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 0, 0, 0], [0, 0, 0, 1, 0]])
    samples = [va.Sample(torch.full((1, 16, 16), row / 4), label=label) for row, label in enumerate(labels)]
    for step in (va.MixUp(), va.CutMix()):
        output = step.batch(samples, seed=1)[0]
        share = output.image.mean() * 4  # of the second picture
        torch.testing.assert_close(output.label, labels[0].lerp(labels[1], share))
    assert va.SampleBatch(va.Mosaic((16, 16)).batch(samples)).label.tolist() == [[1, 1, 1, 1, 0]] * 4
    assert va.RemapIds({0: 1})(samples[0]).label.tolist() == [0, 1, 0, 0, 0]
    weights = [sample.replace(label=sample.label * 0.4 + 0.04) for sample in samples]
    assert torch.equal(va.Mosaic((16, 16)).batch(weights)[0].label, weights[0].label)


def test_shrinking_a_large_picture_takes_its_extras_and_oriented_boxes_along():
    sample = flow_sample().replace(oriented_boxes=[[[10, 4], [20, 8], [18, 14], [8, 10]]])
    small = downscale_sample(LoadResult(sample, None, ()), 24 * 30).sample
    assert torch.equal(small.oriented_boxes, sample.oriented_boxes / 2)
    assert torch.equal(small.extras["flow"].data, sample.extras["flow"].data[:, 1::2, 1::2] / 2)
    inner = (centres((24, 30)) * 2).movedim(-1, 0)[:, 1:-1, 1:-1]
    torch.testing.assert_close(small.extras["after"].data[:, 1:-1, 1:-1], inner)


def test_only_compose_has_the_clip_method_so_no_argument_hides_it():
    assert not hasattr(va.Transform, "clip")
    frames = va.Compose([va.GaussianNoise(clip=False)]).clip(torch.zeros(2, 1, 4, 4), seed=0)
    assert frames.min() < 0
    assert torch.equal(*frames)
