"""The addresses at which others reach this machine, read from its own interfaces. Nothing is sent."""

import errno
import ipaddress
import socket

import psutil

from vizaug.core.errors import InputError

_WILDCARDS = ("0.0.0.0", "::")
# Bridges to containers and virtual machines, and tunnels: seldom the room's network.
_VIRTUAL = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "tun", "utun", "tailscale", "wg")
_PORTS = range(8501, 8601)


def classroom_address_message(host: str, port: int, path: str = "") -> str:
    """What to tell the teacher of a server that listens on `host`."""
    found = _own_addresses() if host in _WILDCARDS else [(host, "")]
    if not found:
        here = _url("localhost", port, path)
        return f"This machine is on no network. Join one and start again, or open {here}"
    lines = [f"Hand out this address: {_url(found[0][0], port, path)}"]
    lines += [f"  or, on the network of {name}: {_url(address, port, path)}" for address, name in found[1:]]
    if host == "localhost" or host == "::1" or host.startswith("127."):
        return "\n".join([*lines, "It works on this machine only, or through a reverse proxy."])
    return "\n".join([*lines, "There is no login: anyone who reaches it can use the app and see DATA."])


def find_free_port(host: str) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in _PORTS:
        try:
            socket.create_server((host, port), family=family).close()
            return port
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(f"Cannot listen on {host} ({error.strerror}). Check --host.") from None
    raise InputError(f"Ports {_PORTS[0]} to {_PORTS[-1]} are all in use. Choose another with --port.")


def _own_addresses() -> list[tuple[str, str]]:
    """Each IPv4 address with its interface's name, the likeliest first."""
    states = psutil.net_if_stats()
    found = [
        (ipaddress.ip_address(each.address), name)
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if each.family == socket.AF_INET and name in states and states[name].isup
    ]
    found.sort(key=lambda pair: (pair[0].is_link_local, pair[1].lower().startswith(_VIRTUAL)))
    return [(str(address), name) for address, name in found if not address.is_loopback]


def _url(host: str, port: int, path: str) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/{path.strip('/')}".rstrip("/")
