"""The table in docs/reference/prior-art.md names real things, and leaves none out."""

import pkgutil
import re
from pathlib import Path

import pytest

from vizaug.ops.resizing.conventions import CONVENTIONS

PAGE = (Path(__file__).parents[2] / "docs" / "reference" / "prior-art.md").read_text(encoding="utf-8")
ROWS = [line.split(" | ") for line in PAGE.splitlines() if line.startswith("| ")][1:]
UPSTREAM = """
    FromTensors targets inputs data patches _shape _scale extract_patches
    Compose ToTensor ToCuda ToFile TypeCast AddChannel Transpose RangeNormalize StdNormalize Slice2D
    RandomCrop SpecialCrop Pad RandomFlip random_crop stateless_random_crop
    to_tensor gt_to_one_hot gt_to_one_hot_hisdb argmax_onehot annotation_to_argmax
    resizeBicubic resizeBicubicConfig padInputImage indexToCoordinates coordinatesToIndex interpolationKernel
"""


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[1])
def test_every_counterpart_resolves(row):
    assert names(row[2])
    for name in names(row[2]):
        assert pkgutil.resolve_name(name)


def test_no_upstream_name_is_missing():
    assert {*UPSTREAM.split(), *CONVENTIONS} <= {name for row in ROWS for name in names(row[1])}
