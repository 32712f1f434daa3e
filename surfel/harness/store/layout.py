"""How a sweep asks to be reported. It is kept in the sweep's manifest."""

import re
from dataclasses import dataclass, field
from itertools import accumulate

from surfel.errors import SurfelError


@dataclass(frozen=True)
class Layout:
    title: str = ""
    metrics: list[str] = field(default_factory=list)  # the first gets the verdicts; none means the usual ones
    baseline: str | None = None  # the name of a row of the sweep's file; None is its first
    views: list[str] = field(default_factory=list)  # the photos whose cameras take the pictures; none means the usual
    tex_names: dict[str, str] = field(default_factory=dict)  # by row: the user's own TeX, which is not escaped
    only_listed: bool = False  # whether the users' own metrics are left out too, unless `metrics` lists them
    left_out: int = 0  # the comparisons of rows that are not shown, for which the verdicts are still corrected
    groups: dict[str, list[str]] = field(default_factory=dict)  # sets of scenes that get a mean of their own
    published: str | None = None  # the table of the paper whose data and protocol the runs have
    published_rows: dict[str, str] = field(default_factory=dict)  # our row, and the paper's
    release_row: str | None = None  # our row that the release's own figures belong with
    published_notes: dict[str, str] = field(default_factory=dict)  # by our row: how the paper's protocol differs
    unpublished_because: list[str] = field(default_factory=list)  # the overrides that left the paper's protocol


def check_tex(name: str) -> None:
    """Refuses a TeX name that would break its table."""
    if not name.isprintable():
        raise SurfelError(f"the TeX name {name!r} needs single quotes, since YAML reads a backslash in double ones.")
    bare = re.sub(r"\\.", "", name)
    depths = [0, *accumulate((character == "{") - (character == "}") for character in bare)]
    if min(depths) or depths[-1] or bare.count("$") % 2 or re.search(r"[&%#\\]", bare):
        raise SurfelError(f"the TeX name {name} has an unmatched brace or $, or an unescaped &, % or #.")
