import pytest
from browser import chromium, require_chromium, serve


@pytest.fixture(scope="session")
def address():
    """Of the running app. Visitors share nothing, so one server does for every file."""
    require_chromium()
    with serve() as address:
        yield address


@pytest.fixture(scope="module")
def app(address):
    """A browser, and the address of the running app."""
    with chromium() as browser:
        yield browser, address
