"""Who may use the socket and the routes, what they refuse, and that one client holds up no other."""

import contextlib
import json
import threading

import pytest
import requests
from socket_client import SocketClient
from starlette.datastructures import Headers
from upload_files import photo
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from vizaug.server import connection, origins
from vizaug.server.app import static_path
from vizaug.server.messages import MAX_MESSAGE_LENGTH
from vizaug.views import screen
from vizaug.views.progress import report_progress
from vizaug.views.widgets import Button, Download, Task, Text, TextInput


def seed(value):
    return "editor", {"op": "set", "key": None, "name": "seed", "value": value}, True


def closing_reason(client):
    with pytest.raises(ConnectionClosed) as closed:  # noqa: PT012
        while True:
            client.receive()
    return closed.value.rcvd.reason


@pytest.fixture
def use_view(monkeypatch):
    return lambda view: monkeypatch.setattr(screen, "page_view", lambda _: view)


@pytest.mark.parametrize("origin", [None, "null", "http://other.example", "http://127.0.0.1:1", "http://["])
def test_another_origin_gets_no_socket_and_no_route(address, origin):
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws{address[4:]}/_vizaug/socket", origin=origin, proxy=None)
    with SocketClient(address) as client:
        client.http.headers["origin"] = origin
        assert "does not know this tab" in client.upload("upload-pictures", {"a.png": photo("a.png").data})
        assert client["data"]["value"] == "astronaut"


@pytest.mark.parametrize(
    ("headers", "options", "is_allowed"),
    [
        ({"host": "lab.example"}, {}, True),
        ({"host": "127.0.0.1:8501"}, {}, False),
        ({"host": "127.0.0.1:8501", "x-forwarded-host": "lab.example"}, {}, True),
        ({"host": "127.0.0.1:8501"}, {"server.corsAllowedOrigins": ["https://lab.example"]}, True),
        ({"host": "lab.example"}, {"server.allowedHosts": ["*.example"]}, True),
        ({"host": "lab.example"}, {"server.allowedHosts": ["localhost"]}, False),
    ],
)
def test_origins_follow_proxies_and_streamlits_settings(monkeypatch, headers, options, is_allowed):
    monkeypatch.setattr(origins.st, "get_option", lambda name: options.get(name, []))
    assert origins.is_same_origin(Headers({"origin": "https://lab.example", **headers})) is is_allowed


def test_a_token_cannot_be_chosen_and_a_wrong_one_reaches_nothing(address):
    with SocketClient(address, token="mine") as client:
        assert len(client.token) >= 43
        assert client.token not in json.dumps(client.frame)
        for token in ("mine", "", None):
            client.http.headers["x-vizaug-token"] = token
            with pytest.raises(requests.HTTPError, match="does not know this tab"):
                client.download("labels-download")


@pytest.mark.parametrize(
    "text",
    [
        "not JSON",
        b"bytes",
        "[]",
        '{"id": "2"}',
        '{"id": 2, "more": 1}',
        '{"id": 2, "events": [{"key": 5}]}',
        '{"id": 2, "probes": {"panels": [[0, -1, 0]]}}',
        '{"id": 2, "events": [{"key": "editor", "value": ' + "[" * 5000 + "]" * 5000 + "}]}",
        json.dumps({"id": 2, "events": [{"key": ""}] * 65}),
    ],
    ids=lambda text: str(text[:40]),
)
def test_an_invalid_message_closes_the_socket_and_keeps_the_workspace(address, text):
    with SocketClient(address) as client:
        client.send(*seed(5))
        client.socket.send(text)
        assert closing_reason(client) == "The message is not valid."
    with SocketClient(address, token=client.token, resumes=True) as again:
        assert again["editor"]["data"]["seed"] == 5


def test_odd_values_for_any_widget_change_nothing(address):
    odd = [None, -1, 1e300, "<b>", [], [[]], {}, {"op": []}, {"op": "set", "key": [], "name": {}, "value": 0}]
    odd += [
        {"click": [99, 0, 0, None]},
        {"step": [0, 1]},
        {"op": "add", "name": []},
        {"op": "move", "key": 3},
    ]
    with SocketClient(address) as client:
        query = client.frame["query"]
        for key in ("editor", "panels", "data", "device", "page", "upload-pictures", "no such key"):
            client.post(*((key, value) for value in odd))
            client.wait()
        client.post(probes={"panels": [[1, 2**31 - 1, 2**31 - 1], [99, 0, 0]], "none": []})
        assert (client.wait()["query"], client.frame["page"]) == (query, "playground")


def test_size_and_rate_are_limited(address, monkeypatch):
    with SocketClient(address) as client:
        client.post(("editor", "x" * MAX_MESSAGE_LENGTH))
        assert closing_reason(client) == "The message is too large."
    monkeypatch.setattr(connection, "MAX_MESSAGES_A_SECOND", 5)
    with SocketClient(address, page=None) as client:
        with contextlib.suppress(ConnectionClosed):
            for _ in range(50):
                client.post()
        assert closing_reason(client) == "Too many messages."


def test_a_blocked_visitor_holds_up_nobody_and_gets_one_frame_for_all_its_messages(address, use_view):
    is_blocked, go_on, typed = threading.Event(), threading.Event(), []
    block = Button("block", "Block", lambda: is_blocked.set() or go_on.wait(60))
    use_view(lambda _: {"main": [block, TextInput("box", "Box", "", typed.append)]})
    with SocketClient(address) as slow, SocketClient(address) as other:
        slow.post(("block",))
        assert is_blocked.wait(60)
        for number in range(20):
            slow.post(("box", number, True))
        slow.socket.ping().wait(60)
        other.send("box", "other")
        assert typed == ["other"]
        go_on.set()
        answered = [slow.receive()["id"], slow.wait()["id"]]
    assert answered == [2, 22]
    assert typed[1:] == [str(number) for number in range(20)]


def test_a_client_that_reads_nothing_is_sent_no_more(address, use_view):
    views = []
    use_view(lambda workspace: views.append(workspace) or {"main": Text("x" * 30_000_000)})
    with SocketClient(address, page=None, max_queue=1) as deaf, SocketClient(address, page=None) as other:
        for _ in range(10):
            deaf.post()
            other.rest()
        counts = sorted(sum(view is each for view in views) for each in {id(it): it for it in views}.values())
        assert counts[0] <= 5
        assert counts[1] == 10
        deaf.wait()


def test_a_task_gives_way_to_events_and_downloads_and_stops_when_told(address, use_view):
    state = {"is_running": True, "text": ""}
    has_started = threading.Semaphore(0)

    def work():
        has_started.release()
        while True:
            report_progress(0.5, "Working")

    def view(_):
        box = TextInput("box", "Box", "", lambda text: state.update(text=text))
        task = Task("task", work, lambda: state.update(is_running=False)) if state["is_running"] else None
        return {"main": [box, Download("file", "File", "a é.txt", lambda: state["text"]), task]}

    use_view(view)
    with SocketClient(address, page=None) as client:
        client.post()
        assert has_started.acquire(timeout=60)
        client.post(("box", "typed"))
        client.wait(for_tasks=False)
        assert has_started.acquire(timeout=60)
        assert client.download("file") == ("a é.txt", b"typed")
        assert has_started.acquire(timeout=60)
        client.send("task")
        assert client.widgets("Task") == []


def test_uploads_past_the_limits_are_refused_and_lose_nothing(address, monkeypatch):
    monkeypatch.setenv("VIZAUG_MAX_UPLOAD_MB", "0.01")
    monkeypatch.setenv("VIZAUG_MAX_KEPT_UPLOADS_MB", "0.03")
    with SocketClient(address) as client:
        assert client.upload("upload-pictures", {"a.png": photo("a.png").data}) == ""
        assert "VIZAUG_MAX_UPLOAD_MB" in client.upload("upload-pictures", {"b.png": bytes(11_000)})
        many = {f"{number}.png": bytes(9000) for number in range(4)}
        assert "VIZAUG_MAX_KEPT_UPLOADS_MB" in client.upload("upload-pictures", many)
        assert "no longer offers" in client.upload("editor", {"c.png": photo("c.png").data})
        assert client["panels"]["panels"][0]["name"] == "a.png"


def test_only_the_static_folder_is_served_and_under_any_prefix(address):
    with requests.Session() as http:
        http.trust_env = False
        for prefix in ("", "/lab/masks"):
            assert http.get(f"{address}{prefix}/_vizaug/{static_path()}/app.js").ok
        assert http.get(f"{address}/_vizaug/{static_path()}/%2e%2e/__init__.py").status_code == 404
