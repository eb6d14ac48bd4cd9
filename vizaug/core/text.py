"""Formats counts, percentages, lists and suggestions for messages."""

import difflib
from collections.abc import Iterable


def pluralise(count: int, thing: str) -> str:
    """Such as "1 class" and "1,200 patches"."""
    return f"{count:,} {thing}{'' if count == 1 else 'es' if thing.endswith(('s', 'x', 'ch')) else 's'}"


def percent(share: float) -> str:
    """Formats a fraction, so that a little never reads as 0%, nor nearly all as 100%."""
    value = 100 * share
    if 0 < value < 0.001:
        return "under 0.001%"
    if 99.9 < value < 99.9999:  # anything closer to 100 is rounding error
        return "over 99.9%"
    return f"{value:.2g}%" if value < 10 else f"{value:.1f}%".replace(".0%", "%")


def format_list(items: Iterable[object], most: int = 8) -> str:
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def closest_match(name: str, known: Iterable[str]) -> str | None:
    """The known name that was probably meant, whatever the case."""
    by_lower = {option.lower(): option for option in known}
    return next((by_lower[close] for close in difflib.get_close_matches(name.lower(), by_lower, 1)), None)
