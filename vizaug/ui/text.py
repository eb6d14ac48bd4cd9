"""Words on the page: users' text stays text, and a failure is a sentence, never a traceback."""

import contextlib
import logging
import re
from collections.abc import Iterator

import streamlit as st

from vizaug.core.errors import InputError
from vizaug.ui import devices

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds addresses, :emoji: and arrows in text after it has read the escapes.
_STILL_ACTIVE = re.compile(r"(?<=[:@<])(?=\S)|(?<=-)(?=\\[->])|(?<=www)(?=\\\.)|(?<=>)(?=\\=)", re.IGNORECASE)
_WORD_JOINER = "\u2060"
_CODE = re.compile(r"`([^`\n]+)`")
_UP_TO_A_FILE_NAME = re.compile(r"(.*?\.\w{1,6}: )?")
_SPELT_OUT = {"p": "probability", "h": "horizontal", "v": "vertical"}


def humanise(name: str) -> str:
    """An argument's or a draw's name in words."""
    return _SPELT_OUT.get(name, name.replace("_", " "))


def escape_markdown(text: str) -> str:
    """`text` as Markdown that shows it letter for letter, on one line."""
    escaped = _PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split()))
    return _STILL_ACTIVE.sub(_WORD_JOINER, escaped)


def quote_backticks(message: str) -> str:
    """A message of the library's with quotes for its backticks. The file's name before it stays as it is."""
    _, name, rest = _UP_TO_A_FILE_NAME.split(message, maxsplit=1)
    return (name or "") + _CODE.sub(r"“\1”", rest)


def error_message(error: Exception, name: str = "") -> str:
    """What to tell the user. A fault of our own also goes to the server's log, with its traceback.

    `name` is the file that was being read, which only an InputError names by itself.
    """
    if isinstance(error, InputError):
        return quote_backticks(str(error))
    subject = f"{name}: " if name else ""
    if devices.is_out_of_memory(error):
        return f"{subject}The GPU's memory ran out. Ask for a smaller size, or keep to the CPU."
    logging.getLogger("vizaug").error("Unexpected failure", exc_info=error)
    return (
        f"{subject}vizaug could not do this ({type(error).__name__}). Your data and recipe are kept; "
        "the details are in the terminal that runs the app."
    )


@contextlib.contextmanager
def show_errors() -> Iterator[None]:
    """Shows an error in place of the rest of the block. Also works as a decorator.

    If a GPU's memory runs out, the page starts again on the CPU instead.
    """
    try:
        yield
    except Exception as error:
        if devices.is_out_of_memory(error):
            devices.fall_back_to_cpu()
        st.error(escape_markdown(error_message(error)), icon=":material/error:")
