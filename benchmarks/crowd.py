"""A class on one `--classroom` server, against an empty Streamlit page.

Thirty visitors upload a 12-megapixel photo and its mask at once. Then each changes a value of the Playground
every 5 s. One is Chromium, whose changes are timed up to the animation frame that paints the answer. The
others are socket clients, which act at random moments of each period and ask for the frame at rest as a
browser does. They are timed up to the frame's arrival. All share the server's machine.
"""

import contextlib
import random
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.latency import floor_ms
from benchmarks.timing import print_table
from benchmarks.visitors import (
    errors_on,
    finish_changes,
    named_files,
    photo_and_mask,
    start_changes,
    upload_photo,
)
from tests.helpers.browser import LOOPBACK, chromium, serve, server_process, visit, wait_until_drawn
from tests.helpers.socket_client import SocketClient

VISITORS = 30
PERIOD_S = 5
CHANGES = 20
REST_S = 0.22  # as in static/connection.js


def main(changes: int = CHANGES) -> None:
    files = photo_and_mask()
    with chromium() as browser, contextlib.ExitStack() as stack:
        floor = floor_ms(browser)
        address = stack.enter_context(serve(flags=["--classroom", "--host", LOOPBACK]))
        sizes = stack.enter_context(_watching_memory(address))
        page = stack.enter_context(visit(browser, address))
        wait_until_drawn(page)
        clients = [stack.enter_context(SocketClient(address)) for _ in range(VISITORS - 1)]
        threads = stack.enter_context(ThreadPoolExecutor(len(clients)))
        uploads = [
            threads.submit(client.upload, "upload-pictures", named_files(number, files))
            for number, client in enumerate(clients, 1)
        ]
        upload_photo(page, Path(stack.enter_context(tempfile.TemporaryDirectory())), 0, files)
        errors = sum(bool(upload.result()) for upload in uploads)

        start_at, spent_s = time.time() + 3, -sum(server_process(address).cpu_times()[:2])
        tuning = [
            threads.submit(_tune, client, seed, start_at, changes) for seed, client in enumerate(clients)
        ]
        start_changes(page, changes, PERIOD_S, start_at + PERIOD_S / 2)
        series = {"Chromium, to new pixels": finish_changes(page)}
        moves, rests = zip(*(times for each in tuning for times in each.result()), strict=True)
        series |= {"Socket clients, to the frame": moves, "Socket clients, the frame at rest": rests}
        spent_s += sum(server_process(address).cpu_times()[:2])
        errors += errors_on(page) + sum(
            it["kind"] == "error" for each in clients for it in each.widgets("Alert")
        )

    def cell(ms: float) -> str:
        return f"{ms:.0f} ({ms / floor:.1f} ×)"

    rows = [
        [
            name,
            cell(statistics.median(times)),
            cell(statistics.quantiles(times, n=10, method="inclusive")[-1]),
        ]
        for name, times in series.items()
    ]
    print_table([f"{VISITORS} visitors; the floor is {floor:.0f} ms", "Median ms", "90th percentile"], rows)
    cpu_ms = 1000 * spent_s / (VISITORS * changes)
    print(
        f"The server took {cpu_ms:.0f} ms a change and at most {max(sizes) / 2**30:.2f} GiB. {errors} errors."
    )


def _tune(client: SocketClient, seed: int, start_at: float, changes: int) -> list[tuple[float, float]]:
    """The milliseconds to each change's frame, and from asking for its frame at rest to that."""
    dice, times = random.Random(seed), []
    for turn in range(changes):
        time.sleep(max(start_at + PERIOD_S * (turn + dice.random()) - time.time(), 0))
        edit = {"op": "set", "key": "RandomRotation-1", "name": "degrees", "value": [-20, 21 + turn]}
        began = time.perf_counter()
        client.send("editor", edit, moving=True)
        move_s = time.perf_counter() - began
        time.sleep(max(REST_S - move_s, 0))
        began = time.perf_counter()
        client.rest()
        times.append((1000 * move_s, 1000 * (time.perf_counter() - began)))
    return times


@contextlib.contextmanager
def _watching_memory(address: str) -> Iterator[list[int]]:
    """The server's resident bytes, ten times a second."""
    server, sizes, is_done = server_process(address), [], threading.Event()

    def watch() -> None:
        while not is_done.wait(0.1):
            sizes.append(server.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield sizes
    finally:
        is_done.set()
        watcher.join()


if __name__ == "__main__":
    main()
