import threading
import time

import pytest
import uvicorn
from starlette.applications import Starlette

from vizaug.server import app
from vizaug.server.visitors import Visitors


@pytest.fixture
def visitors(monkeypatch):
    monkeypatch.setattr(app, "_visitors", Visitors())
    return app._visitors


@pytest.fixture
def address(visitors, caplog):
    """Of the app's own routes, without Streamlit, on loopback in this process."""
    config = uvicorn.Config(Starlette(routes=app.routes()), "127.0.0.1", 0, log_config=None)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    while not server.started:
        time.sleep(0.01)
    yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    server.should_exit = True
    thread.join(30)
    assert not [record for record in caplog.get_records("call") if record.exc_info]
