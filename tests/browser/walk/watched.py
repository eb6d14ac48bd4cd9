"""The `vizaug` command, which may look up no name and begin no connection. Each try is printed."""

import sys

OUTWARD = "Outward:"
_REACHING = {"socket.connect", "socket.sendto", "socket.sendmsg", "urllib.Request"}
_LOOKING_UP = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}


def refuse_outward(event: str, arguments: tuple) -> None:
    # Binding to an address looks it up as well.
    if event in _REACHING or (event in _LOOKING_UP and arguments[0] != "127.0.0.1"):
        print(OUTWARD, event, arguments, file=sys.stderr, flush=True)
        raise ConnectionRefusedError(f"{event} is refused")


if __name__ == "__main__":
    sys.addaudithook(refuse_outward)
    from vizaug.cli import main

    main()
