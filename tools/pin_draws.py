"""Adds each new transform to the lasting record of recipes and draws: `python -m tools.pin_draws`.

Entries that are there already never change: users' recipes must keep drawing what they drew.
"""

import json
from pathlib import Path
from typing import Any

import torch

import vizaug as va
from vizaug.pipeline.nesting import children, with_children
from vizaug.pipeline.registry import registered_transforms
from vizaug.recipes.json_format import decode_recipe, encode_recipe

RECORD = Path(__file__).parent.parent / "tests" / "data" / "recipes" / "version_1.jsonl"
SEEDS = (1, 2, 3)


def draws(recipe: dict[str, Any], size: list[int]) -> list[list[Any]]:
    """For each seed, every step's key, gate and drawn parameters, as JSON would hold them."""
    ramp = torch.arange(3 * torch.Size(size).numel()).view(3, *size)
    objects = {"boxes": [[20, 30, 200, 220]], "box_labels": [1]} if len(size) == 2 else {}
    sample = va.Sample(
        (ramp % 251).byte(), (ramp[0] // 997 % 3).byte(), classes=dict(enumerate("abc")), **objects
    )
    pipe = decode_recipe(json.dumps(recipe)).pipeline
    if any(isinstance(step, va.AugMix) for step in pipe.transforms):  # it moves only pictures without labels
        sample = va.Sample(sample.image)
    runs = (pipe.run(sample, seed=seed) for seed in SEEDS)
    return json.loads(
        json.dumps([[[each.key, each.applied, each.drawn] for each in run.steps] for run in runs])
    )


def pinned() -> dict[str, dict[str, Any]]:
    lines = RECORD.read_text(encoding="utf-8").splitlines() if RECORD.exists() else []
    return {entry["name"]: entry for entry in map(json.loads, lines)}


def recordable() -> list[str]:
    """All built-in transforms but the one that no recipe may hold."""
    return [
        name
        for name, each in sorted(registered_transforms().items())
        if name in va.__all__ and not each.cls._has_side_effects
    ]


def main() -> None:
    known = pinned()
    for name in (name for name in recordable() if name not in known):
        declaration = registered_transforms()[name]
        step = declaration.cls(**declaration.example, **({"p": 0} if name == "ToCuda" else {}))
        if children(step) is not None:
            step = with_children(step, [va.RandomRotation(20), va.ColorJitter(0.3)])
        recipe, size = (
            json.loads(encode_recipe(va.Compose([step]))),
            [5, 6, 7] if name == "Slice2D" else [240, 320],
        )
        with RECORD.open("a", encoding="utf-8") as file:
            print(
                json.dumps({"name": name, "recipe": recipe, "size": size, "draws": draws(recipe, size)}),
                file=file,
            )


if __name__ == "__main__":
    main()
