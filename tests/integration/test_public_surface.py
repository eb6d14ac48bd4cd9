"""What a release made public stays as it is, and nothing becomes public by accident."""

import pytest

from tools import public_surface
from tools.public_surface import listed, promises, surface


@pytest.fixture(scope="module")
def now():
    return surface()


def test_every_promise_still_holds(now):
    assert sorted(listed() - now) == [], "Users rely on these. Keep them, and add the new way beside them."


def test_nothing_is_public_without_being_listed(now):
    assert sorted(now - listed()) == [], "Make these private, or run `python -m tools.public_surface`."


def released(x, size=1, *, fill=0): ...


@pytest.mark.parametrize(
    ("later", "breaks_a_caller"),
    [
        (lambda x, size=1, mode=None, *, seed=None, fill=0: None, False),
        (lambda x, mode=None, size=1, *, fill=0: None, True),
        (lambda x, size=2, *, fill=0: None, True),
        (lambda x, *, size=1, fill=0: None, True),
        (lambda x, size=1, *, value=0: None, True),
        (lambda image, size=1, *, fill=0: None, True),
        (lambda x, /, size=1, *, fill=0: None, True),
        (lambda x, size=1, *, seed, fill=0: None, True),
    ],
)
def test_only_a_change_that_breaks_a_caller_breaks_a_promise(later, breaks_a_caller):
    assert bool(set(promises("f", released)) - set(promises("f", later))) == breaks_a_caller


def test_the_command_adds_promises_and_takes_none_back(tmp_path, monkeypatch):
    record = tmp_path / "surface.txt"
    monkeypatch.setattr(public_surface, "RECORD", record)
    monkeypatch.setattr(public_surface, "surface", lambda: {"b", "a"})
    record.write_text("b\n")
    public_surface.main()
    assert record.read_text() == "a\nb\n"

    record.write_text("a\ngone\n")
    with pytest.raises(SystemExit, match="gone"):
        public_surface.main()
    assert record.read_text() == "a\ngone\n"
