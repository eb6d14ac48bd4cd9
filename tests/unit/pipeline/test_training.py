"""Pipelines in a training job: pickled, and in DataLoader's workers, however those are started."""

import multiprocessing
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import assert_same, make_sample, noise, rng
from torch.utils.data import DataLoader

import vizaug as va
from vizaug.recipes.presets import PRESETS

PIPE = va.Compose(
    [
        va.RandomResizedCrop(16),
        va.RandomChoice([va.RandomRotation(30), va.RandomAffine(10, shear=10)]),
        va.GaussianNoise(),
    ],
    mask_fill=255,
)
COUNT = 6


def pictures(method, **options):
    """Two epochs of one picture six times. The pipeline itself is the `collate_fn`, so spawn pickles it."""
    images = [noise(3, 24, 24)] * COUNT
    loader = DataLoader(
        images, None, num_workers=2, collate_fn=PIPE, multiprocessing_context=method, **options
    )
    return [image.numpy().tobytes() for _ in range(2) for image in loader]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_pickles(preset):
    pipe = PRESETS[preset].pipeline()
    assert pickle.loads(pickle.dumps(pipe)) == pipe


def test_a_pipeline_that_has_run_pickles_to_one_with_the_same_draws():
    sample = make_sample()
    before = PIPE(sample, seed=3)
    assert_same(pickle.loads(pickle.dumps(PIPE))(sample, seed=3), before)


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
class TestWorkers:
    pytestmark = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="No fork")

    @pytest.mark.parametrize("persistent", [False, True], ids=["fresh", "persistent"])
    def test_forked_workers_and_epochs_never_repeat_and_torch_s_seed_repeats_the_run(self, persistent):
        def run(seed):
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(seed)
                return pictures("fork", persistent_workers=persistent)

        first = run(0)
        assert len({*first, *run(1)}) == 4 * COUNT
        assert run(0) == first

    @pytest.mark.slow
    def test_spawned_workers_never_repeat_and_give_what_forked_ones_do_for_the_seed(self):
        spawned = pictures("spawn", generator=rng(0), persistent_workers=True)
        assert len(set(spawned)) == 2 * COUNT
        assert spawned == pictures("fork", generator=rng(0), persistent_workers=True)


@pytest.mark.slow
def test_the_recipe_in_the_docs_loads_with_only_the_libraries_that_they_name(tmp_path):
    page = (Path(__file__).parents[3] / "docs/reference/file-formats.md").read_text(encoding="utf-8")
    (tmp_path / "recipe.json").write_text(page.split("```json")[1].split("```")[0])
    absent = "streamlit PIL matplotlib tifffile imagecodecs pi_heif nibabel pycocotools yaml defusedxml"
    script = f"""
import sys
sys.modules.update(dict.fromkeys("{absent} msgspec simplejpeg".split()))
import torch, vizaug as va
print(va.load_recipe(sys.argv[1])(torch.rand(3, 8, 9), torch.zeros(8, 9).byte(), seed=0)[1].max().item())
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "recipe.json"], text=True)
    assert printed.strip() == "255"
