"""The table in docs/reference/prior-art.md agrees with the API. Unit tests check the behaviour."""

import pkgutil
import re

import pytest
from support import ROOT

from vizaug.ops.resizing.conventions import CONVENTIONS

PAGE = (ROOT / "docs/reference/prior-art.md").read_text(encoding="utf-8")
ROWS = [line.split(" | ") for line in PAGE.splitlines() if line.startswith("| ")][1:]


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[1])
def test_every_counterpart_exists(row):
    assert names(row[2])
    for name in names(row[2]):
        assert pkgutil.resolve_name(name)


def test_every_resize_convention_has_a_row():
    assert set(CONVENTIONS) <= {name for row in ROWS for name in names(row[1])}
