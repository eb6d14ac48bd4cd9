"""Words for the page: labels for names, and messages for exceptions."""

import logging
import re

from vizaug.core.errors import InputError
from vizaug.core.memory import out_of_memory_message

_CODE = re.compile(r"`([^`\n]+)`")
_UP_TO_A_FILE_NAME = re.compile(r"(.*?\.\w{1,6}: )?")
_ABBREVIATIONS = {"p": "probability", "h": "horizontal", "v": "vertical"}


def humanise(name: str) -> str:
    """The name of an argument or of a sampled parameter, as a label."""
    return _ABBREVIATIONS.get(name, name.replace("_", " "))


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
