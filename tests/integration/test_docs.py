"""The docs' Python blocks run, in the order of their page, and their links lead somewhere."""

import re
from pathlib import Path

import pytest
import torch

import vizaug as va
from vizaug.pipeline import registry

ROOT = Path(__file__).parents[2]
DOCS = sorted(ROOT.glob("docs/**/*.md"))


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


PAGES = [page for page in (ROOT / "README.md", *DOCS) if python_of(page)]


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


def test_the_example_lesson_shows_the_wraparound(run_page):
    lesson = run_page(ROOT / "docs/contributing/extending.md")["LESSON"]
    picture = lesson.make_picture(va.Sample(torch.full((3, 512, 512), 240, dtype=torch.uint8)))
    panels = lesson.demo(picture, amount=30).panels
    assert [panel.headline for panel in panels] == [str(3 * 512 * 512), "0"]
    assert lesson.setup(picture, amount=30).recipe(picture.image).unique().tolist() == [255]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def links_of(page):
    """The file and the anchor ("" if there is none) of each link within the repository."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_of(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    return [
        (file.name, anchor)
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS], ids=lambda page: page.name
)
def test_links_lead_to_files_and_headings(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# MONAI's `keys`\n```sh\n# comment\n```\n"
        "[1](#monais-keys) [2](a.md#monais-keys) [3](a.md#comment) [4](#gone) [5](b.md)"
    )
    assert broken_links(page) == [("a.md", "comment"), ("a.md", "gone"), ("b.md", "")]


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in DOCS} <= {file for file, _ in links_of(ROOT / "README.md")}


def test_the_reference_is_current():
    from tools.reference import PAGE, reference

    assert PAGE.read_text(encoding="utf-8") == reference(), "Run: python -m tools.reference"
