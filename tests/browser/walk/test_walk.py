"""Short walks. After every move, the server's log holds no traceback and no try at another host."""

import json
import socket
import subprocess
import sys

import psutil
import pytest
import requests

from tests.browser.walk import in_chromium, samples, sweep
from tests.browser.walk.server import Fault, watched_server
from tests.browser.walk.tab import PAGES, Tab
from tests.browser.walk.walker import Walker
from tests.browser.walk.watched import OUTWARD
from tests.helpers.browser import LOOPBACK, ROOT, chromium, require_chromium

# On import, Albumentations would ask whether it has an update.
PIPELINE = """
import albumentations as A
from vizaug.plugins import Pixelwise, transform

pipeline = A.Compose([A.HorizontalFlip(), A.Rotate(20)])

@transform("Colour", example={})
class Fragile(Pixelwise):
    "Changes nothing, unless its key says so."

    def apply(self, batch, drawn):
        return 1 / 0 if self.key == "broken" else batch
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    file = tmp_path_factory.mktemp("walk") / "mine.py"
    file.write_text(PIPELINE)
    with watched_server(flags=["--pipeline", f"{file}:pipeline"]) as server:
        yield server
        server.check_log()


@pytest.fixture
def walker(server):
    with Tab(server) as tab:
        yield Walker(tab)


def test_the_server_listens_on_loopback_alone_and_begins_no_connection(server, walker):
    sockets = server.process.net_connections()
    (listening,) = (each.laddr for each in sockets if each.status == psutil.CONN_LISTEN)
    assert listening.ip == LOOPBACK
    assert {each.laddr for each in sockets} == {listening}
    server.check_log()


def test_the_watch_would_see_a_connection():
    with socket.create_server((LOOPBACK, 0)) as own:
        script = (
            "import socket, sys; from tests.browser.walk.watched import refuse_outward; "
            f"sys.addaudithook(refuse_outward); socket.create_connection({own.getsockname()})"
        )
        result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert result.stderr.startswith(f"{OUTWARD} socket.connect")
    assert "ConnectionRefusedError" in result.stderr


def test_the_walk_would_see_a_failure_that_the_page_words_as_a_sentence(walker):
    file = samples.recipe_file([{"step": "Fragile", "key": "broken"}])
    with pytest.raises(Fault, match="ZeroDivisionError"):
        walker.open_recipe(file)


def test_a_walk_through_every_odd_sample_and_every_page(walker):
    tab = walker.tab
    pages = [page for page in PAGES if page != "volumes"]
    for turn, name in enumerate([*samples.pictures(), *samples.volumes()]):
        walker.go_to("volumes" if name in samples.volumes() else "masks")
        walker.upload(name)
        assert samples.ODD in dict(tab["data"]["options"])[tab["data"]["value"]], name
        if name in samples.pictures():
            walker.go_to(pages[turn % len(pages)])
        walker.wander(2)


def test_every_slider_of_every_page_takes_both_ends(walker):
    walker.upload("1 x 1")
    walker.upload("1 x 1 x 1")
    for page in PAGES:
        walker.go_to(page)
        sweep.try_slider_ends(walker)
        for _ in sweep.each_once(walker, "view patches-view"):
            sweep.try_slider_ends(walker)
    assert {"patches-crops: draws", "resampling-source: scale"} <= walker.used.keys()


def test_names_stay_text_in_every_export(walker):
    walker.upload("objects")
    walker.open_recipe(samples.odd_recipe())
    assert walker.tab["editor"]["data"]["steps"][0]["key"] == samples.ODD
    for _ in sweep.each_once(walker, "view export-as"):
        assert list(sweep.each_once(walker, "Download"))
    assert {"Download download-figure-svg", "Download download-augment-yaml"} <= walker.used.keys()


def test_a_table_of_labels_that_is_refused_says_why_and_gives_no_download(walker):
    tab = walker.tab
    tab.send("open-labels")
    assert json.loads(tab.download("labels-download")[1])["classes"]
    tab.send("label-id-0", "")
    (reason,) = tab.alerts()
    assert "must be a whole number" in reason
    with pytest.raises(requests.HTTPError, match=reason):
        tab.download("labels-download")


def test_no_page_or_tab_asks_another_host_or_reads_a_name_as_markup(server):
    require_chromium()
    with chromium() as browser, in_chromium.private_visit(browser, server) as page:
        in_chromium.upload(page, samples.pictures()["objects"])
        in_chromium.upload(page, samples.volumes()["ignored volume"])
        seen = in_chromium.tour(page)
    assert {"playground: Export", "patches: Crops", "audit: Step by step", "lessons"} <= set(seen)
