"""The policies against torchvision's operations, magnitudes and learned pairs; and their labels."""

from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats
from support import PICTURE, make_sample, noise, ramps
from torch.testing import assert_close
from torchvision.transforms import InterpolationMode, v2

import vizaug as va
from vizaug.core.seeds import Dice
from vizaug.pipeline.inputs import states_from_samples
from vizaug.transforms.choice.policy_operations import GEOMETRIC_OPS
from vizaug.transforms.choice.policy_tables import SUB_POLICIES

PICTURE_SAMPLE = va.Sample((ramps() * 180 + noise(3, *PICTURE) * 60).byte())


def draws(step, count):
    (scene,) = states_from_samples([PICTURE_SAMPLE], 0, 0)
    return [step.draw(Dice(seed, 0, "policy"), scene) for seed in range(count)]


def by_torchvision(image, operations):
    for name, *magnitude in operations:
        image = v2.RandAugment()._apply_image_or_video_transform(
            image, name, float(*magnitude), InterpolationMode.BILINEAR, {"others": None}
        )
    return image


def space(reference, bins, chosen):
    """Every operation that `reference` can pick with these bins, as ours are written."""
    operations = set()
    for name, (magnitudes_of, signed) in reference._AUGMENTATION_SPACE.items():
        magnitudes = magnitudes_of(bins, *PICTURE)
        if magnitudes is None:
            operations.add((name,))
            continue
        for magnitude in magnitudes[chosen].tolist():
            magnitude = int(magnitude) if name.startswith("Translate") else round(magnitude, 3)
            operations |= {(name, magnitude), (name, -magnitude if signed else magnitude)}
    return operations


def rounded(operations):
    return {(name, *(round(each, 3) for each in magnitude)) for name, *magnitude in operations}


@pytest.mark.parametrize(
    ("step", "reference", "bins", "chosen"),
    [
        (va.RandAugment(), v2.RandAugment, 31, [9]),
        (va.RandAugment(2, 30), v2.RandAugment, 31, [30]),
        (va.TrivialAugmentWide(4), v2.TrivialAugmentWide, 4, [0, 1, 2, 3]),
        (va.AugMix(4), v2.AugMix, 10, [0, 1, 2, 3]),
    ],
    ids=str,
)
def test_the_operations_and_magnitudes_are_torchvisions(step, reference, bins, chosen):
    picked = [
        each for drawn in draws(step, 1500) for each in drawn.get("operations") or sum(drawn["chains"], ())
    ]
    assert rounded(picked) == space(reference, bins, chosen)
    assert stats.chisquare(list(Counter(name for name, *_ in picked).values())).pvalue > 0.005


@pytest.mark.parametrize("policy", v2.AutoAugmentPolicy, ids=str)
def test_the_learned_pairs_are_torchvisions(policy):
    pairs, step = v2.AutoAugment(policy)._policies, va.AutoAugment(policy)
    assert SUB_POLICIES[step.policy] == [[(name, p, level or 0) for name, p, level in pair] for pair in pairs]
    all_drawn = draws(step, 1000)
    allowed = [
        set().union(*(space(v2.AutoAugment, 10, [level or 0]) for *_, level in pair)) for pair in pairs
    ]
    assert all(
        rounded(drawn["operations"]) <= {("Identity",), *allowed[drawn["sub_policy"]]} for drawn in all_drawn
    )
    done = np.mean([sum(name != "Identity" for name, *_ in drawn["operations"]) for drawn in all_drawn])
    assert done == pytest.approx(np.mean([first[1] + second[1] for first, second in pairs]), abs=0.07)


def test_each_operation_does_what_torchvisions_does():
    seen = set()
    for step, count in ((va.TrivialAugmentWide(), 120), (va.AutoAugment("svhn"), 30)):
        for seed in range(count):
            run = step.run(PICTURE_SAMPLE, seed=seed)
            (name, *_), *others = operations = run.steps[0].drawn["operations"]
            if others:
                continue
            seen.add(name)
            image, inner = PICTURE_SAMPLE.image, torch.ones(PICTURE, dtype=torch.bool)
            if name.startswith("Shear"):  # a steep one is antialiased here, so it is compared on ramps
                image = (ramps() * 255).byte()
                run = step.run(va.Sample(image), seed=seed)
            if name in GEOMETRIC_OPS:  # torchvision fades the outermost half pixel into the fill
                inner = by_torchvision(torch.ones(1, *PICTURE), operations)[0] > 0.9999
            expected = by_torchvision(image, operations)
            assert_close(run.output.image[:, inner], expected[:, inner], rtol=0, atol=2, msg=str(operations))
    assert len(seen) == 15


@pytest.mark.parametrize(
    "policy", [va.RandAugment(3, 12), va.TrivialAugmentWide(), va.AutoAugment("svhn")], ids=str
)
def test_labels_follow_the_geometry(policy):
    mask = torch.zeros(PICTURE, dtype=torch.uint8)
    mask[24:36, 30:44] = 7
    sample, moved = va.Sample(ramps(), mask, boxes=[[30, 24, 44, 36]], ignore=255), 0
    for seed in range(25):
        run = policy.run(sample, seed=seed)
        geometry = [each for each in run.steps[0].drawn["operations"] if each[0] in GEOMETRIC_OPS]
        assert (run.steps[0].warp is not None) == bool(geometry)
        shown, expected = run.output.mask == 7, by_torchvision((mask == 7).float()[None], geometry)[0]
        assert not (shown & (expected < 0.01) | ~shown & (expected > 0.99)).any()
        if geometry and shown.sum() > 160:
            rows, columns = shown.nonzero().T
            enclosing = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            assert_close(run.output.boxes[0], enclosing.float(), rtol=0, atol=1.5)
            moved += 1
    assert moved >= 4


def test_a_policys_geometry_fuses_with_its_neighbours():
    """Turning and turning back loses no detail only if all three steps share one resample."""
    image, policy = noise(1, 64, 64), va.RandAugment(1, 0, key="policy")
    pipe = va.Compose([va.RandomRotation((20, 20)), policy, va.RandomRotation((-20, -20))])
    runs = [pipe.run(va.Sample(image), seed=seed) for seed in range(20)]
    fused = [run.output.image for run in runs if run.steps[1].warp is not None]
    assert fused
    for output in fused:
        assert_close(output[:, 16:48, 16:48], image[:, 16:48, 16:48], rtol=0, atol=1e-4)


def test_augmix_blends_its_chains_and_leaves_the_labels():
    sample = make_sample().replace(image=PICTURE_SAMPLE.image)
    run = va.AugMix(6, chain_depth=1, geometry=False).run(sample, seed=3)
    drawn = run.steps[0].drawn
    copies = [
        weight * by_torchvision(sample.image, chain)
        for weight, chain in zip(drawn["weights"], drawn["chains"], strict=True)
    ]
    assert_close(run.output.image.float(), drawn["original"] * sample.image + sum(copies), rtol=0, atol=1.5)
    for seed in range(4):
        output = va.AugMix(10)(sample, seed=seed)
        assert torch.equal(output.mask, sample.mask)
        assert torch.equal(output.boxes, sample.boxes)


def test_augmix_weights_are_beta_and_dirichlet():
    all_drawn = draws(va.AugMix(alpha=0.5, chain_depth=1), 600)
    original, weights = (np.array([drawn[name] for drawn in all_drawn]) for name in ("original", "weights"))
    np.testing.assert_allclose(original + weights.sum(1), 1)
    assert stats.kstest(original, stats.beta(0.5, 0.5).cdf).pvalue > 0.005
    assert stats.kstest(weights[:, 0] / weights.sum(1), stats.beta(0.5, 1).cdf).pvalue > 0.005


def test_a_magnitude_beyond_the_bins_is_refused():
    with pytest.raises(va.InputError, match="below `num_magnitude_bins`, 10"):
        va.RandAugment(2, 10, 10)
