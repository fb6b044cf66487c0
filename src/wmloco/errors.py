"""The error that users are meant to read."""

import difflib
from collections.abc import Collection


class WmlocoError(Exception):
    """Bad input or a failure outside the program. The command line prints the message alone."""


def unknown(what: str, name: object, choices: Collection[str]) -> WmlocoError:
    """An error for a name that is not among `choices`, with the closest one and the whole list."""
    close = difflib.get_close_matches(str(name), list(choices), n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return WmlocoError(f"unknown {what} {name!r}{hint}; choose from {', '.join(choices)}")
