"""The app: `streamlit run app.py`."""

import streamlit as st

from vizaug.server.address_lookup import forbid_address_lookups
from vizaug.server.app import lifespan, routes
from vizaug.ui.shell import show_page


def main() -> None:
    """Streamlit looks for `pages/` beside this function's file."""
    show_page()


forbid_address_lookups()
app = st.App(main, routes=routes(), lifespan=lifespan)
