"""`--classroom`. Streamlit is not started here, so nothing listens."""

import os
import socket
import sys
from types import SimpleNamespace

import pytest
import streamlit
from streamlit import net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins

from vizaug.cli import main, network
from vizaug.core import limits
from vizaug.server.address_lookup import forbid_address_lookups


def interfaces(monkeypatch, down=(), **addresses):
    listed = {name: [SimpleNamespace(family=socket.AF_INET, address=ip)] for name, ip in addresses.items()}
    states = {name: SimpleNamespace(isup=name not in down) for name in addresses}
    monkeypatch.setattr(network.psutil, "net_if_addrs", lambda: listed)
    monkeypatch.setattr(network.psutil, "net_if_stats", lambda: states)
    monkeypatch.setattr(network.socket, "socket", None)  # nothing may be contacted


def test_it_asks_for_every_interface_and_names_the_rooms_first(launched, monkeypatch, capsys):
    known = {"lo": "127.0.0.1", "docker0": "198.51.100.1", "eth0": "203.0.113.9", "wlan0": "192.0.2.7"}
    interfaces(monkeypatch, down=["eth0"], **known)
    main(["--classroom", "--port", "8700"])
    first, second, warning = capsys.readouterr().out.splitlines()
    assert first == "Hand out this address: http://192.0.2.7:8700"
    assert second.endswith("docker0: http://198.51.100.1:8700")
    assert "no login" in warning
    assert (launched["server.address"], launched["server.port"]) == ("0.0.0.0", 8700)


def test_a_machine_on_no_network_says_so(launched, monkeypatch, capsys):
    interfaces(monkeypatch, lo="127.0.0.1")
    main(["--classroom", "--port", "8700"])
    assert "on no network" in capsys.readouterr().out


def test_the_address_has_the_given_host_a_free_port_and_the_sub_path(launched, monkeypatch, capsys):
    monkeypatch.setenv("STREAMLIT_SERVER_BASE_URL_PATH", "/lab/")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        taken = busy.getsockname()[1]
        monkeypatch.setattr(network, "_PORTS", range(taken, taken + 20))
        main(["--classroom", "--host", "127.0.0.1"])
    port = launched["server.port"]
    assert port > taken
    assert f"http://127.0.0.1:{port}/lab\n" in capsys.readouterr().out


def test_the_environment_outranks_the_small_limits_and_a_bad_one_stops_the_start(launched, capsys):
    os.environ["VIZAUG_SHRINK_TO_MEGAPIXELS"] = "4"
    main(["--classroom", "--host", "127.0.0.1", "--port", "8700"])
    assert (limits.DOWNSCALE_PIXELS.value, limits.RUN_MILLISECONDS.value) == (4_000_000, 2000)
    os.environ["VIZAUG_CACHE_MB"] = "plenty"
    with pytest.raises(SystemExit):
        main([])
    assert "VIZAUG_CACHE_MB must be a positive number" in capsys.readouterr().err


def test_streamlit_looks_up_no_address_to_judge_an_origin(monkeypatch):
    asked = []
    for name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, name, lambda: asked.append(1))
    is_url_from_allowed_origins("http://other.example")
    assert len(asked) == 2
    forbid_address_lookups()
    assert not is_url_from_allowed_origins("http://other.example")
    assert len(asked) == 2


def test_a_streamlit_without_that_module_does_not_stop_the_start(monkeypatch):
    before = net_util.get_external_ip
    monkeypatch.delattr(streamlit, "net_util")
    monkeypatch.setitem(sys.modules, "streamlit.net_util", None)
    forbid_address_lookups()
    assert net_util.get_external_ip is before
