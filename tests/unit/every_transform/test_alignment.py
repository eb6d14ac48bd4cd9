"""Every transform that moves pixels moves image, mask and keypoints alike, fused or not."""

import dataclasses
import math

import pytest
import torch
from catalogue import VARIANTS, sweep
from support import PICTURE, centres, near_an_edge, noise, ramps, shrunk

import vizaug as va


def is_geometric(case) -> bool:
    """Steps that need the host, a GPU or a volume are left to their own tests."""
    if case.traits.host or case.traits.recolours or case.traits.ranks == (3,):
        return False
    return any(step.warp for step in case.step().run(case.sample(), seed=0).steps)


GEOMETRIC = [case for case in VARIANTS if is_geometric(case)]


@sweep(GEOMETRIC)
@pytest.mark.parametrize("place", ["first", "last"])
def test_fused_agrees_with_stepwise(case, place):
    step = case.step(key="tested")
    interpolation = getattr(step, "interpolation", "bilinear")
    turn = va.RandomAffine((10, 25), scale=(1.0, 1.1), interpolation=interpolation, key="turn")
    steps = [step, turn] if place == "first" else [turn, step]
    alone = [va.Compose([each]) for each in steps]
    sample = case.sample().replace(image=ramps(), ignore=255, boxes=None, instances=None)
    for seed in range(3):
        run = va.Compose(steps).run(sample, seed=seed)
        fused, stepwise = run.output, alone[1](alone[0](sample, seed=seed), seed=seed)
        torch.testing.assert_close(fused.keypoints, stepwise.keypoints, rtol=0, atol=1e-3)

        points, shown = run.warp.to_source(centres(fused.size))
        inner = shrunk(shown, 5) & ((points > 4) & (points < torch.tensor(PICTURE[::-1]) - 4)).all(-1)
        # Picking the nearest pixel twice may land a pixel away, and the ramps rise by 3.4 levels a pixel.
        levels = 8 if interpolation == "nearest" else 1
        assert inner.any()
        assert (fused.image - stepwise.image)[:, inner].abs().max() <= levels / 255

        # "A pixel" is one of the coarser grid, if the later step enlarges.
        zoom = max(new / old for new, old in zip(fused.size, run.steps[0].size, strict=True))
        zoom *= 2 if "scale" in dataclasses.asdict(steps[1]) else 1
        interior = shrunk(~near_an_edge(fused.mask), math.ceil(zoom) - 1)
        if run.warp.matrix is None:  # a field may leave the edge of the fill just beyond the canvas
            interior &= shrunk(torch.ones_like(interior), 1)
        assert torch.equal(fused.mask[interior], stepwise.mask[interior])


@sweep(GEOMETRIC)
def test_the_mask_has_no_bias_against_the_image(case):
    """Three discs a picture, each in a channel of its own. Their centres of mass must agree on average."""
    spots = torch.tensor([[24.0, 20.0], [52.0, 22.0], [38.0, 40.0]]) + 6 * noise(40, 3, 2) - 3
    discs = (centres(PICTURE) - spots[:, :, None, None]).norm(dim=-1) < 6.3
    ids = torch.arange(1, 4, dtype=torch.uint8).view(3, 1, 1)
    samples = [va.Sample(0.25 + 0.5 * each, (each * ids).sum(0).byte()) for each in discs]
    grounds = [each.replace(image=torch.full_like(each.image, 0.25)) for each in samples]
    step, offsets = case.step(), []
    for output, ground in zip(step.batch(samples, seed=0), step.batch(grounds, seed=0), strict=True):
        weights = torch.stack([output.image - ground.image, (output.mask == ids).float()]).flatten(2)
        middles = weights @ centres(output.size).flatten(0, 1) / weights.sum(2, keepdim=True)
        offsets.append((middles[1] - middles[0])[weights[1].sum(1) > 40])
    offsets = torch.cat(offsets)
    assert len(offsets) >= 30
    assert offsets.mean(0).abs().max() < 0.1
