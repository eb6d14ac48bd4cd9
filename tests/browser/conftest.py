import pytest
from browser import chromium, require_chromium, serve, visit, wait_until_drawn
from playwright.sync_api import expect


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


@pytest.fixture
def page(app):
    """The Playground, once it is drawn."""
    with visit(*app) as page:
        wait_until_drawn(page)
        yield page
        expect(page.get_by_text("vizaug could not do this")).to_have_count(0)
