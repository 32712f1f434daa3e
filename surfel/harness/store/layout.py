"""How a sweep asks to be reported. It is kept in the sweep's manifest."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Layout:
    title: str = ""
    metrics: list[str] = field(default_factory=list)  # the first gets the verdicts; none means the usual ones
    baseline: str | None = None  # the name of a row of the sweep's file; None is its first
    groups: dict[str, list[str]] = field(default_factory=dict)  # sets of scenes that get a mean of their own
    published: str | None = None  # the table of the paper whose data and protocol the runs have
    published_rows: dict[str, str] = field(default_factory=dict)  # our row, and the paper's
    release_row: str | None = None  # our row that the release's own figures belong with
    published_notes: dict[str, str] = field(default_factory=dict)  # by our row: how the paper's protocol differs
    unpublished_because: list[str] = field(default_factory=list)  # the overrides that left the paper's protocol
