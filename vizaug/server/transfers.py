"""Uploads and downloads: HTTP routes that act on the workspace of the token in the request's header."""

from collections.abc import Awaitable, Callable
from typing import TypeVar
from urllib.parse import quote

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from vizaug.core.errors import InputError
from vizaug.core.limits import KEPT_UPLOAD_BYTES, UPLOAD_BYTES
from vizaug.io.source import MemoryFile
from vizaug.server.origins import is_same_origin
from vizaug.server.visitors import Visitor, Visitors
from vizaug.views.text import error_message
from vizaug.views.widgets import Uploader

T = TypeVar("T")

TOKEN_HEADER = "x-vizaug-token"
_MAX_FILES = 5000  # each large one is an open file while it arrives


async def serve_transfer(
    visitors: Visitors, handle: Callable[[Visitor, str, Request], Awaitable[Response]], request: Request
) -> Response:
    """Checks who asks before any of the body is read. A failure is answered with its message, as JSON."""
    visitor = visitors.get(request.headers.get(TOKEN_HEADER))
    if visitor is None or not is_same_origin(request.headers):
        return JSONResponse({"error": "The server does not know this tab. Reload the page."}, 403)
    try:
        return await handle(visitor, request.query_params.get("key", ""), request)
    except ClientDisconnect:
        return Response(status_code=400)
    except HTTPException as error:  # from parsing the form
        return JSONResponse({"error": f"The upload was refused. {error.detail} Send a zip instead."}, 400)
    except Exception as error:
        return JSONResponse({"error": error_message(error).encode(errors="replace").decode()}, 400)


async def download(visitor: Visitor, key: str, request: Request) -> Response:
    name, content = await _run_next(visitor, lambda: visitor.screen.download(key))
    headers = {
        "content-disposition": f"attachment; filename*=UTF-8''{quote(name)}",
        "content-encoding": "identity",  # compressing a large file would stall every visitor's socket
    }
    return Response(content, headers=headers, media_type="application/octet-stream")


async def upload(visitor: Visitor, key: str, request: Request) -> Response:
    size = request.headers.get("content-length", "")
    if not size.isdecimal() or "transfer-encoding" in request.headers:
        raise InputError("An upload must state its size.")
    KEPT_UPLOAD_BYTES.check(int(size), "The upload")
    # Found first, since the visitor may turn to another page while the files travel.
    on_files = await _run_next(visitor, lambda: visitor.screen.find(key, Uploader).on_files)
    async with request.form(max_files=_MAX_FILES, max_fields=0) as form:
        parts = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
        for part in parts:
            UPLOAD_BYTES.check(part.size or 0, f"{part.filename}: The upload")

        def open_files() -> None:
            visitor.screen.workspace.notices.clear()  # such as that earlier uploads are gone
            with visitor.screen.showing_errors():
                on_files([MemoryFile(part.filename or "", part.file.read()) for part in parts])

        if parts:
            await _run_next(visitor, open_files)
    return Response(status_code=204)


async def _run_next(visitor: Visitor, work: Callable[[], T]) -> T:
    """Runs `work` in the visitor's thread, ahead of any long task, which goes on afterwards."""
    visitor.transfers += 1
    try:
        return await visitor.run(work)
    finally:
        visitor.transfers -= 1
