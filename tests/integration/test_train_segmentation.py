"""The training script, on bright squares that a small network learns to find in a few steps."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from examples import train_segmentation

EXAMPLES = Path(train_segmentation.__file__).parent


@pytest.fixture
def arguments(tmp_path):
    random = np.random.default_rng(0)
    for number in range(8):
        mask = np.kron(random.integers(2, size=(3, 3)), np.ones((16, 16))).astype(np.uint8)
        image = (60 + 120 * mask[..., None] + random.integers(30, size=(48, 48, 3))).astype(np.uint8)
        for folder, array in [("images", image), ("masks", mask)]:
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(array).save(tmp_path / folder / f"{number}.png")
    return [str(tmp_path), f"--recipe={EXAMPLES / 'recipe.json'}", "--epochs=4", "--batch-size=4"]


def test_the_script_learns_with_the_recipe_in_its_workers(arguments):
    command = [sys.executable, "-m", train_segmentation.__name__, *arguments]
    printed = subprocess.check_output(command, cwd=EXAMPLES.parent, text=True)
    losses = [float(line.split()[-1]) for line in printed.splitlines()]
    assert len(losses) == 4
    assert losses[-1] < 0.6 * losses[0]


def test_it_learns_with_the_recipe_on_each_batch_and_a_seed_repeats_the_run(arguments):
    def losses(seed):
        options = [*arguments, "--augment=device", "--device=cpu", "--workers=0", f"--seed={seed}"]
        with torch.random.fork_rng(devices=[]):
            return train_segmentation.train(train_segmentation.parse(options))

    first = losses(1)
    assert first[-1] < 0.6 * first[0]
    assert losses(1) == first != losses(2)
