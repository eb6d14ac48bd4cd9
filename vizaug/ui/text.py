"""Text for the page: escapes what users supply, and turns exceptions into messages."""

import contextlib
import logging
import re
from collections.abc import Iterator

import streamlit as st

from vizaug.core.errors import InputError
from vizaug.core.memory import exhausted_memory, out_of_memory_message
from vizaug.ui import devices

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit converts URLs, :emoji: and arrows even when they are escaped. An invisible character stops that.
_AUTO_CONVERTED = re.compile(
    r"(?<=[:@<])(?=\S)|(?<=-)(?=\\[->])|(?<=www)(?=\\\.)|(?<=>)(?=\\=)", re.IGNORECASE
)
_WORD_JOINER = "\u2060"
_CODE = re.compile(r"`([^`\n]+)`")
_UP_TO_A_FILE_NAME = re.compile(r"(.*?\.\w{1,6}: )?")
_ABBREVIATIONS = {"p": "probability", "h": "horizontal", "v": "vertical"}


def humanise(name: str) -> str:
    """The name of an argument or of a sampled parameter, as a label."""
    return _ABBREVIATIONS.get(name, name.replace("_", " "))


def escape_markdown(text: str) -> str:
    """Escapes `text` so that Markdown shows it literally, on one line."""
    escaped = _PUNCTUATION.sub(r"\\\g<0>", " ".join(text.split()))
    return _AUTO_CONVERTED.sub(_WORD_JOINER, escaped)


def quote_backticks(message: str) -> str:
    """Replaces the backticks of a library message with quotes, except in a leading file name."""
    _, name, rest = _UP_TO_A_FILE_NAME.split(message, maxsplit=1)
    return (name or "") + _CODE.sub(r"“\1”", rest)


def error_message(error: Exception, name: str = "") -> str:
    """The message for the user. An unexpected error is also logged, with its traceback.

    `name` is the file that was being read. An InputError names its file already.
    """
    if isinstance(error, InputError):
        return quote_backticks(str(error))
    subject = f"{name}: " if name else ""
    if message := out_of_memory_message(error):
        return f"{subject}{message}"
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
        if exhausted_memory(error) == "GPU":
            devices.fall_back_to_cpu()
        st.error(escape_markdown(error_message(error)), icon=":material/error:")
