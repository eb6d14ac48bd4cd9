"""A classroom's server whose kernel cache is empty, as after an install."""

from browser import LOOPBACK, chromium, require_chromium, serve, visit, wait_until_drawn
from playwright.sync_api import expect


def test_a_visitor_is_told_to_wait_and_compiling_does_not_use_up_the_time_limit(tmp_path):
    require_chromium()
    settings = {"NUMBA_CACHE_DIR": str(tmp_path)}
    with (
        serve(flags=["--classroom", "--host", LOOPBACK], settings=settings) as address,
        chromium() as browser,
        visit(browser, address) as page,
    ):
        wait_until_drawn(page)
        notice = page.get_by_text("Preparing these steps")
        # The previews need kernels that the server does not compile by itself.
        page.get_by_role("button", name="Add a step").click()
        page.wait_for_function("document.querySelector('p.vz-note').textContent.startsWith('Preparing')")
        wait_until_drawn(page)
        expect(notice).to_have_count(0)
        expect(page.locator('[data-kind="error"]')).to_have_count(0)
        expect(page.get_by_text("that this server allows")).to_have_count(0)
