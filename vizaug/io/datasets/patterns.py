"""The `images` and `masks` patterns."""

import re
from collections.abc import Iterable

from vizaug.core.errors import InputError

_WILDCARDS = {"**/": "((?:[^/]*/)*)", "**": "(.*)", "*": "([^/]*)", "?": "([^/])"}
_TOKENS = re.compile(r"(\*\*/|\*+|\?|\[!?\w[\w-]*\])")
_MOST_STARS = 4  # each multiplies the time that a name which does not match can take

GlobMatches = dict[str, tuple[str, ...]]


def match_glob(pattern: str, names: Iterable[str], option: str) -> GlobMatches:
    """The names that fit, each with what the wildcards stood for.

    A pattern may start at any folder, and one that names a folder takes all that is in it.
    """
    if not isinstance(pattern, str):
        raise InputError(f"`{option}` must be a pattern such as '{option}/*.png', not {pattern!r}.")
    parts = _TOKENS.split(pattern.replace("\\", "/").removeprefix("./").rstrip("/"))
    if sum("*" in token for token in parts[1::2]) > _MOST_STARS:
        raise InputError(f"The {option} pattern {pattern!r} has over {_MOST_STARS} stars. Use fewer.")
    body = "".join(_translated(part) if at % 2 else re.escape(part) for at, part in enumerate(parts))
    try:
        expression = re.compile(rf"(?:^|(?<=/)){body}(?:/(.*))?\Z", re.DOTALL)
    except re.error as error:
        raise InputError(f"The {option} pattern {pattern!r} is not valid ({error.msg}). Mend it.") from None
    names = list(names)
    found = {name: match.groups("") for name in names if (match := expression.search(name))}
    if not found:
        example = f", such as {names[len(names) // 2]}" if names else ""
        raise InputError(
            f"The {option} pattern {pattern!r} matches no file. Use paths in the data set{example}."
        )
    return {name: tuple(filter(None, parts)) for name, parts in found.items()}


def _translated(token: str) -> str:
    if token.startswith("["):
        return f"({token.replace('[!', '[^/')})"
    return _WILDCARDS.get(token, "(.*)")
