"""Exported code moves extras and oriented boxes as vizaug does, or says that it cannot."""

import albumentations as A
import pytest
import torch
from exported import OTHERS, inputs
from support import require_recent_torchvision
from torchvision import tv_tensors

import vizaug as va
from vizaug.interop.importing import import_pipeline

CORNERS = torch.tensor([[[14.0, 10], [30, 22], [27, 26], [11, 14]]])
PIPE = va.Compose(
    [
        va.RandomHorizontalFlip(1),
        va.Resize((80, 92), antialias=False),
        va.CenterCrop((60, 70)),
        va.Pad((64, 78)),
        va.Normalize(0.4, 0.2),
    ],
    mask_fill=99,
)


@pytest.fixture(autouse=True)
def small_examples(monkeypatch):
    require_recent_torchvision()
    monkeypatch.setattr("vizaug.interop.boilerplate._MIN_EXAMPLE_SIZE", {2: (48, 64), 3: (4, 24, 24)})


def sample_for(target):
    image, mask = inputs(target)
    extras = {
        "after": va.Extra(image.flip(0), "image"),
        "depth": va.Extra(image[0].float() + 0.5, "values"),
        "mask": va.Extra(mask.flip(-1), "ids"),
        "flow": va.Extra(torch.zeros(mask.ndim, *mask.shape), "flow"),
    }
    return va.Sample(image, mask, extras=extras, oriented_boxes=CORNERS if mask.ndim == 2 else None)


def run_code(pipe, target, sample):
    names, source = {"__name__": "__main__"}, pipe.to_code(target, sample)
    exec(compile(source, f"<{target}>", "exec"), names)
    return names["transform"], " ".join(source.replace("#", "").split())


@pytest.mark.parametrize("target", OTHERS)
def test_extras_come_out_as_ours(target):
    sample = sample_for(target)
    transform, source = run_code(PIPE, target, sample)
    data = {"image": sample.image, "mask": sample.mask, "extra_mask": sample.extras["mask"].data}
    data |= {name: sample.extras[name].data for name in ("after", "depth")}
    rank = len(sample.size)
    if target == "albumentations":
        theirs = transform(
            **{key: (x.permute(1, 2, 0) if x.ndim > 2 else x).numpy() for key, x in data.items()}
        )
    elif target == "monai":
        theirs = transform({key: x if x.ndim > rank else x[None] for key, x in data.items()})
    else:
        theirs = transform(
            {key: (tv_tensors.Image if x.ndim > 2 else tv_tensors.Mask)(x) for key, x in data.items()}
        )
    ours = {name: extra.data for name, extra in PIPE(sample).extras.items()}
    if target != "monai":
        assert '"depth" counts as a mask: its padding is 99' in source
        ours["depth"] = ours["depth"].nan_to_num(99)
    for key, name, tolerance in (("after", "after", 0.04), ("depth", "depth", 0), ("extra_mask", "mask", 0)):
        result = theirs[key].as_subclass(torch.Tensor).squeeze(0).float()
        torch.testing.assert_close(result, ours[name].float(), atol=tolerance, rtol=0, equal_nan=True)
    assert '"flow" is left out' in source
    assert ("Oriented boxes are left out" in source) == (target == "albumentations")


def test_torchvision_moves_the_same_corners():
    pipe, sample = va.Compose([PIPE, va.RandomRotation((25, 25))]), sample_for("torchvision")
    transform, source = run_code(pipe, "torchvision", sample)
    assert 'format="XYXYXYXY"' in source
    boxes = tv_tensors.BoundingBoxes(CORNERS.view(1, 8), format="XYXYXYXY", canvas_size=sample.size)
    _, theirs = transform(tv_tensors.Image(sample.image), boxes)
    assert torch.cdist(pipe(sample).oriented_boxes[0], theirs.view(4, 2)).amin(1).max() < 0.05


@pytest.mark.parametrize("target", [*OTHERS, "vizaug"])
@pytest.mark.parametrize(
    "steps",
    [
        [
            va.RandomApply([va.RandomAffine(10), va.GaussianNoise()]),
            va.RandomResizedCrop(16),
            va.RandomFlip(),
        ],
        [va.RandomCrop(20, 2, padding_mode="reflect"), va.RandomGamma(), va.Resize((30, 30))],
        [va.RandomIoUCrop(), va.SanitizeBoundingBoxes()],
        [va.RandAugment()],
    ],
    ids=str,
)
def test_the_example_runs(steps, target):
    run_code(va.Compose(steps, value_range=(0, 4095)), target, sample_for(target))


def test_additional_images_and_masks_are_imported_without_loss():
    targets = {"after": "image", "parts": "mask"}
    assert not import_pipeline(A.Compose([A.HorizontalFlip()], additional_targets=targets)).notes
    (note,) = import_pipeline(A.Compose([A.HorizontalFlip()], additional_targets={"more": "bboxes"})).notes
    assert "'more' is not carried over" in note
