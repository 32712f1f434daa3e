import difflib
from collections.abc import Iterable


class SurfelError(Exception):
    """A fault that the user can fix. The command line shows its message and no traceback."""


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, if one of `known` is close to what was typed."""
    known = list(known)
    nearest = [key for key in known if key.endswith(f".{typed}")] or difflib.get_close_matches(typed, known, 1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
