"""Trains a small segmentation network with a recipe from the app.

    python examples/train_segmentation.py DATA --recipe examples/recipe.json --augment workers
    python examples/train_segmentation.py DATA --recipe examples/recipe.json --augment device

DATA is whatever the app opens, with masks. The recipe must end in a fixed size.
"""

import argparse
from collections.abc import Sequence

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

import vizaug as va


class Augmented(Dataset[va.Sample]):
    def __init__(self, samples: Sequence[va.Sample], augment: va.Compose) -> None:
        self.samples, self.augment = samples, augment

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> va.Sample:
        sample = self.samples[index]
        if sample.mask is None:
            raise ValueError(f"{sample.name} has no mask.")
        # No seed is needed: DataLoader reseeds torch for each worker and epoch.
        return self.augment(sample)


def network(channels: int, classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, padding=2, dilation=2),
        nn.ReLU(),
        nn.Conv2d(16, classes, 1),
    )


def train(options: argparse.Namespace) -> list[float]:
    """Gives each epoch's mean loss."""
    torch.manual_seed(options.seed)  # the weights, the order of the samples and every draw
    data, recipe, nothing = va.open_dataset(options.data), va.load_recipe(options.recipe), va.Compose([])
    per_sample, per_batch = (recipe, nothing) if options.augment == "workers" else (nothing, recipe)
    loader = DataLoader(Augmented(data, per_sample), options.batch_size, True, num_workers=options.workers)

    first = recipe(data[0], seed=0)
    classes = max(first.classes) + 1
    model = network(len(first.image), classes).to(options.device)
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.01)

    losses = []
    for epoch in range(1, options.epochs + 1):
        total = torch.zeros((), device=options.device)
        for loaded in loader:
            batch = per_batch.batch(loaded.to(options.device))
            # Padding, and whatever the data set ignores, hold the batch's ignore id.
            ignore = -1 if batch.ignore is None else batch.ignore
            loss = nn.functional.cross_entropy(
                model(batch.image.float()), batch.mask.long(), ignore_index=ignore
            )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.detach()
        losses.append(total.item() / len(loader))
        print(f"epoch {epoch}: loss {losses[-1]:.4f}")
    return losses


def parse(arguments: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--recipe", required=True)
    parser.add_argument("--augment", choices=["workers", "device"], default="workers")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    for name, default in [("epochs", 10), ("batch-size", 8), ("workers", 2), ("seed", 0)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    return parser.parse_args(arguments)


if __name__ == "__main__":
    train(parse())
