"""The audit finds extras and oriented boxes that do not follow the image, and passes those that do."""

import json

import pytest
import torch
from audit_samples import three_squares
from support import ROOT
from torch.nn.functional import interpolate

import vizaug as va
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.reports import as_json

A = pytest.importorskip("albumentations")
M = pytest.importorskip("monai.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")

SCENE = three_squares()
EXTRAS = {
    "after": va.Extra(SCENE.image.flip(0), "image"),
    "depth": va.Extra(SCENE.image[0].float() / 50, "values"),
    "flow": va.Extra(SCENE.image[:2].float() / 100, "flow"),
    "parts": va.Extra(SCENE.mask * 10, "ids"),
}
CORNERS = torch.tensor([[[30.0, 20], [70, 43], [62, 57], [22, 34]]])
FLIP = va.RandomHorizontalFlip(p=1)


@pytest.fixture(autouse=True)
def no_loader(monkeypatch):
    monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", lambda self: ())


def scene(*names):
    if names == ("corners",):
        return va.Sample(SCENE.image, oriented_boxes=CORNERS, box_labels=[1])
    return SCENE.replace(extras={name: EXTRAS[name] for name in names})


def flip_but_keep(field):
    return lambda sample: FLIP(sample).replace(**{field: getattr(sample, field)})


def flip_all_as_pictures(sample):
    extras = {name: va.Extra(extra.data.flip(-1), extra.kind) for name, extra in sample.extras.items()}
    return sample.replace(image=sample.image.flip(-1), mask=sample.mask.flip(-1), extras=extras)


def enlarge_ids_smoothly(sample):
    ids = interpolate(sample.extras["parts"].data[None, None].float(), scale_factor=2, mode="bilinear")
    return va.Resize(224)(sample).replace(extras={"parts": va.Extra(ids[0, 0].byte(), "ids")})


def flip_centres_only(sample):
    centres = sample.oriented_boxes.mean(1, keepdim=True)
    mirrored = torch.tensor([112.0, 0]) + centres * torch.tensor([-1, 1])
    return FLIP(sample).replace(oriented_boxes=sample.oriented_boxes - centres + mirrored)


def flip_image_only(image, target):
    return v2.functional.horizontal_flip(image), target


def albu(*steps, **targets):
    return A.Compose(list(steps), additional_targets=targets)


def albu_flip_of_images():
    return A.Lambda(image=lambda image, **_: image[:, ::-1].copy())


def monai_flip(*keys):
    return M.Compose([M.EnsureTyped(["image", "label", "depth"]), M.Flipd(["image", "label", *keys], 1)])


def monai_zoom(mode):
    return M.Compose([M.Zoomd(["image", "label", "parts"], 1.4, mode=("bilinear", "nearest-exact", mode))])


# The sample's targets, the pipeline, the step at fault, and words of the message.
FAULTS = [
    ("after", lambda: flip_but_keep("extras"), None, "'after' stays"),
    ("flow", lambda: flip_all_as_pictures, None, "vectors"),
    ("parts", lambda: enlarge_ids_smoothly, None, "blended"),
    ("corners", lambda: flip_but_keep("oriented_boxes"), None, "oriented boxes"),
    ("corners", lambda: flip_centres_only, None, "oriented boxes"),
    ("depth", lambda: albu(A.VerticalFlip(), albu_flip_of_images(), depth="mask"), "Lambda-1", "stays"),
    ("flow", lambda: albu(A.Blur(3), A.HorizontalFlip(p=1), flow="mask"), "HorizontalFlip-1", "vectors"),
    ("parts", lambda: albu(A.Rotate((20, 30), p=1), parts="image"), "Rotate-1", "blended"),
    ("depth", lambda: albu(A.RandomGamma(p=1), depth="image"), "RandomGamma-1", "at random"),
    ("depth", monai_flip, "Flipd-1", "'depth' stays"),
    ("parts", lambda: monai_zoom("bilinear"), "Zoomd-1", "blended"),
    ("after", lambda: v2.Compose([v2.ColorJitter(0.2), flip_image_only]), "flip_image_only-1", "stays"),
    ("flow", lambda: v2.Compose([v2.Resize(200)]), "Resize-1", "vectors"),
    ("corners", lambda: v2.Compose([flip_image_only]), "flip_image_only-1", "oriented boxes"),
]


def check_for(target):
    return "oriented-boxes" if target == "corners" else "extras"


@pytest.mark.parametrize(("target", "build", "step", "words"), FAULTS)
def test_a_planted_fault_is_found_at_its_step(target, build, step, words):
    report = va.audit(build(), scene(target), draws=3)
    (finding,) = [finding for finding in report.findings if finding.check == check_for(target)]
    assert finding.step == step
    assert words in finding.message
    assert len(finding._evidence) >= 2
    assert json.loads(as_json(report))["version"] == 1


def strong_recipe():
    steps = [FLIP, va.RandomRotation(40), va.RandomResizedCrop(96, scale=(0.5, 1)), va.ColorJitter(0.3, 0.3)]
    return va.Compose(steps, mask_fill=255)


@pytest.mark.parametrize(
    ("targets", "build"),
    [
        (list(EXTRAS), strong_recipe),
        (["corners"], strong_recipe),
        (list(EXTRAS), lambda: lambda sample: FLIP(sample)),
        (["after", "depth"], lambda: albu(A.Rotate(p=1), A.RandomGamma(p=1), image2="image", depth="mask")),
        (["depth"], lambda: monai_flip("depth")),
        (["parts"], lambda: monai_zoom("nearest-exact")),
        (["after", "depth", "parts"], lambda: v2.Compose([v2.RandomRotation(30), v2.ColorJitter(0.3)])),
        (["corners"], lambda: v2.Compose([v2.RandomHorizontalFlip(1), v2.RandomRotation(30)])),
    ],
)
def test_a_sound_pipeline_passes(targets, build):
    report = va.audit(build(), scene(*targets), draws=3)
    assert check_for(targets[0]) in report.passed, (report.findings, report.not_checked)


@pytest.mark.parametrize(
    ("targets", "build", "words"),
    [
        (["after", "depth"], lambda: albu(A.HorizontalFlip(p=1), after="image"), "'depth'"),
        (["flow"], lambda: M.Flipd(["image", "label"], 1), "`keys`"),
        (["after"], lambda: lambda image, mask: (image.flip(-1), mask.flip(-1)), "function of a Sample"),
        (["after"], lambda: v2.Compose([lambda image, mask: (image.flip(-1), mask.flip(-1))]), "refuses"),
        (["after"], lambda: lambda sample: FLIP(sample).replace(extras={}), "does not return"),
        (["corners"], lambda: albu(A.HorizontalFlip(p=1)), "upright"),
    ],
)
def test_a_target_that_the_pipeline_is_not_given_is_not_checked(targets, build, words):
    report = va.audit(build(), scene(*targets), draws=2)
    assert words in report.not_checked[check_for(targets[0])]


def test_the_evidence_shows_the_extra_beside_the_image():
    report = va.audit(flip_all_as_pictures, scene("flow"), draws=2)
    assert "Its flow, after the pipeline" in report._repr_html_()


@pytest.mark.parametrize("degrees", [(-5, 33), (20, 60)])
def test_enlarging_a_tiny_tile_does_not_pass_for_misplaced_oriented_boxes(degrees):
    steps = [va.RandomResizedCrop(384, scale=(0.25, 1)), va.RandomRotation(degrees), va.RandomFlip()]
    pipe = va.Compose([*steps, va.ColorJitter(0.3, 0.3, 0.3)], mask_fill=255)
    report = va.audit(pipe, va.open_dataset(ROOT / "tests/data/layouts/dota/data"), draws=50)
    assert "oriented-boxes" not in [finding.check for finding in report.findings]
