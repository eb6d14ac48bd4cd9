"""`Run.invert`: an image of its own coordinates, transformed and inverted, must be itself again."""

import pytest
import torch
import torch.nn.functional as F
from support import OneDevice, blocks, centres, counting, noise

import vizaug as va

PICTURE, VOLUME = (40, 52), (12, 20, 24)


def coordinates(size):
    return va.Sample(centres(size).movedim(-1, 0).contiguous(), counting(*size))


@pytest.mark.parametrize("size", [PICTURE, VOLUME])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64, torch.uint16, torch.bool])
def test_flips_quarter_turns_crops_and_pads_are_undone_exactly(size, dtype):
    flip = va.RandomFlip(v=True, d=len(size) == 3)
    pipe = va.Compose([flip, va.RandomCrop(17), va.RandomRotate90(), va.Pad((21, 26)), flip])
    values = (noise(2, 3, *size) * 3).to(dtype)
    for seed in range(4):
        run = pipe.run(coordinates(size), seed=seed)
        restored, seen = run.invert(values.double().flatten(2)[..., run.output.mask - 1].to(dtype))
        assert torch.equal(seen, torch.isin(counting(*size), run.output.mask))
        assert restored.dtype == dtype
        assert torch.equal(restored.double(), values.double() * seen)


@pytest.mark.parametrize(
    ("size", "steps"),
    [
        (PICTURE, [va.RandomResizedCrop((64, 48), (0.4, 0.8)), va.RandomRotate90()]),
        (PICTURE, [va.RandomCrop(34), va.RandomAffine(40, (0.1, 0.1), (1, 1.3), 8)]),
        (PICTURE, [va.RandomRotation(30, border="reflect"), va.RandomFlip()]),
        (PICTURE, [va.RandomPerspective(0.3, p=1)]),
        (PICTURE, [va.ElasticTransform(100, 8), va.RandomRotation(20)]),
        (VOLUME, [va.Resize((18, 30, 30)), va.RandomFlip(d=True)]),
        (VOLUME, [va.RandomRotation(20, about="all"), va.ElasticTransform(30, 6)]),
    ],
    ids=str,
)
def test_coordinates_come_back(size, steps, monkeypatch):
    monkeypatch.setattr("vizaug.pipeline.inverse._POINTS_AT_ONCE", 1000)
    sample, pool = coordinates(size), F.max_pool2d if len(size) == 2 else F.max_pool3d
    run = va.Compose(steps).run(sample, seed=2)
    restored, seen = run.invert(run.output.image)
    near_edge = pool(F.pad((~seen).float(), (2,) * 2 * len(size), value=1)[None], 5, 1)[0].bool()
    assert (~near_edge).float().mean() > 0.1
    assert (restored - sample.image)[:, ~near_edge].abs().max() < 0.2
    assert not restored[:, ~seen].any()
    shown = torch.isin(sample.mask, run.output.mask)
    assert seen[shown].float().mean() > 0.9
    assert pool(shown[None].float(), 5, 1, 2)[0][seen].all()
    ids, _ = run.invert(run.output.mask, fill=-1)
    assert torch.equal(ids == -1, ~seen)
    assert (sample.image.flatten(1)[:, ids - 1] - sample.image)[:, ~near_edge].abs().max() <= 1


@pytest.mark.parametrize("step", [va.RandomHorizontalFlip(1), va.RandomRotation((20, 20))], ids=str)
def test_a_coarse_prediction_covers_the_output(step):
    run, logits = step.run(coordinates(PICTURE)), noise(1, 4, 10, 13).requires_grad_()
    restored, _ = run.invert(logits)
    expected, _ = run.invert(F.interpolate(logits, PICTURE, mode="bilinear"))
    assert (restored - expected).abs().mean() < (1e-6 if run.warp.matrix[0, 1] == 0 else 0.01)
    assert restored.requires_grad
    with OneDevice():
        assert run.invert(logits.to("meta"))[1].is_meta


def test_swapped_classes_are_swapped_back():
    mask = blocks(PICTURE).long() % 3
    run = va.RandomHorizontalFlip(1, swap_classes=[(1, 2)]).run(va.Sample(noise(1, *PICTURE), mask))
    assert torch.equal(run.invert(run.output.mask)[0], mask)
    assert torch.equal(run.invert(F.one_hot(run.output.mask).movedim(-1, 0).float())[0].argmax(0), mask)
    assert torch.equal(run.invert(run.output.image, swap_classes=False)[0], run.source.image)
    with pytest.raises(va.InputError, match="swap_classes=False"):
        run.invert(run.output.image)


@pytest.mark.parametrize(
    ("step", "shape", "message"),
    [
        (va.CutMix(), PICTURE, "CutMix-1 mixes"),
        (va.Mosaic(PICTURE), PICTURE, "Mosaic-1 mixes"),
        (lambda image: image.flip(-1), PICTURE, "function of your own"),
        (va.RandomFlip(), (*PICTURE, 3), "axes come first"),
        (va.RandomFlip(), PICTURE[::-1], "output's size is 40"),
        (va.RandomFlip(), (10,), "output's size is 40"),
    ],
)
def test_what_has_no_inverse_is_refused(step, shape, message):
    sample = va.Sample(noise(3, *PICTURE))
    with pytest.raises(va.InputError, match=message):
        va.Compose([step]).run(sample, partners=[sample]).invert(torch.zeros(shape))


@pytest.mark.parametrize("step", [va.Resize((17, 23)), va.RandomRotation((20, 20))], ids=repr)
def test_infinite_logits_stay_infinite_and_keep_their_class(step):
    run = step.run(coordinates(PICTURE), seed=0)
    ids = (noise(*run.output.size) * 2).long().clamp(max=1)
    logits = F.one_hot(ids, 3).movedim(-1, 0).float().log()
    (restored, seen), (expected, _) = run.invert(logits), run.invert(ids)
    assert torch.equal(restored.exp()[:, seen], F.one_hot(expected[seen], 3).T.float())
