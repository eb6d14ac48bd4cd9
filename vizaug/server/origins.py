"""Refuses requests that the page of another site makes from a visitor's browser."""

from fnmatch import fnmatch
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers


def is_same_origin(headers: Headers) -> bool:
    """Follows Streamlit's settings `server.allowedHosts` and `server.corsAllowedOrigins`."""
    origin, host = headers.get("origin"), headers.get("host", "")
    try:
        origin_host, host_name = urlsplit(origin or "").netloc, urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return False
    allowed_hosts = st.get_option("server.allowedHosts")
    if allowed_hosts and not any(fnmatch(host_name, pattern.lower()) for pattern in allowed_hosts):
        return False
    # A page cannot add a header to a socket, or to a request for another site, so a proxy has set this one.
    own_hosts = filter(None, (host, headers.get("x-forwarded-host")))
    return origin_host in own_hosts or origin in st.get_option("server.corsAllowedOrigins")
