"""The docs' shell and JSON blocks, in a folder that holds the files which they name."""

import json
import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from dataset_files import pairs
from support import ROOT

import vizaug as va
from examples import train_segmentation
from vizaug.cli import main
from vizaug.io.datasets import Labels
from vizaug.io.datasets.labels_file import read_labels

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCKS = [
    (language, text)
    for page in PAGES
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
]
LINES = [line for language, text in BLOCKS if language == "sh" for line in text.splitlines()]
# These install packages, reach another machine or serve for good, so only their syntax is checked here.
NOT_RUN = {"pip", "ssh", "streamlit", "jq"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = pairs("images/{}.png", "masks/{}.png")
    folders = dict.fromkeys(("DATA", "photos", "tests/pictures", "path/to/data"), files)
    for folder, own in (folders | {"scans": pairs("{}_raw.tif", "truth/{}.png")}).items():
        for name, content in own.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content.data)
    with zipfile.ZipFile("data.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content.data)
    Labels("ids", {0: "ground", 1: "a", 2: "b", 3: "c"}).save("vizaug-labels.json")
    va.Compose([va.RandomFlip()]).save("recipe.json")
    Path("train.py").write_text("import vizaug as va\ntransform = va.Compose([va.RandomFlip()])\n")
    shutil.copytree(ROOT / "examples", "examples")


def test_every_block_is_of_a_kind_that_is_run_or_is_not_code():
    assert {language for language, _ in BLOCKS} <= {"python", "sh", "json", "text", "nginx"}


@pytest.mark.parametrize("line", LINES)
def test_a_command_works(line, project, launched, capsys, monkeypatch):
    subprocess.run(["bash", "-n", "-c", line], check=True)
    words = shlex.split(line.partition(" > ")[0], comments=True)
    while "=" in words[0]:
        monkeypatch.setenv(*words.pop(0).split("=", 1))
    match words:
        case ["vizaug", "apply", _, output, *_]:
            main(words[1:])
            assert len(va.open_dataset(output)) == 12
        case ["vizaug", "audit", *_]:
            main([*words[1:], "--draws", "8"])
            assert "misaligned" in capsys.readouterr().out
            assert Path("audit.html").exists()
        case ["vizaug", *arguments]:
            main(arguments)
            assert "server.address" in launched
        case ["python", "examples/train_segmentation.py", *arguments]:
            options = train_segmentation.parse([*arguments, "--epochs=1", "--workers=0", "--device=cpu"])
            assert len(train_segmentation.train(options)) == 1
        case ["make", *targets]:
            subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True)
        case [program, *_]:
            assert Path(program).name in NOT_RUN


@pytest.mark.parametrize("text", [text for language, text in BLOCKS if language == "json"])
def test_a_file_opens(text, tmp_path):
    (path := tmp_path / "example.json").write_text(text)
    document = json.loads(text)
    if document["format"] == "vizaug-labels":
        assert list(read_labels(path).classes.values()) == [each["name"] for each in document["classes"]]
    else:
        steps = va.load_recipe(path).transforms
        assert [type(step).__name__ for step in steps] == [each["step"] for each in document["steps"]]
