"""Glob patterns for the `images` and `masks` arguments."""

import re
from collections.abc import Iterable

from vizaug.core.errors import InputError

_WILDCARDS = {"**/": "((?:[^/]*/)*)", "**": "(.*)", "*": "([^/]*)", "?": "([^/])"}
_TOKENS = re.compile(r"(\*\*/|\*+|\?|\[!?\w[\w-]*\])")
_MAX_STARS = 4  # each star multiplies the regex's backtracking on a name that does not match

GlobMatches = dict[str, tuple[str, ...]]


def match_glob(pattern: str, names: Iterable[str], option: str) -> GlobMatches:
    """Maps each matching name to the texts that the wildcards matched.

    A pattern may start at any folder, and one that names a folder matches everything in it.
    """
    if not isinstance(pattern, str):
        raise InputError(f"`{option}` must be a pattern such as '{option}/*.png', not {pattern!r}.")
    parts = _TOKENS.split(pattern.replace("\\", "/").removeprefix("./").rstrip("/"))
    if sum("*" in token for token in parts[1::2]) > _MAX_STARS:
        raise InputError(f"The {option} pattern {pattern!r} has over {_MAX_STARS} stars. Use fewer.")
    body = "".join(_to_regex(part) if index % 2 else re.escape(part) for index, part in enumerate(parts))
    try:
        expression = re.compile(rf"(?:^|(?<=/)){body}(?:/(.*))?\Z", re.DOTALL)
    except re.error as error:
        raise InputError(f"The {option} pattern {pattern!r} is not valid ({error.msg}). Mend it.") from None
    names = list(names)
    matches = {name: match.groups("") for name in names if (match := expression.search(name))}
    if not matches:
        example = f", such as {names[len(names) // 2]}" if names else ""
        raise InputError(
            f"The {option} pattern {pattern!r} matches no file. Use paths in the data set{example}."
        )
    return {name: tuple(filter(None, parts)) for name, parts in matches.items()}


def _to_regex(token: str) -> str:
    if token.startswith("["):
        return f"({token.replace('[!', '[^/')})"
    return _WILDCARDS.get(token, "(.*)")
