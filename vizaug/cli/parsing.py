"""Helpers that the commands' argument parsers share."""

import argparse


def new_parser(name: str, description: str, epilog: str) -> argparse.ArgumentParser:
    # No abbreviations: a script that used one would break when a later release adds a similar flag.
    return argparse.ArgumentParser(name, description=description, epilog=epilog, allow_abbrev=False)


def non_negative_int(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a whole number, not {text!r}")
    return int(text)


def positive_int(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)
