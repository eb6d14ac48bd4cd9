"""Stops Streamlit from asking a public service for this machine's address.

Streamlit does that to print the address or to judge an origin, and has no setting against it. This is the
only use of its internals, and the app works without it.
"""

import contextlib


def forbid_address_lookups() -> None:
    with contextlib.suppress(ImportError):
        from streamlit import net_util

        for name in ("get_external_ip", "get_internal_ip"):
            setattr(net_util, name, lambda: None)
