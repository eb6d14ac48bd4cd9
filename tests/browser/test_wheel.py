"""The built package, installed far from the checkout."""

import subprocess
import sys

import pytest
from browser import ROOT, chromium, require_chromium, serve, visit

from vizaug.views.screen import PAGES

PLUGIN = '''
from vizaug import Compose, RandomRotation
from vizaug.plugins import Pixelwise, transform

@transform("Mine")
class Dim(Pixelwise):
    """Halves every value."""

    def apply(self, batch, drawn):
        return batch.recoloured(lambda values, white: values / 2)

pipe = Compose([Dim(), RandomRotation(30)], mask_fill=0)  # a fault, so that the Audit page has pictures
'''


@pytest.fixture
def installed(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("vizaug-*.whl")
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-compile", "--target", tmp_path / "site", wheel], check=True
    )
    return tmp_path / "site"


def test_the_wheel_serves_every_page_with_its_samples_and_a_plugin(installed, tmp_path):
    require_chromium()
    assert list(installed.glob("bin/vizaug*"))
    (tmp_path / "dim.py").write_text(PLUGIN)
    flags = ["--plugin", f"{tmp_path}/dim.py", "--pipeline", f"{tmp_path}/dim.py:pipe"]
    with (
        serve(flags=flags, home=installed) as address,
        chromium() as browser,
        visit(browser, address) as page,
    ):
        page.get_by_text("Dim", exact=True).first.wait_for()
        for name in PAGES:
            page.goto(f"{address}/{name.removeprefix('playground')}")
            page.locator('canvas[role="img"][data-lossless="true"]').first.wait_for(state="attached")
            assert page.locator('[data-kind="error"]').count() == 0, name
