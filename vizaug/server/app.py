"""The routes and the lifespan that `app.py` gives to `st.App`."""

import asyncio
import contextlib
import functools
import logging
import time
import webbrowser
import zlib
from collections.abc import AsyncIterator
from pathlib import Path

import streamlit as st
from starlette.routing import BaseRoute, Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles

from vizaug.server import kernels, transfers
from vizaug.server.connection import serve_socket
from vizaug.server.process import MemoryReleaser, prepare_process
from vizaug.server.visitors import Visitors

STATIC_DIR = Path(__file__).parents[1] / "static"
_CLEAN_UP_INTERVAL_S = 2

_visitors = Visitors()


@functools.cache
def static_path() -> str:
    """It changes with the files, so that no browser runs cached modules of another version."""
    files = sorted(path for path in STATIC_DIR.rglob("*") if path.is_file())
    return f"static-{zlib.crc32(b''.join(map(Path.read_bytes, files))):08x}"


def routes() -> list[BaseRoute]:
    """They answer under any prefix, so they need no setting for a base path or a proxy."""
    transfer = functools.partial(transfers.serve_transfer, _visitors)
    own = [
        WebSocketRoute("/socket", functools.partial(serve_socket, _visitors)),
        Route("/upload", functools.partial(transfer, transfers.upload), methods=["POST"]),
        Route("/download", functools.partial(transfer, transfers.download), methods=["POST"]),
        Mount(f"/{static_path()}", StaticFiles(directory=STATIC_DIR)),
    ]
    return [Mount("/{prefix:path}_vizaug", routes=own)]


@contextlib.asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    prepare_process()
    kernels.warm_up_in_background()
    if not st.get_option("server.headless"):
        address = st.get_option("server.address")
        host = "localhost" if address in (None, "", "0.0.0.0") or ":" in address else address
        path = st.get_option("server.baseUrlPath").strip("/")
        webbrowser.open(f"http://{host}:{st.get_option('server.port')}/{path}")
    cleaning = asyncio.create_task(_clean_up())
    yield
    cleaning.cancel()


async def _clean_up() -> None:
    memory = MemoryReleaser()
    while True:
        await asyncio.sleep(_CLEAN_UP_INTERVAL_S)
        try:
            keep_s = st.get_option("server.disconnectedSessionTTL")
            await asyncio.to_thread(memory.release, _visitors.clean_up(time.monotonic(), keep_s))
        except Exception:
            logging.getLogger("vizaug").exception("Could not free memory")
