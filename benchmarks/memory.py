"""The server's memory over 1,000 changes and 50 uploads in one tab, and after the tab is closed.

Each upload is a 12-megapixel photo with its mask. Memory is the process's resident set, read when the page
has rested. A closed tab is kept for half an hour in case it comes back; here that is cut to 8 s.
"""

import os
import tempfile
import time
from pathlib import Path
from unittest import mock

from benchmarks.timing import print_table
from benchmarks.visitors import (
    errors_on,
    finish_changes,
    photo_and_mask,
    resident_mib,
    start_changes,
    upload_photo,
)
from tests.helpers.browser import chromium, serve, visit, wait_until_drawn

UPLOADS = 50
CHANGES_AN_UPLOAD = 20
REST_S = 3  # the clean-up runs every 2 s
FREED_S = 14


def main(uploads: int = UPLOADS, port: int | None = None) -> None:
    files, sizes, errors = photo_and_mask(), {}, 0
    with (
        mock.patch.dict(os.environ, STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL="8"),
        tempfile.TemporaryDirectory() as folder,
        serve(port=port) as address,
        chromium() as browser,
        visit(browser, address) as bystander,
    ):
        wait_until_drawn(bystander)
        time.sleep(REST_S)
        before = resident_mib(address)
        with visit(browser, address) as page:
            wait_until_drawn(page)
            for number in range(1, uploads + 1):
                upload_photo(page, Path(folder), number, files)
                start_changes(page, CHANGES_AN_UPLOAD)
                finish_changes(page)
                wait_until_drawn(page)
                errors += errors_on(page)
                if number in (max(uploads // 10, 1), uploads):
                    time.sleep(REST_S)
                    sizes[number] = resident_mib(address)
        time.sleep(FREED_S)
        after = resident_mib(address)

    (first, tenth), (last, end) = sizes.items()
    growth = end / tenth - 1
    rows = [
        ["One idle tab", f"{before:.0f}", ""],
        [f"After {first * CHANGES_AN_UPLOAD:,} changes and {first} uploads", f"{tenth:.0f}", ""],
        [
            f"After {last * CHANGES_AN_UPLOAD:,} changes and {last} uploads",
            f"{end:.0f}",
            f"{growth:+.1%}",
        ],
        [
            "After that tab is closed",
            f"{after:.0f}",
            f"{after - before:+.0f} MiB on the idle tab",
        ],
    ]
    print_table(["The server", "MiB", "Change"], rows)
    print(f"{errors} errors.")


if __name__ == "__main__":
    main()
