"""TensorFlow's crops against its recorded offsets, and the class-centred crop."""

import itertools
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from support import counting, rng

import vizaug as va
from vizaug.patches.tensorflow import philox, philox_words

CASES = json.loads((Path(__file__).parents[2] / "data/vectors/stateless_crop.json").read_text())


def block(value, start, size):
    return value[tuple(slice(first, first + side) for first, side in zip(start, size, strict=True))]


def test_philox_gives_the_published_words():
    assert philox((0, 0, 0, 0), (0, 0)) == (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)
    words = [0x41EC0A2C, 0x679894F1, 0xEBFF843E, 0x16148793, 0x00A2D093]
    assert list(itertools.islice(philox_words((1, 2)), 5)) == words


def test_every_stateless_crop_is_tensorflows():
    assert len(CASES) == 200
    for case in CASES:
        value = counting(*case["shape"], dtype=torch.int32)
        for seed in (case["seed"], np.array(case["seed"], dtype=case["seed_dtype"])):
            crop = va.stateless_random_crop(value, case["size"], seed)
            assert torch.equal(crop, block(value, case["offset"], case["size"])), case


def test_the_step_is_tensorflows_too():
    """A case's axes are read as those of a picture or volume, with or without uncut channels."""
    tried = Counter()
    for case in CASES:
        shape, size, offset = case["shape"], case["size"], case["offset"]
        layouts = {"bare": slice(None), "last": slice(-1), "first": slice(1, None)}
        uncut = {"bare": True, "last": shape[-1] == size[-1], "first": shape[0] == size[0]}
        for layout, axes in layouts.items():
            if uncut[layout] and len(shape[axes]) in (2, 3) and all(size):
                step = va.StatelessRandomCrop(size[axes], case["seed"], channels_first=layout == "first")
                image = counting(1, *shape[axes], dtype=torch.int32)
                assert torch.equal(step(image)[0], block(image[0], offset[axes], size[axes])), case
                tried[layout] += 1
    assert len(tried) == 3


def test_the_steps_trace_tells_the_seeds_that_it_drew():
    sample = va.Sample(counting(3, 5, 40, 50))
    runs = [va.StatelessRandomCrop((8, 9)).run(sample, seed=1, index=index) for index in range(5)]
    assert len({run.steps[0].drawn["seeds"] for run in runs}) == 5
    for run in runs:
        crop = va.stateless_random_crop(
            sample.image.movedim(0, -1), (5, 8, 9, 3), run.steps[0].drawn["seeds"]
        )
        assert torch.equal(run.output.image, crop.movedim(-1, 0))


def test_random_crop_follows_the_global_seed_as_tensorflows_does():
    def sequence(seed):
        torch.manual_seed(3)
        return [va.random_crop(torch.arange(10_000), [1], seed).item() for _ in range(4)]

    with torch.random.fork_rng():
        assert sequence(7) == sequence(7) != sequence(8)
        assert sequence(None) == sequence(None)
        assert len(set(sequence(7))) == 4
        assert sequence(rng(1)) == [
            va.random_crop(torch.arange(10_000), [1], own).item() for own in [rng(1)] * 4
        ]


def test_random_crop_reaches_every_place_and_copies():
    value, generator = counting(3, 4), rng(0)
    crops = [va.random_crop(value, (2, 2), generator) for _ in range(100)]
    assert {crop[0, 0].item() for crop in crops} == {1, 2, 3, 5, 6, 7}
    crops[0].zero_()
    assert value.all()
    assert va.random_crop(value, (0, 4), generator).shape == (0, 4)


@pytest.mark.parametrize(
    ("size", "seed", "message"),
    [
        ((4, 4), (1, 2), "only 3 × 4"),
        ((-1, 4), (1, 2), "at least 0"),
        ((2,), (1, 2), "each of 2 axes"),
        (2, (1, 2), "channels included"),
        ((2, 2), 1, "two integers"),
        ((2, 2), (1, 2, 3), "two integers"),
        ((2, 2), (1.0, 2.0), "two integers"),
    ],
)
def test_bad_crops_are_explained(size, seed, message):
    with pytest.raises(va.InputError, match=message):
        va.stateless_random_crop(counting(3, 4), size, seed)


def speckled(size):
    """Class 1 is a slab, 2 is three pixels (one in a corner), and the last row is ignored."""
    mask = torch.zeros(size, dtype=torch.uint8)
    mask[..., 10:20, :] = 1
    mask[..., -1, :] = 255
    mask.view(-1)[[0, 3 * size[-1] + 7, 3 * size[-1] + 9]] = 2
    return va.Sample(counting(1, *size), mask, ignore=255)


@pytest.mark.parametrize("size", [(30, 24), (4, 30, 24)])
@pytest.mark.parametrize("one_hot", [False, True])
def test_classes_are_centred_by_their_weights(size, one_hot):
    sample = speckled(size)
    ids = sample.mask.flatten()
    sample = va.OneHot((0, 1, 2))(sample) if one_hot else sample
    step = va.RandomClassCrop((5,) * len(size), (1, 2, 9), (1, 3, 50), pad=True)  # there is no class 9
    centres = [each.image[0, *(2,) * len(size)].item() - 1 for each in step.batch([sample] * 500, seed=0)]
    assert (ids[centres] == 2).float().mean() == pytest.approx(0.75, abs=0.06)
    assert set(ids[centres].tolist()) == {1, 2}
    rare = Counter(centre for centre in centres if ids[centre] == 2)
    assert len(rare) == 3
    assert min(rare.values()) > 95


def test_by_default_any_foreground_class_is_held_without_padding():
    sample = speckled((30, 24))
    runs = [va.RandomClassCrop(6).run(sample, seed=seed) for seed in range(60)]
    assert {run.steps[0].drawn["class"] for run in runs} == {1, 2}
    assert all(
        run.output.image.all() and (run.output.mask == run.steps[0].drawn["class"]).any() for run in runs
    )


def test_the_class_is_found_after_earlier_geometry():
    pipe = va.Compose([va.RandomFlip(p=1), va.RandomClassCrop(1, 2)])
    assert all(pipe(speckled((30, 24)), seed=seed).mask.item() == 2 for seed in range(10))


def test_without_the_class_the_window_lies_anywhere():
    runs = [va.RandomClassCrop((29, 24), 9).run(speckled((30, 24)), seed=seed) for seed in range(20)]
    assert {tuple(run.steps[0].drawn.values()) for run in runs} == {(None, 0, 0), (None, 1, 0)}


def test_a_bad_class_crop_is_explained():
    for call, message in [
        (lambda: va.RandomClassCrop(4)(torch.zeros(8, 8)), "needs a mask"),
        (lambda: va.RandomClassCrop(40)(speckled((30, 24))), "only 30 × 24"),
        (lambda: va.RandomClassCrop(4, (1, 2), (1,)), "one entry for each id"),
        (lambda: va.RandomClassCrop(4, (1, 2), (0, 0)), "all zero"),
        (lambda: va.RandomClassCrop(4, (1, 1)), "twice"),
    ]:
        with pytest.raises(va.InputError, match=message):
            call()
