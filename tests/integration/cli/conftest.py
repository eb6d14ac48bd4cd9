import pytest

from vizaug.cli import serve
from vizaug.core import limits
from vizaug.views import cli_options, data_source, devices


@pytest.fixture
def launched(monkeypatch):
    """The settings that reach Streamlit, which is not started. What the command sets is put back."""
    calls = {}
    monkeypatch.setattr(serve, "run_app", calls.update)
    monkeypatch.setattr(devices, "_preferred", None)
    monkeypatch.setattr(data_source, "_cli_source", None)
    for name in cli_options.__annotations__:
        monkeypatch.setattr(cli_options, name, getattr(cli_options, name))
    for limit in limits.CLASSROOM_LIMITS:
        monkeypatch.setenv(limit.variable, "")
    return calls
