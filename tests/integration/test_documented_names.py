"""The names, arguments and command flags that a release's user docs showed still exist."""

import functools
import inspect
import re

import pytest
from support import ROOT

import vizaug
import vizaug.plugins
from vizaug.cli import main

LINES = re.findall(r"^\w.*", (ROOT / "tests/data/documented_names.txt").read_text(encoding="utf-8"), re.M)
COMMANDS = [line for line in LINES if line.startswith("vizaug ")]


@pytest.mark.parametrize("line", [line for line in LINES if line not in COMMANDS])
def test_a_name_exists_with_its_arguments_or_attributes(line):
    path, *names = re.findall(r"[\w.]+", line)
    documented = functools.reduce(getattr, path.split("."), vizaug)
    if "(" in line:
        assert set(names) <= set(inspect.signature(documented).parameters)
    elif ":" in line:
        annotated = {name for base in documented.__mro__ for name in inspect.get_annotations(base)}
        assert set(names) <= {*dir(documented), *annotated}


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_has_its_flags(line, capsys):
    command, _, _ = line.partition(" --")
    with pytest.raises(SystemExit):
        main([*command.split()[1:], "--help"])
    usage = capsys.readouterr().out.partition("\n\n")[0]
    assert set(re.findall(r"--[\w-]+", line)) <= set(re.findall(r"--[\w-]+", usage))
