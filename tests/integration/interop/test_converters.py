"""Every transform's code runs in every target, gives our pixels where it says so, and reads back."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from catalogue import EXAMPLES, VARIANTS
from exported import OTHERS, assert_same_outcomes, call, defined, inputs, is_exact, wrapped
from support import blocks, noise

import vizaug as va
from vizaug.interop.exporting import export_code
from vizaug.interop.importing import import_pipeline
from vizaug.pipeline.controls import Number, Span

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

_INNER = {"transforms": (va.RandomHorizontalFlip(1), va.RandomInvert(1), va.RandomRotate90((1, 1)))}
# Beyond pinning each range to one end: arguments that leave few outcomes, or that reach an exact converter.
FIXED = {
    "Affine": {"scale": {"x": 1.17, "y": 1.05}, "shear": {"x": 9, "y": -4}},
    "CropAndPad": {"percent": (-0.1, -0.2, -0.06, 0)},
    "RandomScale": {"scale_limit": (0.41, 0.41)},
    "ResizeToFit": {"size": 64},
    "RandomSizedCrop": {"min_max_height": 39, "w2h_ratio": 1.16, "size": (50, 52)},
    "CenterCrop": {"size": (31, 33)},
    "ColorJitter": {"brightness": 0, "saturation": 0, "hue": 0},
    "Compose": _INNER,
    "OneHot": {"classes": 256},
    "Pad": {"size": (43, 47), "fill": 1},
    "PadToMultiple": {"multiple": 7},
    "RandomAffine": {"translate": 0, "shear": 0, "scale": (1.17, 1.17)},
    "RandomApply": _INNER,
    "RandomChoice": _INNER,
    "RandomClassCrop": {"crop_size": 20},
    "RandomCrop": {"crop_size": (42, 48), "padding": (1, 2, 2, 1)},
    "RandomErasing": {"scale": (0.93, 0.93), "ratio": (0.87, 0.87)},
    "RandomOrder": _INNER,
    "RandomResizedCrop": {"size": (26, 34), "scale": (0.95, 0.95), "ratio": (1.15, 1.15)},
    "RandomShortestSize": {"min_size": (30, 52)},
    "RandomToneCurve": {"scale": 0},
    "RandomZoomOut": {"side_range": (1.03, 1.03)},
    "Resize": {"size": (26, 58)},
    "ScaleJitter": {"target_size": 40},
    "StatelessRandomCrop": {"crop_size": 30},
    "SpecialCrop": {"crop_size": (31, 30)},
}
# Settings that no example has.
MORE = [
    va.CropAndPad((1, 2, 3, 4), keep_size=False, border="reflect"),
    va.CropAndPad((-1, 2, 3, -4), keep_size=False, fill=7),
    va.Pad((45, 53), odd_pixel="after", border="edge"),
    va.ResizeToFit((0, 61), antialias=False),
    va.ColorJitter(brightness=(1.3, 1.3)),
    va.ColorJitter(saturation=(1.6, 1.6)),
    va.ColorJitter(hue=(0.2, 0.2)),
    va.Compose([va.ToDtype("float32", True), va.RandomSolarize(0.3, 1), va.Normalize(0.4, 0.2)]),
    va.RandomAffine((20, 20), scale=(1.2, 1.2), shear=(10, 10, -5, -5), center=(9, 30), fill=(9, 80, 200)),
    va.RandomCrop((41, 47), pad_if_needed=True),
    va.RandomFlip(v=True),
    va.RandomRotate90(),
    va.RandomRotate90((1, 2)),
    va.RangeNormalize(-1, 1, 10, 200),
    va.RangeNormalize(-1, 1, per_channel=True),
    va.Resize(30),
    va.Resize(30, max_size=32),
    va.Resize(None, max_size=32),
    va.ToDtype("float32", p=0.5),
]


def pinned(case):
    step = case.step()
    ends = {
        argument.name: tuple(end for end in getattr(step, argument.name)[1::2] for _ in range(2))
        for argument in case.declaration.arguments
        if isinstance(argument.control, Span) and getattr(step, argument.name) is not None
    }
    fixed = FIXED.get(case.declaration.name, {})
    return step.replace(**{**ends, **fixed, **case.change})


STEPS = {str(case): pinned(case) for case in VARIANTS if not case.traits.cuda} | {
    repr(step): step for step in MORE
}
EXACT = [(name, target) for name, step in STEPS.items() for target in OTHERS if is_exact(step, target)]


@pytest.mark.parametrize(("name", "target"), EXACT)
def test_exact_converters_give_our_pixels_and_read_back(name, target):
    step = STEPS[name]
    transform = defined(wrapped(step), target)["transform"]
    assert_same_outcomes(step, transform, target)
    # Albumentations' Normalize does not say what range it is given.
    if target == "torchvision" or (target == "albumentations" and not isinstance(step, va.RangeNormalize)):
        steps = import_pipeline(transform).pipeline.transforms
        warps = isinstance(step, va.RandomRotation | va.RandomAffine | va.Affine)
        assert_same_outcomes(steps[0] if warps else va.Compose(steps), transform, target)


@pytest.mark.parametrize(
    ("step", "target"),
    [
        *(
            (kind((20, 20), about=axis), "monai")
            for kind in (va.RandomRotation, va.RandomAffine)
            for axis in range(3)
        ),
        (va.RandomAffine(0, scale=(1.3, 1.3)), "monai"),
        (va.ColorJitter((0.7, 0.7), (0.5, 0.5)), "monai"),
        (va.RandomGamma((2, 2), invert=True), "monai"),
        (va.MotionBlur((9, 9), angle_range=(45, 45)), "albumentations"),
        (va.Defocus((3, 3)), "albumentations"),
        (va.Downscale((0.3, 0.3)), "albumentations"),
        (va.RandomAdjustSharpness(6, 1), "albumentations"),
    ],
    ids=str,
)
def test_approximate_converters_make_nearly_the_same_change(step, target):
    image, mask = inputs(target)
    if target == "monai":
        image, mask = F.interpolate(noise(1, 1, 4, 4, 4), (24,) * 3, mode="trilinear")[0], blocks((24,) * 3)
    theirs = call(defined(step, target)["transform"], target, image, mask, 0)[0].as_subclass(torch.Tensor)
    ours = step(image).float()
    assert (theirs - ours).abs().mean() < 0.2 * (image - ours).abs().mean()


def test_the_comparison_tells_a_wrong_converter():
    exported = defined(wrapped(va.RandomRotation((10, 10))), "torchvision")["transform"]
    with pytest.raises(pytest.fail.Exception):
        assert_same_outcomes(va.RandomRotation((11, 11)), exported, "torchvision")


@pytest.mark.parametrize("target", OTHERS)
@pytest.mark.parametrize("case", [case for case in EXAMPLES if not case.traits.cuda], ids=str)
def test_the_code_and_its_example_run(case, target, monkeypatch):
    monkeypatch.setattr("vizaug.interop.boilerplate._MIN_EXAMPLE_SIZE", {2: (96, 128), 3: (6, 24, 24)})
    step = case.step()
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # Albumentations only warns of a wrong argument
        warnings.filterwarnings(
            "ignore", "Got processor for bboxes|.*is currently passing through|.*not of type MetaTensor"
        )
        names = defined(step, target, "__main__")
    result = export_code(step, target)
    assert callable(names["transform"])
    assert result.steps or isinstance(step, va.Compose)
    assert all(f"# {mark.key.split('/')[-1]}: {mark.fidelity}" in result.source for mark in result.steps)
    assert all(mark.explanation for mark in result.steps if mark.fidelity != "exact")
    if target != "monai":
        assert not [note for note in import_pipeline(names["transform"]).notes if "Left out" in note]


@pytest.mark.parametrize("target", OTHERS)
def test_the_code_of_every_other_choice_flag_and_gate_runs(target):
    image, mask = inputs(target)
    gated = [STEPS[str(case)].replace(p=0.5) for case in EXAMPLES if case.takes_p and not case.traits.cuda]
    others = [STEPS[str(case)] for case in VARIANTS if case.change and (str(case), target) not in EXACT]
    results = [(step, export_code(wrapped(step), target)) for step in gated + others]
    supported = [(step, result) for step, result in results if result.steps[0].fidelity != "unsupported"]
    assert supported
    for step, result in supported:
        transform = defined(wrapped(step), target)["transform"]
        if "refuses masks" in result.source:
            assert transform(image).shape == image.shape
        elif "list of one dict" in result.source:
            assert len(transform({"image": image, "mask": mask[None]})) == 1
        elif not isinstance(step, va.GridDropout | va.ElasticTransform):  # too coarse for this picture
            assert torch.isfinite(call(transform, target, image, mask, 0)[0]).all(), step


@pytest.mark.parametrize("target", OTHERS)
def test_the_libraries_accept_the_code_at_both_ends_of_every_slider(target):
    refused, tried = [], 0
    for case in EXAMPLES:
        for argument in case.declaration.arguments:
            control, value = argument.control, getattr(case.step(), argument.name)
            for end in (control.slider or (control.low, control.high)) if isinstance(control, Number) else ():
                try:
                    step = case.step(
                        **{argument.name: (end,) * len(value) if isinstance(value, tuple) else end}
                    )
                except va.InputError:
                    continue
                tried += 1
                try:
                    defined(step, target)
                except (ValueError, TypeError) as error:
                    refused.append(f"{step}: {error}")
    assert tried > len(EXAMPLES)
    assert not refused


@pytest.mark.parametrize("case", VARIANTS, ids=str)
def test_our_own_code_defines_an_equal_pipeline(case):
    pipe = va.Compose([case.step(0.7), case.step().replace(key="again")], mask_fill=9)
    assert defined(pipe, "vizaug")["transform"] == pipe
