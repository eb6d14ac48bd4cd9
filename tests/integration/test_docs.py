"""Every Python block in the docs runs, in the order of its page."""

import re
from pathlib import Path

import pytest
import torch

from vizaug.pipeline import registry

ROOT = Path(__file__).parents[2]


def python_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


@pytest.fixture
def run_page(own_registry, monkeypatch, tmp_path):
    """Runs a page beside the bundled samples."""
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    monkeypatch.chdir(tmp_path)

    def run(page):
        names = {"__name__": __name__}
        exec(compile(python_of(page), str(page), "exec"), names)
        return names

    return run


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if python_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(run_page, page):
    assert len(run_page(page)) > 2


def test_the_example_transform_works_and_is_registered(run_page):
    haze = run_page(ROOT / "docs/contributing/architecture.md")["Haze"]
    image = torch.tensor([[[0, 55, 255]]], dtype=torch.uint8)
    assert haze((0.2, 0.2))(image).tolist() == [[[51, 95, 255]]]
    assert [argument.name for argument in registry.registered_transforms()["Haze"].arguments] == [
        "amount",
        "p",
    ]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    from tools.reference import PAGE, reference

    assert PAGE.read_text(encoding="utf-8") == reference(), "Run: python -m tools.reference"
