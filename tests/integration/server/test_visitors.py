"""What a workspace outlasts, and when it is freed."""

import gc
import time
import weakref

import pytest
from socket_client import SocketClient
from upload_files import mask, photo
from websockets.exceptions import ConnectionClosed

from vizaug.server import visitors as visitors_module

FILES = {
    file.name: file.data for name in "ab" for file in (photo(f"{name}.png"), mask(f"{name}_mask.png", 1))
}
OTHER_RECIPE = {"op": "remove", "key": "RandomFlip-1"}


def shown(client):
    return client["panels"]["panels"][0]["name"]


def steps(client):
    return [step["title"] for step in client["editor"]["data"]["steps"]]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def client(address):
    """It is on the second of two uploaded pictures, and has removed a step."""
    with SocketClient(address) as client:
        client.upload("upload-pictures", FILES)
        client.send("data-next")
        client.send("editor", OTHER_RECIPE)
        yield client


def test_a_reload_takes_the_workspace_over_even_from_a_socket_that_seems_alive(address, client):
    with SocketClient(address, token=client.token, resumes=True, query="seed=1", is_own_query=True) as again:
        assert (again.token, shown(again), again.frame["query"]) == (
            client.token,
            "b.png",
            client.frame["query"],
        )
        with pytest.raises(ConnectionClosed, match="taken over"):
            client.receive()


def test_a_message_that_is_sent_again_is_applied_once(address, client):
    client.send("data-next")
    with SocketClient(address, None, token=client.token, resumes=True) as again:
        assert again.serial == client.serial
        again.serial -= 1
        again.send("data-next")
        assert shown(again) == "a.png"


def test_a_copied_tab_starts_alike_and_then_goes_its_own_way(address, client):
    hello = {
        "token": client.token,
        "query": client.frame["query"],
        "is_own_query": True,
        "had_own_data": True,
    }
    with SocketClient(address, **hello) as copy:
        assert copy.token != client.token
        assert (shown(copy), steps(copy), copy.alerts()) == ("b.png", steps(client), [])
        copy.send("data-next")
        copy.send("editor", {"op": "remove", "key": "ColorJitter-1"})
        client.rest()
        assert (shown(copy), shown(client), steps(client)[-1]) == ("a.png", "b.png", "ColorJitter")


def test_a_link_carries_the_recipe_but_neither_the_token_nor_the_uploads(address, client):
    assert client.token not in client.frame["query"]
    with SocketClient(address, query=client.frame["query"]) as stranger:
        assert steps(stranger) == steps(client)
        assert "png" not in str(stranger["data"]["options"])


def test_a_links_recipe_outranks_the_workspaces_and_undo_brings_that_back(address, client):
    with SocketClient(address) as stranger:
        link = stranger.frame["query"]
    with SocketClient(address, token=client.token, resumes=True, query=link) as again:
        assert (shown(again), steps(again)) == ("b.png", steps(stranger))
        again.send("editor", {"op": "undo"})
        assert steps(again) == steps(client)


@pytest.mark.parametrize("had_own_data", [True, False])
def test_after_a_restart_the_tab_is_told_if_its_uploads_are_gone(address, client, had_own_data):
    assert client.frame["has_own_data"]
    hello = {"token": "of an earlier server", "resumes": True, "is_own_query": True}
    with SocketClient(address, **hello, query=client.frame["query"], had_own_data=had_own_data) as again:
        assert steps(again) == steps(client)
        assert ["uploads and corrected labels are gone" in line for line in again.alerts()] == [True][
            :had_own_data
        ]


def test_a_closed_tab_loses_its_images_soon_and_its_uploads_after_the_stated_time(address, client, visitors):
    client.upload("upload-pictures", {"large.png": photo("large.png", size=(400, 400)).data})
    visitor = visitors.get(client.token)
    store = weakref.ref(visitor.screen.workspace.store)
    image = weakref.ref(store().sample().image)
    client.socket.close()
    wait_until(lambda: not visitors.get(client.token).socket_lock.locked())
    closed_at = visitor.closed_at

    def alive(seconds_later):
        visitors.clean_up(closed_at + seconds_later, keep_s=100)
        if (kept := visitors.get(client.token)) is not None:
            kept.submit(gc.collect).result()
        del kept
        gc.collect()
        return image() is not None, store() is not None

    assert [alive(5), alive(99)] == [(True, True), (False, True)]
    del visitor
    assert alive(101) == (False, False)


def test_of_too_many_closed_tabs_those_with_uploads_are_kept(address, client, visitors, monkeypatch):
    monkeypatch.setattr(visitors_module, "_MAX_CLOSED", 1)
    client.socket.close()
    with SocketClient(address) as later:
        pass
    wait_until(lambda: not any(visitors.get(each.token).socket_lock.locked() for each in (client, later)))
    visitors.clean_up(time.monotonic(), keep_s=100)
    assert [visitors.get(each.token) is not None for each in (client, later)] == [True, False]


def test_a_full_server_refuses_a_new_tab_but_not_a_reload(address, client, monkeypatch):
    monkeypatch.setattr(visitors_module, "_MAX_OPEN", 1)
    with pytest.raises(ConnectionClosed, match="full"):
        SocketClient(address)
    with SocketClient(address, token=client.token, resumes=True) as again:
        assert shown(again) == "b.png"
