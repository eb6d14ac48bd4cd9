import pytest

from vizaug.cli import serve
from vizaug.core import limits
from vizaug.ui import devices, given, sources


@pytest.fixture
def launched(monkeypatch):
    """The arguments that reach Streamlit, which is not started. What the command sets is put back."""
    calls = []
    monkeypatch.setattr(serve.streamlit_cli, "main", lambda arguments, **_: calls.extend(arguments))
    monkeypatch.setattr(serve, "prepare_process", lambda: None)
    monkeypatch.setattr(devices, "_preferred", None)
    monkeypatch.setattr(sources, "_given", None)
    for name in given.__annotations__:
        monkeypatch.setattr(given, name, getattr(given, name))
    for limit in limits.CLASSROOM:
        monkeypatch.setenv(limit.variable, "")
    return calls
