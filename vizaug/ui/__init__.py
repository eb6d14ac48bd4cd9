"""The Streamlit app."""


def main() -> None:
    """Shows the page that the URL names."""
    # Deferred, so that one module of this package can be used without loading every page.
    from vizaug.ui.shell import show_page

    show_page()
