"""The addresses at which others reach this machine, read from its own interfaces. Nothing is sent."""

import errno
import ipaddress
import socket

import psutil

from vizaug.core.errors import InputError

_WILDCARDS = ("0.0.0.0", "::")
# Container bridges, virtual machines and tunnels, which are seldom the classroom's network.
_VIRTUAL_INTERFACES = ("docker", "br-", "veth", "virbr", "vmnet", "vbox", "tun", "utun", "tailscale", "wg")
_PORTS = range(8501, 8601)


def classroom_address_message(host: str, port: int, path: str = "") -> str:
    """Tells the teacher which address to hand out for a server that listens on `host`."""
    candidates = _local_addresses() if host in _WILDCARDS else [(host, "")]
    if not candidates:
        local_url = _url("localhost", port, path)
        return f"This machine is on no network. Join one and start again, or open {local_url}"
    lines = [f"Hand out this address: {_url(candidates[0][0], port, path)}"]
    for address, name in candidates[1:]:
        lines.append(f"  or, on the network of {name}: {_url(address, port, path)}")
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


def _local_addresses() -> list[tuple[str, str]]:
    """Each IPv4 address with its interface's name, the likeliest first."""
    states = psutil.net_if_stats()
    candidates = [
        (ipaddress.ip_address(entry.address), name)
        for name, addresses in psutil.net_if_addrs().items()
        for entry in addresses
        if entry.family == socket.AF_INET and name in states and states[name].isup
    ]
    candidates.sort(key=lambda pair: (pair[0].is_link_local, pair[1].lower().startswith(_VIRTUAL_INTERFACES)))
    return [(str(address), name) for address, name in candidates if not address.is_loopback]


def _url(host: str, port: int, path: str) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/{path.strip('/')}".rstrip("/")
