import subprocess
import sys

import pytest
from PIL import Image
from support import ROOT

from vizaug.cli import main
from vizaug.io.datasets import Labels
from vizaug.views import devices
from vizaug.views.dataset_store import DatasetStore


def test_help_imports_neither_torch_nor_streamlit():
    command = [sys.executable, "-X", "importtime", "-m", "vizaug", "--help"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--device" in result.stdout
    assert "vizaug.cli" in imported
    assert not imported & {"torch", "streamlit", "numpy"}


def test_the_app_starts_on_loopback_without_statistics(launched):
    main([])
    assert launched == {"server.address": "127.0.0.1", "browser.gatherUsageStats": False}


def test_port_host_and_device_are_passed_on(launched, monkeypatch):
    for module in ("vizaug.core.devices", "vizaug.views.devices"):
        monkeypatch.setattr(f"{module}.available", lambda: {"cuda:1": "big", "cuda:0": "small", "cpu": "CPU"})
    monkeypatch.setattr(devices, "check_device", lambda device: None)
    assert devices.default_device() == "cuda:1"
    main(["--port", "8700", "--host", "localhost", "--device", "cuda"])
    assert (launched["server.address"], launched["server.port"]) == ("localhost", 8700)
    assert devices.default_device() == "cuda:0"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--device", "cuda:99"], "no device 'cuda:99'. Choose from:"),
        (["--port", "70000"], "from 1 to 65535"),
        (["--port", "http"], "from 1 to 65535"),
        (["no such folder"], "no such folder: There is no such folder"),
        (["--masks", "*.png"], "--masks describes DATA"),
        (["--host", ""], "must name an address"),
        (["--class"], "unrecognized arguments: --class"),
    ],
)
def test_a_bad_argument_is_explained_and_nothing_starts(launched, capsys, arguments, message):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 2
    assert message in capsys.readouterr().err
    assert not launched


def test_data_with_patterns_and_labels_is_what_visitors_start_on(launched, tmp_path, capsys):
    Image.new("RGB", (8, 6)).save(tmp_path / "1_left.png")
    Image.new("L", (8, 6), 3).save(tmp_path / "1_right.png")
    Labels("ids", {3: "sea"}).save(labels := tmp_path / "meaning.json")
    main([str(tmp_path), "--images", "*_left.png", "--masks", "*_right.png", "--labels", str(labels)])
    store = DatasetStore()
    assert (store.sample().name, store.sample().classes) == ("1_left.png", {3: "sea"})
    assert store.source.title == tmp_path.name
    assert "1 sample" in capsys.readouterr().out
