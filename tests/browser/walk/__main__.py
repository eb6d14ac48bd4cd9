"""Walks the app, and prints each fault with the moves that led to it."""

import argparse
import contextlib
import sys
import traceback

from playwright.sync_api import Browser

from tests.browser.walk import in_chromium, sweep, walker
from tests.browser.walk.server import Hang, Server, watched_server
from tests.browser.walk.tab import PAGES
from tests.helpers.browser import chromium


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tests.browser.walk", description=__doc__)
    parser.add_argument(
        "--seed", type=int, default=0, help="of the first visitor; each later one takes the next"
    )
    parser.add_argument("--visitors", type=int, default=50, help="how many, each with a page and odd data")
    parser.add_argument("--moves", type=int, default=60, help="of each visitor")
    parser.add_argument("--pages", nargs="+", choices=PAGES, metavar="PAGE", help="to start on, in turn")
    parser.add_argument("--port", type=int)
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--chromium", action="store_true", help="slower, but it runs the JavaScript")
    way.add_argument(
        "--sweep", action="store_true", help="every view, slider end and download, not at random"
    )
    return parser


def run_visitor(server: Server, browser: Browser | None, seed: int, options: argparse.Namespace) -> list[str]:
    page = options.pages and options.pages[seed % len(options.pages)]
    if browser is not None:
        return in_chromium.run_visitor(browser, server, seed, options.moves, page)
    if options.sweep:
        return sweep.run_visitor(server, seed, page)
    return walker.run_visitor(server, seed, options.moves, page)


def main() -> int:
    options = parser().parse_args()
    seeds, faults = list(range(options.seed, options.seed + options.visitors)), 0
    with chromium() if options.chromium else contextlib.nullcontext() as browser:
        while seeds:
            with watched_server(options.port) as server, contextlib.suppress(Hang):  # a new one takes over
                while seeds:
                    seed = seeds.pop(0)
                    try:
                        trail = run_visitor(server, browser, seed, options)
                        print(f"Seed {seed}: {len(trail)} moves", flush=True)
                    except Exception as error:
                        faults += 1
                        print(f"Seed {seed}:", *traceback.format_exception(error, limit=-1), flush=True)
                        if isinstance(error, Hang):
                            raise
    print(f"{faults} of {options.visitors} visitors failed.")
    return min(faults, 1)


sys.exit(main())
