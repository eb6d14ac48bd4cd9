"""A rerun of `vizaug apply` gives what a fresh run gives, or refuses, and keeps the user's files."""

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import vizaug as va
from vizaug.cli import main

PIPE = va.Compose([va.RandomFlip(p=1), va.ColorJitter(0.3)])


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Project:
    """A small data set, in which every picture and label can be changed, and its output folder."""

    def __init__(self, root, layout, pipe=PIPE, count=4):
        self.data, self.out, self.recipe = root / "data", root / "out", root / "recipe.json"
        self.layout, self.lefts, self.runs = layout, {}, itertools.count()
        pipe.save(self.recipe)
        for index in range(count):
            self.set_picture(index, seed=index)
            self.set_label(index, left=2)

    def set_picture(self, index, seed):
        pixels = np.random.default_rng(seed).integers(0, 256, (16, 20, 3), dtype=np.uint8)
        save(self.data / f"images/{index}.png", pixels)

    def set_label(self, index, left):
        self.lefts[index] = left
        if self.layout == "masks":
            save(
                self.data / f"masks/{index}.png", np.pad(np.ones((16, 4), "u1"), [(0, 0), (left, 16 - left)])
            )
        elif self.layout == "yolo":
            (self.data / "labels").mkdir(exist_ok=True)
            (self.data / f"labels/{index}.txt").write_text(f"0 {(left + 2) / 20} 0.5 0.2 0.5\n")
        else:
            document = {
                "images": [{"id": id_, "file_name": f"{id_}.png"} for id_ in self.lefts],
                "categories": [{"id": 1, "name": "cat"}],
                "annotations": [
                    {"image_id": id_, "category_id": 1, "bbox": [x, 4, 4, 8]} for id_, x in self.lefts.items()
                ],
            }
            (self.data / "instances.json").write_text(json.dumps(document))

    def command(self, *flags, out=None):
        return ["apply", str(self.data), str(out or self.out), "--recipe", str(self.recipe), *flags]

    def apply(self, *flags, out=None):
        try:
            main(self.command(*flags, out=out))
        except SystemExit as stop:
            return stop.code
        return 0

    def fresh(self):
        out = self.out.with_name(f"fresh-{next(self.runs)}")
        self.apply(out=out)
        return contents(out)

    def to_version_1(self):
        """Rewrites the state folder as the first release wrote it."""
        state, names = self.out / ".vizaug", va.open_dataset(self.data).names
        settings = json.loads((state / "run.json").read_text()) | {"splits": 0, "data": "0" * 64}
        del settings["version"]
        records = [json.loads(path.read_text()) for path in state.glob("sources/*")]
        shutil.rmtree(state)
        (state / "done").mkdir(parents=True)
        (state / "run.json").write_text(json.dumps(settings))
        for record in records:
            (state / f"done/{names.index(record['source'])}.json").write_text(json.dumps(record["outputs"]))


def is_unfinished(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        problems = va.open_dataset(path).problems
    warned = any("has not finished" in str(each.message) for each in caught)
    assert warned == any("has not finished" in problem.reason for problem in problems)
    return warned


@pytest.mark.parametrize("layout", ["yolo", "coco", "masks"])
@pytest.mark.parametrize("flags", [[], ["--shard", "1/2"]], ids=["whole", "other shard"])
def test_old_labels_never_stay_beside_corrected_ones(tmp_path, layout, flags):
    project = Project(tmp_path, layout)
    project.apply("--shard", "0/2")
    for index in range(4):
        project.set_label(index, left=5)
    assert project.apply(*flags) == 0
    assert is_unfinished(project.out) == bool(flags)
    with warnings.catch_warnings(action="ignore"):
        written = list(va.open_dataset(project.out))
    lefts = [each.mask[0].argmax() if layout == "masks" else each.boxes[0, 0].round() for each in written]
    assert lefts == [20 - 5 - 4] * (2 if flags else 4)


def test_only_a_changed_picture_is_written_again(tmp_path):
    project = Project(tmp_path, "masks")
    project.apply()
    untouched = (project.out / "images/0_aug0.png").stat()
    project.set_picture(1, seed=99)
    assert (project.apply(), contents(project.out)) == (0, project.fresh())
    assert (project.out / "images/0_aug0.png").stat().st_mtime_ns == untouched.st_mtime_ns


@pytest.mark.parametrize(("layout", "pipe"), [("yolo", va.Mosaic(16)), ("coco", PIPE), ("masks", PIPE)])
def test_any_series_of_changes_ends_as_a_fresh_run(tmp_path, layout, pipe):
    project, rng = Project(tmp_path, layout, pipe), random.Random(layout)

    def some_file():
        files = sorted(path for path in project.out.rglob("*.*") if path.suffix in (".png", ".json"))
        return rng.choice([path for path in files if path.name != "run.json"])

    def add_source():
        project.set_picture(index := len(project.lefts), seed=index)
        project.set_label(index, left=3)

    changes = [
        lambda: project.set_picture(rng.randrange(4), seed=rng.randrange(100, 999)),
        lambda: project.set_label(rng.randrange(4), left=rng.randrange(3, 12)),
        lambda: some_file().unlink(),
        lambda: (path := some_file()).write_bytes(path.read_bytes()[: rng.choice([0, 30])]),
        add_source,
    ]
    project.apply()
    for change in rng.sample(changes * 2, 10):
        change()
        assert project.apply(*rng.choice([[], ["--shard", "0/2"], ["--shard", "1/3"]])) == 0
        assert (project.apply(), contents(project.out)) == (0, project.fresh())


def test_an_edited_plugin_is_run_again(tmp_path):
    project, plugin = Project(tmp_path, "yolo"), tmp_path / "tint.py"
    plugin.write_text(
        "from vizaug.plugins import Pixelwise, transform\n"
        "@transform('Colour')\n"
        "class Tint(Pixelwise):\n"
        "    '''Tints.'''\n"
        "    def apply(self, batch, drawn):\n"
        "        return batch.recoloured(lambda values, white: values * 0 + white)\n"
    )
    project.recipe.write_text('{"format": "vizaug recipe", "version": 1, "steps": [{"step": "Tint"}]}')
    for level in (255, 0):
        command = [sys.executable, "-m", "vizaug", *project.command("--plugin", str(plugin))]
        subprocess.run(command, check=True, capture_output=True)
        assert va.open_dataset(project.out)[0].image.unique().tolist() == [level]
        plugin.write_text(plugin.read_text().replace(" + white", ""))


def test_other_data_is_refused_but_moved_data_is_not(tmp_path, capsys):
    project = Project(tmp_path, "yolo")
    project.apply()
    before = contents(project.out)
    project.data = project.data.rename(tmp_path / "moved")
    assert project.apply() == 0
    for index in range(4):
        project.set_picture(index, seed=50 + index)
    assert project.apply() == 2
    assert "the same names, but other contents" in capsys.readouterr().err
    assert contents(project.out) == before


def test_outputs_of_a_removed_source_are_left_for_the_user_to_delete(tmp_path, capsys):
    project = Project(tmp_path, "yolo")
    project.apply()
    before = contents(project.out)
    for path in list(project.data.glob("*/1.*")):
        path.unlink()
    assert (project.apply(), contents(project.out)) == (2, before)
    assert "images/1_aug0.png, labels/1_aug0.txt" in capsys.readouterr().err
    for path in list(project.out.glob("*/1_aug0.*")):
        path.unlink()
    assert (project.apply(), contents(project.out)) == (0, project.fresh())


def test_a_mended_file_joins_the_run(tmp_path):
    project = Project(tmp_path, "masks")
    (project.data / "images/1.png").write_bytes(b"nothing")
    assert (project.apply(), is_unfinished(project.out)) == (1, False)
    project.set_picture(1, seed=1)
    assert (project.apply(), contents(project.out)) == (0, project.fresh())


def test_deleted_outputs_are_not_counted_and_come_back(tmp_path, capsys):
    project = Project(tmp_path, "yolo")
    project.apply()
    before = contents(project.out)
    shutil.rmtree(project.out / "images")
    project.apply("--shard", "0/2")
    assert "holds 2 outputs.\nIt is unfinished, with 2 samples to do" in capsys.readouterr().out
    assert (project.apply(), contents(project.out)) == (0, before)


@pytest.mark.parametrize("name", ["vizaug-labels.json", "data.yaml", "manifest.csv", "labels/0_aug0.txt"])
def test_edits_are_kept(tmp_path, capsys, name):
    project = Project(tmp_path, "yolo")
    project.apply()
    path = project.out / name
    edited = b"" if name.endswith(".txt") else path.read_bytes().replace(b"s", b"S", 1)
    path.write_bytes(edited)
    project.set_picture(1, seed=99)
    (project.out / "images/0_aug0.png").unlink()
    assert (project.apply(), contents(project.out)) == (0, project.fresh() | {Path(name): edited})
    assert f"Kept as you edited them: {name}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("layout", "name"), [("yolo", "labels/0_aug0.txt"), ("coco", "annotations.json")], ids=["yolo", "coco"]
)
def test_an_edit_of_an_outdated_file_is_kept_and_reported(tmp_path, capsys, layout, name):
    project = Project(tmp_path, layout)
    project.apply()
    path = project.out / name
    path.write_bytes(edited := path.read_bytes() + b"\n")
    project.set_label(0, left=7)
    for _ in range(2):
        assert (project.apply(), path.read_bytes(), is_unfinished(project.out)) == (1, edited, True)
        assert f"Skipped {path}" in capsys.readouterr().err
    path.unlink()
    assert (project.apply(), contents(project.out)) == (0, project.fresh())


def test_the_users_own_file_is_not_overwritten_by_an_output(tmp_path):
    project = Project(tmp_path, "yolo")
    project.apply("--shard", "0/2")
    (path := project.out / "images/1_aug0.png").write_bytes(b"mine")
    assert (project.apply(), path.read_bytes()) == (1, b"mine")


@pytest.mark.parametrize("damage", [b"", b"\0" * 40, b"[1]", b"{}", b"null", b"\xff{"])
@pytest.mark.parametrize("pattern", ["run.json", "*/*.json"])
def test_damaged_progress_is_rebuilt(tmp_path, pattern, damage):
    project = Project(tmp_path, "coco", count=2)
    project.apply()
    before = contents(project.out)
    for path in project.out.glob(f".vizaug/{pattern}"):
        path.write_bytes(damage)
    assert project.apply("--seed", "1") == 2
    assert (project.apply(), contents(project.out)) == (0, before)


def test_an_unfinished_folder_says_so_however_it_is_opened(tmp_path):
    project = Project(tmp_path, "coco")
    for shard, expected in (("0/2", True), ("1/2", False)):
        project.apply("--shard", shard)
        archive = shutil.make_archive(str(tmp_path / "zipped"), "zip", tmp_path, "out")
        for path in (project.out, project.out / "images", project.out / "annotations.json", archive):
            assert is_unfinished(path) == expected
    shutil.rmtree(project.out / ".vizaug")
    assert not is_unfinished(project.out)


def test_folders_of_shards_are_merged_by_copying(tmp_path):
    project = Project(tmp_path, "coco")
    for shard in ("0/2", "1/2"):
        project.apply("--shard", shard, out=tmp_path / shard[0])
        shutil.copytree(tmp_path / shard[0], project.out, dirs_exist_ok=True)
    assert is_unfinished(project.out)
    assert (project.apply(), contents(project.out)) == (0, project.fresh())


@pytest.mark.parametrize("layout", ["yolo", "coco"])
def test_a_version_1_folder_resumes_and_keeps_its_edits(tmp_path, layout):
    project, name = Project(tmp_path, layout), Path("vizaug-labels.json")
    project.apply("--shard", "0/2")
    project.to_version_1()
    (project.out / ".vizaug/done/2.json").write_bytes(b"")
    (project.out / name).write_bytes(edited := (project.out / name).read_bytes() + b"\n")
    assert (project.apply(), contents(project.out)) == (0, project.fresh() | {name: edited})


def test_a_version_1_folder_of_older_labels_is_left_as_it_is(tmp_path, capsys):
    project = Project(tmp_path, "yolo")
    project.apply("--shard", "0/2")
    project.to_version_1()
    before = contents(project.out)
    project.set_label(2, left=7)
    assert (project.apply(), contents(project.out)) == (2, before)
    assert "labels/2_aug0.txt is not what this run writes" in capsys.readouterr().err


def test_a_version_1_folder_is_finished_if_it_has_a_manifest(tmp_path):
    project = Project(tmp_path, "yolo")
    project.apply()
    project.to_version_1()
    assert not is_unfinished(project.out)
    (project.out / "manifest.csv").unlink()
    assert is_unfinished(project.out)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_second_command_and_a_killed_worker_get_clear_errors(tmp_path, capsys):
    project = Project(tmp_path, "yolo")
    project.apply("--shard", "1/2")
    os.mkfifo(pipe := project.out / "images/2_aug0.png")  # the command waits when it looks at this file
    command = [sys.executable, "-m", "vizaug", *project.command("--shard", "0/2", "--workers", "2")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and not (project.out / "labels/0_aug0.txt").exists():
                time.sleep(0.005)
            for shard in ("0/2", "0/1", "2/4"):
                assert project.apply("--shard", shard) == 2
                assert "is already running" in capsys.readouterr().err
            assert project.apply("--shard", "1/2") == 0
            psutil.Process(process.pid).children(recursive=True)[-1].kill()
            errors = process.communicate(timeout=240)[1]
        finally:
            process.kill()
    pipe.unlink()
    assert (process.returncode, "A worker process was killed" in errors) == (2, True)
    assert "Traceback" not in errors
    assert is_unfinished(project.out)
    assert (project.apply(), contents(project.out)) == (0, project.fresh())
