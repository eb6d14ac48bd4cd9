"""`vizaug audit`, and the pipelines that the app takes for its Audit page."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import ROOT

import vizaug as va
from vizaug.cli import main, serve
from vizaug.recipes.json_format import encode_recipe
from vizaug.views import cli_options, data_source

SCRIPT = """
import os
import vizaug as va

print("loading")
number = 3

def forgetful(image, mask):
    print("from Python")
    os.write(1, b"from C")
    return image.flip(-1), mask

def raises(image, mask):
    raise RuntimeError("no luck")

def unfinished():
    raise RuntimeError("not yet")

def nothing():
    pass

def leaves():
    raise SystemExit(0)

def mixed():
    return va.Compose([va.RandomFlip(), forgetful])

def theirs():
    from torchvision.transforms import v2
    return v2.Compose([v2.RandomHorizontalFlip()])
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    ids = (np.arange(128)[:, None] // 64 + np.arange(128) // 48).astype(np.uint8)
    for kind, pixels in (("images", np.stack([ids * 50 + 30] * 3, -1)), ("masks", ids)):
        (tmp_path / "data" / kind).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "data" / kind / "a.png")
    (tmp_path / "train.py").write_text(SCRIPT)
    steps = va.Compose([va.RandomFlip(), va.RandomRotation(40)], mask_fill=0)
    (tmp_path / "sound.json").write_text(encode_recipe(steps, off={"RandomRotation-1"}))
    return tmp_path


def status(*arguments):
    try:
        main(["audit", "data", "--draws", "4", *arguments])
    except SystemExit as stop:
        return stop.code
    return 0


def test_help_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "vizaug", "audit", "--help"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "--html" in result.stdout
    assert "torch" not in {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_a_sound_recipe_passes_without_its_switched_off_steps(folder, capfd):
    assert status("--recipe", "sound.json", "--seed", "9") == 0
    printed = capfd.readouterr().out
    assert "4 draws from seed 9" in printed
    assert "RandomRotation" not in printed


def test_an_error_fails_the_job_and_prints_leave_the_json_whole(folder, capfd):
    (folder / "audit.html").write_text("an earlier report")
    assert status("--pipeline", "train.py:forgetful", "--json", "--html", "audit.html") == 1
    out, err = capfd.readouterr()
    first = json.loads(out)["findings"][0]
    assert (first["check"], first["severity"], first["sample_name"]) == (
        "misaligned",
        "error",
        "images/a.png",
    )
    assert all(words in err for words in ("loading", "from Python", "from C"))
    html = (folder / "audit.html").read_text(encoding="utf-8")
    assert all(words in html for words in ("Audit of train.py:forgetful on data", "data:image/png"))
    assert str(folder) not in html


def test_a_pipeline_that_raises_is_a_finding(folder, capfd):
    assert status("--pipeline", "train.py:raises") == 1
    line = SCRIPT.splitlines().index('    raise RuntimeError("no luck")') + 1
    assert f"no luck (train.py, line {line})" in " ".join(capfd.readouterr().out.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "one of the arguments --recipe --pipeline is required"),
        ("--recipe sound.json --draws 0", "at least 1"),
        ("--recipe sound.json --device cuda:99", "no device"),
        ("--recipe lost.json", "lost.json"),
        ("--pipeline train.py:number", "train.py:number: "),
        ("--pipeline train.py:unfinished", "not yet (train.py, line 17)"),
        ("--pipeline train.py:nothing", "gives None"),
        ("--pipeline train.py:leaves", "sys.exit(0)"),
        ("--recipe sound.json --html sound.json", "an input of this audit"),
        ("--pipeline train.py:raises --html data/../train.py", "an input of this audit"),
        ("--recipe sound.json --html data/masks/a.png", "is no HTML file"),
        ("--recipe sound.json --html link.html", "is no HTML file"),
        ("--recipe sound.json --html data/masks", "is no HTML file"),
        ("--recipe sound.json --html nowhere/audit.html", "folder does not exist"),
    ],
)
def test_bad_input_is_explained_and_changes_no_file(folder, capfd, arguments, message):
    def files():
        return {path: path.read_bytes() for path in folder.rglob("*.*") if path.suffix != ".pyc"}

    (folder / "link.html").symlink_to("data/images/a.png")
    before = files()
    assert status(*arguments.split()) == 2
    out, err = capfd.readouterr()
    assert message in err
    assert not out
    assert files() == before


@pytest.mark.parametrize(("name", "is_editable"), [("forgetful", False), ("mixed", False), ("theirs", True)])
def test_the_app_starts_on_any_pipeline_and_keeps_it_as_it_is(folder, capfd, monkeypatch, name, is_editable):
    monkeypatch.setattr(serve, "serve", lambda *_, **__: None)
    for module, attribute in (
        (cli_options, "recipe"),
        (cli_options, "pipeline"),
        (data_source, "_cli_source"),
    ):
        monkeypatch.setattr(module, attribute, None)
    main(["--pipeline", f"{folder}/train.py:{name}"])
    assert cli_options.pipeline.title == f"train.py:{name}"
    assert isinstance(cli_options.pipeline.original, va.Compose) == (name == "mixed")
    assert (cli_options.recipe is not None) == is_editable
    assert ("The Audit page runs it as it is" in capfd.readouterr().err) != is_editable


def test_an_unfinished_folder_is_announced_once(folder, capsys):
    main(["apply", "data", "out", "--recipe", "sound.json"])
    (folder / "out/.vizaug/finished").unlink()
    with pytest.warns(UserWarning, match="has not finished") as caught:
        main(["audit", "out", "--recipe", "sound.json", "--draws", "1"])
    assert sum("has not finished" in str(warning.message) for warning in caught) == 1
    assert "has not finished" not in "".join(capsys.readouterr())
