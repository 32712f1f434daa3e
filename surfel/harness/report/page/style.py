"""What all the figures share."""

import textwrap
from itertools import cycle
from typing import Any

from matplotlib import colormaps
from matplotlib.colors import to_hex

from surfel.harness.report.analysis import Analysis

WIDTH = 10.0  # inches
DPI = 200
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # names are the user's
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "0.6",
    "grid.color": "0.92",
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
BASELINE_COLOR = "#222222"
_PAIRS = [to_hex(colormaps["tab20"](index)) for index in range(20)]
PALETTE = _PAIRS[::2] + _PAIRS[1::2]  # the strong colours first


def row_colors(analysis: Analysis) -> dict[str, str]:
    """The baseline comes first, so that no cap on the rows drops it."""
    others = [row for row in analysis.rows if row != analysis.baseline]
    return {analysis.baseline: BASELINE_COLOR} | dict(zip(others, cycle(PALETTE)))


def wrapped(name: str, width: int, lines: int = 2) -> str:
    return textwrap.fill(name, width, max_lines=lines, placeholder="…")
