"""Instance masks are stored within their boxes, and act as if they had the image's size."""

import copy
import io
import pickle
import random

import numpy as np
import pytest
import torch
from simulated_gpu import SimulatedGpu
from torch.testing import assert_close
from torch.utils.data import DataLoader

import vizaug as va
from vizaug.core.instance_mask import InstanceMask
from vizaug.core.move import Move
from vizaug.pipeline.stage import FusedStage
from vizaug.pipeline.warp_masks import resample_masks, warp_instance_masks

BORDERS = ("constant", "edge", "reflect", "symmetric")


def blobs(size, count, seed=0, dtype=torch.bool, longest=14):
    """Ragged masks that may overlap. Many touch the image's edge."""
    rng = np.random.default_rng(seed)
    masks = np.zeros((count, *size), np.int16)
    for mask in masks:
        sides = rng.integers(1, np.minimum(size, longest), endpoint=True)
        starts = rng.integers(-8, np.add(size, 8)).clip(0, size - sides)
        mask[*map(slice, starts, starts + sides)] = rng.integers(0, 4, sides)
    return torch.from_numpy(masks).to(dtype)


def boxes_of(masks):
    places = [mask.nonzero().flip(1) for mask in masks.bool()]
    return torch.stack(
        [
            torch.cat([at.amin(0), at.amax(0) + 1]) if len(at) else torch.zeros(2 * at.shape[1])
            for at in places
        ]
    ).float()


def sample_of(masks, **fields):
    return va.Sample(torch.zeros(1, *masks.shape[1:]), boxes=boxes_of(masks), instances=masks, **fields)


def stored_pixels(sample):
    return sum(pixels.untyped_storage().nbytes() for mask in sample._outlines for _, pixels in mask.crops)


def random_move(rng, source):
    rank, kind = len(source), rng.choice(["window", "resize", "flip", "swap", "matrix", "matrix", "field"])
    size = tuple(max(round(side * rng.choice([0.5, 1, 1, 2, rng.uniform(0.4, 1.6)])), 1) for side in source)
    options = {"fill": 0, "border": rng.choice(BORDERS)}
    if kind == "window":
        return Move.window(source, [rng.randint(-side // 2, side // 4) for side in source], size, **options)
    if kind == "resize":
        return Move.resize(source, size)
    if kind in ("flip", "swap"):
        return Move.flip(source, [-1]) if kind == "flip" else Move.swap(source, -2, -1)
    numbers = np.random.default_rng(rng.getrandbits(32))
    matrix = np.eye(rank + 1)
    matrix[:-1, :-1] += numbers.normal(0, rng.choice([0.1, 0.6]), (rank, rank))
    matrix[:-1, :-1] *= rng.choice([0.3, 1, 1, 2, 30])
    matrix[:-1, -1] = (source[::-1] - matrix[:-1, :-1] @ size[::-1]) / 2
    matrix[-1, :-1] = numbers.normal(0, rng.choice([0, 0, 0.001, 0.02]), rank)
    field = numbers.normal(0, 6, (rank, *(5,) * rank)).astype(np.float32) if kind == "field" else None
    return Move(source, size, matrix, field=field, **options)


@pytest.mark.parametrize("seed", range(120))
def test_crops_warp_as_full_size_masks_do(seed, monkeypatch):
    monkeypatch.setattr("vizaug.pipeline.mask_windows._CROP_OVERHEAD", 16)  # as in a large image
    rng = random.Random(seed)
    source = size = rng.choice([(60, 83), (60, 83), (70, 64), (1, 200), (14, 22, 19)])
    stages = []
    for _ in range(rng.randint(1, 2)):
        moves = []
        for _ in range(rng.randint(1, 2)):
            moves.append(random_move(rng, size))
            size = moves[-1].size
        stages.append(FusedStage(tuple(moves)))
    masks = blobs(source, 14, seed, torch.uint8, longest=rng.choice([2, 9, 40]))
    (warped,) = warp_instance_masks({0: list(map(InstanceMask.from_dense, masks))}, [stages], False).values()
    assert_close(torch.stack([mask.to_dense() for mask in warped]), resample_masks(masks[None], [stages])[0])


STEPS = {
    "halve": va.Resize((45, 60)),
    "enlarge": va.Resize((400, 333)),
    "turn": va.Compose([va.RandomRotation(40), va.RandomHorizontalFlip(), va.RandomCrop(70)]),
    "reflect": va.Compose([va.Pad((330, 420), border="reflect"), va.RandomAffine(30, scale=(0.6, 1.4))]),
    "bend": va.Compose([va.ElasticTransform(), va.GaussianBlur(3), va.RandomPerspective(p=0.5)]),
    "cut mix": va.CutMix(),
    "mosaic": va.Mosaic((100, 100)),
    "paste": va.Compose([va.RandomRotation(20), va.CopyPaste(), va.FitBoundingBoxes()]),
}


def labelled(seed):
    """A sample whose objects' labels are their ids in the class mask."""
    labels, ids = torch.arange(1, 13) + 20 * seed, torch.zeros(90, 120, dtype=torch.int64)
    for label, mask in zip(labels, blobs((90, 120), 12, seed, longest=40), strict=True):
        ids[mask] = label
    return sample_of(ids == labels[:, None, None], mask=ids, box_labels=labels)


@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
@pytest.mark.parametrize("name", STEPS)
def test_instance_masks_agree_with_the_class_mask(name, device):
    samples = [labelled(seed) for seed in range(4)]
    outputs = on_cpu = STEPS[name].batch(samples, seed=1)
    if device != "cpu":
        with SimulatedGpu(device).in_this_thread():
            outputs = [each.to("cpu") for each in STEPS[name].batch([s.to(device) for s in samples], seed=1)]
    for output, expected in zip(outputs, on_cpu, strict=True):
        assert_close(torch.stack(output.instances), output.mask == output.box_labels[:, None, None])
        assert_close(output.boxes, expected.boxes, atol=1e-2, rtol=0)


def test_boxes_fit_their_masks_after_a_turn_and_a_paste():
    for output in STEPS["paste"].batch([labelled(seed) for seed in range(3)], seed=2):
        masks = torch.stack(output.instances)
        is_seen = masks.flatten(1).any(1)
        assert_close(output.boxes[is_seen], boxes_of(masks)[is_seen])


def test_memory_follows_the_objects_even_with_mirror_images(monkeypatch):
    sample = sample_of(blobs((300, 400), 40))
    assert stored_pixels(sample) == (sample.boxes[:, 2:] - sample.boxes[:, :2]).prod(1).sum()
    monkeypatch.setattr(InstanceMask, "to_dense", None)
    assert stored_pixels(va.Pad((900, 1200), border="symmetric")(sample)) < 10 * stored_pixels(sample)
    for step in STEPS.values():
        step.batch([sample, sample.replace(name="b")], seed=0)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint16, torch.float16])
def test_instances_act_as_a_tuple_of_full_size_masks(dtype):
    masks = blobs((20, 30), 4, dtype=dtype)
    masks[2] = 0
    instances = sample_of(masks).instances
    assert_close(instances[-1], masks[-1])
    for stacked in (
        torch.stack(instances),
        torch.stack(tensors=instances, dim=0),
        torch.cat(instances).view(masks.shape),
        torch.stack([*instances[:1], *instances[1:]]),
        torch.stack((masks[0],) + instances[1:3] + (masks[3],)),  # noqa: RUF005
        torch.stack(list(reversed(instances))[::-1]),
        torch.stack((2 * instances)[4:]),
        torch.from_numpy(np.stack(instances)),
        torch.from_numpy(np.array(instances)),
        torch.stack(copy.deepcopy(instances)),
    ):
        assert_close(stacked, masks)


def test_stored_masks_must_fit_a_new_image():
    with pytest.raises(va.InputError, match="instance mask is 20 × 30"):
        sample_of(blobs((20, 30), 1)).replace(image=torch.zeros(1, 30, 20))


def test_gradients_reach_the_zeros_of_a_soft_mask():
    mask = blobs((20, 30), 1, dtype=torch.float32)[0].requires_grad_()
    va.RandomHorizontalFlip(p=1)(va.Sample(mask.detach(), instances=[mask])).instances[0].sum().backward()
    assert_close(mask.grad, torch.ones(20, 30))


def mixed_outlines(count):
    triangles = [[torch.rand(3, 2), torch.rand(4, 2)] for _ in range(count)]
    return [*blobs((20, 30), count), *triangles, None, [], torch.zeros(20, 30, dtype=torch.int16)]


def test_pickling_keeps_every_kind_of_outline():
    outlines = mixed_outlines(3)
    sample = pickle.loads(pickle.dumps(va.Sample(torch.zeros(20, 30), instances=outlines)))
    assert_close(list(sample.instances), outlines, rtol=0, atol=0)


def test_a_worker_sends_no_tensor_for_an_outline():
    def tensors_sent(count):
        sample = va.Sample(torch.zeros(20, 30), instances=mixed_outlines(count))
        sent = set()

        class Counter(pickle.Pickler):
            def persistent_id(self, value):
                return (sent.add(value) or 0) if isinstance(value, torch.Tensor) else None

        Counter(io.BytesIO()).dump(va.SampleBatch([sample]))
        return len(sent)

    assert tensors_sent(50) == 1  # the images


def test_instances_come_through_a_loader_s_worker():
    outlines = mixed_outlines(20)
    (batch,) = DataLoader([va.Sample(torch.zeros(20, 30), instances=outlines)] * 2, 2, num_workers=1)
    assert_close(list(batch.to("cpu").instances[1]), outlines, rtol=0, atol=0)
