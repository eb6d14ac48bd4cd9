"""The budgets of one visitor: bytes remembered, uploads kept, and processor time."""

import itertools
import math
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from cachetools import LRUCache
from upload_files import mask, photo, png, volume

import vizaug as va
from vizaug.backends import compiling
from vizaug.core.errors import InputError
from vizaug.io.formats import npy
from vizaug.io.formats import png as png_format
from vizaug.io.source import MemoryFile
from vizaug.views import time_limits
from vizaug.views.cache import ResultCache, count_bytes
from vizaug.views.dataset_store import DatasetStore
from vizaug.views.progress import report_progress
from vizaug.views.recipe import Recipe
from vizaug.views.run_result import run_recipe
from vizaug.views.screen import Screen
from vizaug.views.widgets import Button
from vizaug.views.workspace import Workspace

MB = 10**6


def megabyte():
    return torch.zeros(MB, dtype=torch.uint8)


def test_bytes_are_found_wherever_pages_keep_them_and_views_count_once():
    pixels = torch.zeros(1000, 1000, dtype=torch.uint8)
    thumbnails, nested = LRUCache(2), ResultCache()
    thumbnails[0] = megabyte()
    nested.cached("slot", 0, lambda: pixels)
    holders = [va.Sample(pixels), {"view": pixels[:2]}, pixels.numpy()[5:], nested]
    for holder in (*holders, holders, thumbnails, [np.zeros(MB, np.uint8)[:1]], bytes(MB)):
        assert count_bytes(holder, {}) == pytest.approx(MB, rel=0.02)
    assert count_bytes((holders, thumbnails), {}) == pytest.approx(2 * MB, rel=0.02)


def test_pixels_that_several_results_share_are_freed_and_results_that_grew_are_measured_again():
    cache, shared = ResultCache(), [megabyte()]
    for slot in "abc":
        cache.cached(slot, 0, shared.copy)
    pixels, grown = weakref.ref(shared.pop()), cache.cached("grown", 0, list)
    cache.evict(budget=int(1.5 * MB))
    assert pixels() is not None
    grown.append(megabyte())
    cache.evict(budget=int(1.5 * MB))
    assert (pixels(), cache.peek("grown") is grown) == (None, True)


def test_the_oldest_pictures_off_screen_go_and_small_results_stay(monkeypatch):
    monkeypatch.setenv("VIZAUG_CACHE_MB", "3.5")
    ticks = itertools.count(1000)
    clock = SimpleNamespace(monotonic=lambda: next(ticks))
    monkeypatch.setattr("vizaug.views.screen.time", clock)
    monkeypatch.setattr("vizaug.views.cache.time", clock)
    workspace = Workspace()
    typed = workspace.cached("typed", workspace.sample(), lambda: ["3, 1, 2"])
    results = {name: weakref.ref(workspace.cached(name, 0, megabyte)) for name in "abcd"}
    workspace.cached("a", 0, megabyte)
    monkeypatch.setattr("vizaug.views.screen.page_view", lambda _: view)
    screen = Screen(workspace)

    def view(_):
        results["e"] = weakref.ref(workspace.cached("e", 0, megabyte))
        return {}

    def alive(seconds_later):
        screen.build()
        screen.trim(next(ticks) + seconds_later)
        return "".join(name for name, result in results.items() if result() is not None)

    assert alive(0) == "ade"
    monkeypatch.setenv("VIZAUG_CACHE_MB", "0.1")
    assert alive(5) == "e"
    assert alive(600) == ""
    assert workspace.cached("typed", workspace.sample(), list) is typed
    assert workspace.cached("a", 0, lambda: "made again") == "made again"


def noise(name):
    """About 30 kB."""
    return png(name, np.random.default_rng(0).integers(0, 256, (100, 100, 3), dtype=np.uint8))


def uploads_of(store):
    return [title for id_, title in store.titles().items() if id_.startswith("upload")]


def test_older_uploads_make_room_with_a_notice_but_never_corrected_ones(monkeypatch):
    monkeypatch.setenv("VIZAUG_MAX_KEPT_UPLOADS_MB", "0.1")
    store = DatasetStore()
    store.add_pictures([noise("a.png"), mask("a_mask.png", 1, (100, 100))])
    store.set_labels(store.data.labels.renamed({1: "cat"}))
    for name in "bcde":
        store.add_pictures([noise(f"{name}.png")])
    assert (uploads_of(store), store.closed) == (["e.png", "d.png", "a.png"], ["b.png", "c.png"])

    store.add_pictures([noise(f"{name}.png") for name in "xyz"])
    assert "you have corrected" in store.problems[0]
    assert "VIZAUG_MAX_KEPT_UPLOADS_MB" in store.problems[0]
    store.add_pictures([MemoryFile("broken.png", bytes(50_000))])
    assert "broken.png" in store.problems[0]
    assert (uploads_of(store), store.sample().name) == (["e.png", "d.png", "a.png"], "e.png")


def test_labels_that_wait_count_too(monkeypatch):
    monkeypatch.setenv("VIZAUG_MAX_KEPT_UPLOADS_MB", "0.05")
    store = DatasetStore()
    for name in ("a.txt", "b.txt"):
        store.add_labels([MemoryFile(name, b"0 0.5 0.5 1 1".ljust(30_000))])
    assert list(store.waiting) == ["a.txt"]
    assert "too large" in store.problems[0]


@pytest.mark.parametrize(
    ("module", "reader", "files"),
    [
        (npy, "read_npy_volume", [volume("v.npy"), volume("v_mask.npy")]),
        (png_format, "read_png", [photo("a.png"), mask("a_mask.png", 1)]),
    ],
)
def test_an_upload_is_decoded_once(monkeypatch, module, reader, files):
    calls, read = [], getattr(module, reader)
    monkeypatch.setattr(module, reader, lambda stream: calls.append(1) or read(stream))
    for together in (True, False):
        store = DatasetStore()
        store.set_page_default("astronaut", module is npy)
        if not together:
            store.add_pictures(files[:1])
        calls.clear()
        store.add_pictures(files) if together else store.add_labels(files[1:])
        assert (store.problems, store.sample().mask is None, len(calls)) == ([], False, 2)


def test_a_mask_that_comes_later_fits_a_shrunk_photo(monkeypatch):
    monkeypatch.setenv("VIZAUG_SHRINK_TO_MEGAPIXELS", "0.0012")
    store = DatasetStore()
    store.add_pictures([photo("a.png", size=(60, 80))])
    store.add_labels([mask("a_mask.png", 1, (60, 80))])
    store.set_labels(store.data.labels.renamed({1: "cat"}))
    store.add_labels([mask("a_mask.png", 1, (60, 80))])
    assert (store.problems, store.sample().mask.shape, store.sample().classes[1]) == ([], (30, 40), "cat")


@pytest.fixture
def slow_clock(monkeypatch):
    """A limit of one second, on a machine where a call to torch takes a millisecond."""
    monkeypatch.setenv("VIZAUG_MAX_RUN_SECONDS", "1")
    calls = itertools.count()
    clock = SimpleNamespace(now=0)

    def tick():
        clock.now = next(calls) / 1000
        return clock.now

    monkeypatch.setattr(time_limits, "time", SimpleNamespace(monotonic=tick, thread_time=lambda: clock.now))
    monkeypatch.setattr(compiling, "time", time_limits.time)
    monkeypatch.setattr(compiling, "_thread", compiling._CompileStats())


def add_up(count):
    total = torch.tensor(0)
    for _ in range(count):
        total += 1
    return total


def test_a_slow_step_is_refused_at_its_card_and_the_steps_before_it_show(slow_clock, strategy, monkeypatch):
    monkeypatch.setattr("vizaug.backends.cpu.filters._STRIP_PRODUCTS", 1)  # a strip for each row
    recipe = Recipe.of([va.CenterCrop(8), va.GaussianBlur(999, 100.0)])
    run_result = run_recipe(recipe, va.Sample(torch.zeros(200, 16, 16)), seed=0)
    assert run_result.failed_path == "GaussianBlur-1"
    assert "longer than the 1 s" in run_result.failure.reason
    assert run_result.run.output.size == (8, 8)


def test_many_draws_are_refused_unless_they_show_progress(slow_clock):
    workspace = Workspace()
    assert workspace.cached("draws", 1, lambda: add_up(2500)) == 2500
    with pytest.raises(InputError, match="longer than the 3 s"):
        workspace.cached("draws", 2, lambda: add_up(3500))
    assert workspace.cached(
        "draws", 3, lambda: [time_limits.reset_time_limit() or add_up(2000) for _ in "ab"]
    )
    assert add_up(3500) == 3500


def test_compiling_a_kernel_does_not_count(slow_clock):
    with time_limits.time_limit():
        with compiling.compile_lock():
            for _ in range(5000):
                time_limits.time.monotonic()
        assert add_up(800) == 800
        with pytest.raises(InputError, match="longer than the 1 s"):
            add_up(300)


def test_a_time_limit_binds_no_other_visitor(slow_clock):
    results = []
    other = threading.Thread(target=lambda: results.append(add_up(1500)))
    with time_limits.time_limit():
        other.start()
        other.join()
    assert results == [1500]


def test_huge_arrays_and_counts_are_refused_before_they_are_made(slow_clock, monkeypatch):
    monkeypatch.setenv("VIZAUG_MAX_ARRAY_GIB", "0.001")
    for make in (lambda: torch.rand(600, 600), lambda: torch.ones(1).double().new_zeros((400, 400))):
        with time_limits.time_limit(), pytest.raises(InputError, match="too large"):
            make()
    with time_limits.time_limit():
        assert torch.full((600, 600), 7, dtype=torch.uint8).shape == (600, 600)
    with pytest.raises(InputError, match="100,000 classes is too large"):
        va.OneHot(100_000)


def test_a_click_after_an_idle_spell_reaches_its_button_however_slow_the_view(monkeypatch):
    clicks = []

    def view(_):
        report_progress(0.5, "Working")
        return {"main": Button("press", "Press", lambda: clicks.append(1))}

    monkeypatch.setattr("vizaug.views.screen.page_view", lambda _: view)
    monkeypatch.setattr("vizaug.views.screen.PATIENCE_S", -1)
    screen = Screen(Workspace())
    screen.build()
    screen.trim(math.inf)
    screen.apply("press", None)
    assert clicks == [1]
