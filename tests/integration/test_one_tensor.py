"""The app, `vizaug apply` and the training script run JPEG files in the CPU backend, and agree to the bit."""

import csv
import shutil

import pytest
import torch
from support import ROOT, use_torch_backend
from viewing import OpenPage

import vizaug as va
from examples import train_segmentation
from vizaug.cli import main
from vizaug.recipes.json_format import StoredRecipe
from vizaug.views import cli_options, data_source

RECIPE = ROOT / "examples/recipe.json"


@pytest.fixture
def data(tmp_path):
    for folder, file in [("images", "manuscript.jpg"), ("masks", "manuscript_mask.png")]:
        (tmp_path / "data" / folder).mkdir(parents=True)
        shutil.copy(ROOT / "sample_data" / file, tmp_path / "data" / folder / file.replace("_mask", ""))
    return tmp_path / "data"


def from_apply(data):
    """The output, and the seed that it was given."""
    out = data.with_name("out")
    main(["apply", str(data), str(out), "--recipe", str(RECIPE)])
    (row,) = csv.DictReader((out / "manifest.csv").read_text().splitlines())
    return va.open_dataset(out)[0], int(row["seed"])


def from_the_app(data, seed, monkeypatch):
    monkeypatch.setattr(cli_options, "recipe", StoredRecipe(va.load_recipe(RECIPE), frozenset()))
    monkeypatch.setattr(data_source, "_cli_source", None)
    data_source.set_cli_dataset("data", va.open_dataset(data))
    page = OpenPage().send("editor", {"op": "set", "key": None, "name": "seed", "value": seed})
    assert not page.alerts("error")
    return page["panels"].panels[1].sample


def from_training(data, seed, augment, monkeypatch):
    """The image that the network is given."""
    seen, network = [], train_segmentation.network

    def watched(*arguments):
        model = network(*arguments)
        model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        return model

    options = [str(data), f"--recipe={RECIPE}", f"--augment={augment}", "--device=cpu", "--epochs=1"]
    with monkeypatch.context() as patch, torch.random.fork_rng(devices=[]):
        patch.setattr(train_segmentation, "network", watched)
        patch.setattr("vizaug.pipeline.inputs.resolve_seed", lambda _: seed)  # the script leaves it to torch
        train_segmentation.train(train_segmentation.parse([*options, "--workers=0"]))
    return seen[0][0]


def test_all_three_give_the_very_same_tensor(data, monkeypatch, restore_threads):
    written, seed = from_apply(data)
    shown = from_the_app(data, seed, monkeypatch)
    assert torch.equal(shown.mask, written.mask)
    trained = [from_training(data, seed, augment, monkeypatch) for augment in ("workers", "device")]
    for image in (written.image, *trained):
        assert torch.equal(image, shown.image)

    # So that all of them ran in the CPU backend, and not all in torch:
    use_torch_backend(monkeypatch)
    assert not torch.equal(va.load_recipe(RECIPE)(va.open_dataset(data)[0], seed=seed).image, shown.image)
