"""The emitted source as a whole: seeds, marks, traps, plugins and users' text."""

import ast
import subprocess
import sys
from dataclasses import dataclass

import pytest
import torch
from exported import skip_if_torchvision_is_too_old
from support import blocks, noise
from torchvision import tv_tensors

import vizaug as va
from vizaug.interop.exporting import EXPORT_TARGETS, export_code
from vizaug.plugins import load_plugin

PLUGIN = '''
from typing import Annotated
from vizaug.plugins import Number, Pixelwise, transform

@transform("Mine")
class Dim(Pixelwise):
    """Darkens."""
    factor: Annotated[float, Number("By how much.", 0, 1)] = 0.5

    def apply(self, batch, drawn):
        return batch.recoloured(lambda values, white: values * self.factor)
'''
PIPE = va.Compose(
    [
        va.RandomResizedCrop((32, 32), scale=(0.3, 1), key="crop"),
        va.RandomRotation(30, key="RandomRotation-4"),
        va.RandomChoice([va.RandomFlip(), va.FitBoundingBoxes(), va.JPEG(20, p=0.5)], weights=(1, 2, 3)),
        va.RandomRotation(5),
        va.Normalize(0.5, 0.2),
    ],
    mask_fill=255,
)


def run(source, name="__main__"):
    names = {"__name__": name}
    skip_if_torchvision_is_too_old(source)
    exec(compile(source, "<exported>", "exec"), names)
    return names


def test_our_code_keeps_keys_and_so_the_pixels_of_a_seed():
    image, mask = noise(3, 50, 60, dtype=torch.uint8), blocks((50, 60))
    again = run(PIPE.to_code("vizaug"))["transform"]
    for seed in range(5):
        assert all(map(torch.equal, again(image, mask, seed=seed), PIPE(image, mask, seed=seed)))
    alone = va.RandomRotation(40)
    assert torch.equal(run(alone.to_code("vizaug"))["transform"](image, seed=3), alone(image, seed=3))


@pytest.mark.parametrize("step", [va.Slice2D(), va.RandomCrop((40, 8, 8)), va.Normalize((0, 0), (1, 1))])
def test_the_example_suits_the_pipeline(step):
    assert run(step.to_code("vizaug"))["image"].numel()


@pytest.mark.parametrize("target", EXPORT_TARGETS)
def test_every_step_is_marked_in_order_and_the_lines_are_short(target):
    result = export_code(PIPE, target)
    inner = [f"RandomChoice-1/{name}-1" for name in ("RandomFlip", "FitBoundingBoxes", "JPEG")]
    keys = ["crop", "RandomRotation-4", "RandomChoice-1", *inner, "RandomRotation-2", "Normalize-1"]
    assert [mark.key for mark in result.steps] == keys
    assert result.steps[4].fidelity == ("exact" if target == "vizaug" else "unsupported")
    assert max(map(len, result.source.splitlines())) <= 100


def test_a_choice_keeps_its_odds_and_gates_around_an_unsupported_step():
    choice = run(PIPE.to_code("torchvision"), "x")["transform"].transforms[2]
    assert choice.p == pytest.approx([1 / 6, 2 / 6, 3 / 6])
    one_of = run(PIPE.to_code("albumentations"), "x")["transform"].transforms[2]
    assert one_of.transforms_ps == pytest.approx([1 / 6, 2 / 6, 3 / 6])
    assert [one_of.transforms[place].transforms[0].p for place in (0, 2)] == [0.5, 0.5]


def test_padding_takes_the_mask_fill_and_masks_stay_centred():
    pipe = va.Compose([va.Resize((23, 23)), va.RandomRotation((33, 33), fill=128)], mask_fill=255)
    image, mask = noise(3, 50, 50, dtype=torch.uint8), blocks((50, 50))
    wanted = va.Compose(pipe.transforms[1:], 255)(*pipe.transforms[0](image, mask))[1]  # unfused
    theirs = run(pipe.to_code("torchvision"), "x")["transform"](
        tv_tensors.Image(image), tv_tensors.Mask(mask)
    )
    assert torch.equal(theirs[1], wanted)
    arrays = {"image": image.permute(1, 2, 0).numpy(), "mask": mask.numpy(), "bboxes": [], "labels": []}
    assert (run(pipe.to_code("albumentations"), "x")["transform"](**arrays)["mask"] != wanted).sum() <= 2


@pytest.mark.parametrize(
    ("step", "target", "words"),
    [
        (va.RandomRotation(9), "torchvision", "Padding becomes class 0"),
        (va.RandomRotation(9, border="edge"), "torchvision", "`border` is not carried over"),
        (va.RandomFlip(swap_keypoints=[(0, 1)]), "albumentations", "`swap_keypoints` is not carried over"),
        (va.Compose([va.Normalize(0.5, 0.2), va.ColorJitter(0.2)]), "torchvision", "may clip"),
        (va.RandomFlip(), "albumentations", "set_random_seed"),
        (va.RandomHorizontalFlip(), "albumentations", "exact. Keypoints keep their order"),
        (va.RandomVerticalFlip(), "torchvision", "exact. Keypoints keep their order"),
        (va.RandomInvert(), "torchvision", "Split off alpha or a fourth band"),
        (va.Compose([va.RandomRotation(9)], 255), "monai", "the mask takes class 0"),
        (va.Compose([abs]), "vizaug", "Lambda-1: unsupported"),
        (va.Compose([abs]), "torchvision", "Lambda-1: unsupported"),
    ],
)
def test_what_cannot_be_avoided_is_said(step, target, words):
    assert words in " ".join(step.to_code(target).replace("#", "").split())


@pytest.mark.parametrize("target", EXPORT_TARGETS)
def test_users_text_stays_text(target):
    key, root = "\"'); boom() # \\ é {x}", 'a\nboom()\r\x00"\\\ud800'
    pipe = va.Compose([va.RandomFlip(key=key), va.ToFile(root, key=key * 9)])
    source = pipe.to_code(target)
    assert "boom" not in {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    assert target != "vizaug" or run(source, "x")["transform"] == pipe


def test_a_plugin_runs_from_our_code_in_a_process_that_loads_no_peer(tmp_path, own_registry):
    (tmp_path / "it's dim.py").write_text(PLUGIN)
    module = load_plugin(tmp_path / "it's dim.py")
    pipe = va.Compose([module.Dim(0.25), va.RandomRotation(9)])
    source = pipe.to_code("vizaug")
    del sys.modules[module.__name__]
    assert export_code(pipe, "torchvision").steps[0].fidelity == "unsupported"
    check = """
import sys
assert image.max() == 64
for target in ("torchvision", "albumentations", "monai"):
    transform.to_code(target)
assert not {"torchvision", "albumentations", "monai", "cv2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", source + check], check=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("target", ["vizaug", "torchvision", "albumentations"])
def test_the_example_runs_with_a_negative_mask_fill(target):
    pipe = va.Compose([va.Resize((40, 40)), va.Pad((50, 50)), va.RandomRotation(9)], mask_fill=-100)
    names = run(pipe.to_code(target))
    assert (names["target"]["mask"] if "target" in names else names["mask"]).min() == -100


def test_an_undeclared_step_is_unsupported():
    @dataclass(frozen=True)
    class Mine(va.Transform):
        pass

    assert [export_code(Mine(), target).steps[0].fidelity for target in EXPORT_TARGETS] == ["unsupported"] * 4


def test_an_unknown_target_is_refused():
    with pytest.raises(va.InputError, match="'torchvision'"):
        PIPE.to_code("kornia")


@pytest.mark.parametrize("target", ["torchvision", "albumentations"])
def test_jitter_ranges_show_no_rounding_error(target):
    assert "saturation=(0.3, 1.7)" in va.Compose([va.ColorJitter(saturation=0.7)]).to_code(target)


def test_a_step_that_was_declared_outside_any_module_runs_from_our_code(own_registry):
    declared = {"__name__": "__main__"}
    exec(PLUGIN, declared)
    source = declared["Dim"](0.25).to_code("vizaug")
    assert run(source)["transform"](torch.ones(1, 2, 2)).unique().tolist() == [0.25]
