"""A table as LaTeX for a two-column paper. It needs only booktabs and graphicx, and a user's text stays text."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from surfel.harness.report.formats import Cell, Table

# In points: the widths of `article` with `twocolumn`, a character of \small, and the space between two columns.
COLUMN, PAGE, CHARACTER, GAP = 229, 469, 4.6, 8
WIDEST = PAGE / 0.75  # which, scaled to the page, is still legible. DTU's 15 scans need that much
NARROW = " .,:[]()il"  # characters of about half the width

_SYMBOLS = {
    "±": r"\pm", "†": r"\dagger", "‡": r"\ddagger", "§": r"\mathsection", "−": "-", "×": r"\times", "·": r"\cdot",
    "→": r"\to", "←": r"\gets", "↑": r"\uparrow", "↓": r"\downarrow", "≤": r"\le", "≥": r"\ge", "≈": r"\approx",
    "≠": r"\ne", "∞": r"\infty", "°": r"^\circ", "²": "^2", "³": "^3", "µ": r"\mu", "✓": r"\surd",
    "\N{SCRIPT SMALL L}": r"\ell",
}  # fmt: skip
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho varsigma sigma tau"
_SYMBOLS |= {chr(ord("α") + n): f"\\{name}" for n, name in enumerate(f"{_GREEK} upsilon phi chi psi omega".split())}
_SYMBOLS |= {x: _SYMBOLS[x.lower()].title() for x in "ΓΔΘΛΞΠΣΥΦΨΩ"} | {"\N{GREEK SMALL LETTER OMICRON}": "o"}
_TEXT = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"${symbol}$" for character, symbol in _SYMBOLS.items()},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}", "`": r"\`{}",
}  # fmt: skip
_ACCENTS = {
    "\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u", "\u0307": ".",
    "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c",
}  # fmt: skip
_KNOWN = "ßæÆœŒøØłŁı—“”…\u2013\u2018\u2019"  # to pdfLaTeX, in any font encoding


def as_latex(table: Table, label: str, names: int = 1) -> str:
    """The first `names` columns name the rows, and the first note says what the figures are.

    A table that is too wide for the page loses its SDs, and then goes on in blocks.
    """
    if sum(_widths(table)) > WIDEST:
        table = replace(table, lines=[list(map(_without_deviation, line)) for line in table.lines])
    spread = any(_split(cell)[1] for line in table.lines for cell in line)
    means, *notes = table.notes
    caption = escape(" ".join([table.title, means, *["± is the SD over seeds."] * spread, *notes]))
    environment = "table" if sum(_widths(table)) <= 1.2 * COLUMN else "table*"
    blocks = "\n\\par\\medskip\n".join(_tabular(table, columns, names) for columns in _blocks(_widths(table), names))
    return "\n".join([
        r"% Needs \usepackage{booktabs, graphicx}.",
        rf"\begin{{{environment}}}[tbp]",
        r"\centering",
        rf"\caption{{{caption}}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip\small\setlength{\tabcolsep}{4pt}",
        blocks,
        rf"\end{{{environment}}}",
        "",
    ])  # fmt: skip


def escape(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", " ".join(text.split()))))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # or TeX would join them into a dash or a quotation mark


def _character(character: str) -> str:
    if character in _TEXT or character in _KNOWN or (character.isascii() and character.isprintable()):
        return _TEXT.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, accents = parts[0], parts[1:]
    if letter.isascii() and accents in _ACCENTS:
        return f"\\{_ACCENTS[accents]}{{{letter}}}"
    # pdfLaTeX would stop at it, and the Unicode engines can set it.
    plain = letter if accents and letter.isascii() and letter.isalpha() else f"[U+{ord(character):04X}]"
    return rf"\ifdefined\Umathcode {character}\else {plain}\fi{{}}" if character.isprintable() else plain


def _tabular(table: Table, columns: list[int], names: int) -> str:
    numeric = table.numeric
    alignment = "".join("r" if numeric[column] and column >= names else "l" for column in columns)
    cells = [_column([line[column] for line in table.lines]) for column in columns]
    lines = []
    for line, texts in zip(table.lines, zip(*cells, strict=True), strict=True):
        lines.append(_line([rf"\textit{{{text}}}" if text and line[0].quoted else text for text in texts]))
    return "\n".join([
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _line([escape(table.header[column]) for column in columns]),
        r"\midrule",
        *lines,
        r"\bottomrule",
        r"\end{tabular}}",
    ])  # fmt: skip


def _line(texts: list[str]) -> str:
    """The braces keep a leading [, ( or * from being read as an argument of what stands before it."""
    return re.sub(r"^(?=[\[(*])", "{}", " & ".join(texts)) + r" \\"


def _column(cells: list[Cell]) -> list[str]:
    """A figure with a shorter SD, or none, leaves room for the longest, so that the digits line up."""
    room = max((_split(cell)[1] for cell in cells), key=len)
    texts = []
    for cell in cells:
        mean, deviation = _split(cell)
        if cell.value is None:
            text = "--" if cell.metric else cell.tex or escape(cell.text)
        else:
            text = rf"\textbf{{{_figure(mean)}}}" if cell.best else _figure(mean)
        marks = rf"\rlap{{$^{{{''.join(_SYMBOLS[mark] for mark in cell.marks)}}}$}}" if cell.marks else ""
        small = rf"{{\scriptsize\,$\pm$\,{_figure(deviation or room)}}}"
        if deviation:
            text += small
            padding = rf"\scriptsize {'0' * short}" if (short := len(room) - len(deviation)) else ""
        else:
            padding = small if room and text else ""
        texts.append(text + marks + (rf"\phantom{{{padding}}}" if padding else ""))
    return texts


def _figure(text: str) -> str:
    """With true signs, and with powers of ten."""

    def typeset(found: re.Match[str]) -> str:
        return rf"${{\times}}10^{{{int(found['power'])}}}$" if found["power"] else f"${found[0]}$"

    return re.sub(r"e(?P<power>[-+]?\d+)|[-+]", typeset, text).replace("%", r"\%")


def _split(cell: Cell) -> tuple[str, str]:
    """Its mean and its SD."""
    mean, _, deviation = cell.text.partition(" ± ") if cell.metric else (cell.text, "", "")
    return mean, deviation


def _without_deviation(cell: Cell) -> Cell:
    return replace(cell, text=_split(cell)[0])


def _widths(table: Table) -> list[float]:
    """Estimates. An SD is in a smaller font, and the commands in a TeX name take no room."""

    def length(cell: Cell) -> float:
        mean, deviation = _split(cell)
        text = re.sub(r"\\[a-zA-Z]+|[{}$^_]", "", cell.tex) if cell.tex else mean
        return sum(0.55 if x in NARROW else 1 for x in text) + (0.8 * (len(deviation) + 2) if deviation else 0)

    columns = zip(table.header, *table.lines, strict=True)
    return [GAP + CHARACTER * max(map(length, (Cell(heading), *cells))) for heading, *cells in columns]


def _blocks(widths: list[float], names: int) -> Iterator[list[int]]:
    """The columns of each block. Each begins with the names."""
    block = list(range(names))
    for column in range(names, len(widths)):
        if len(block) > names and sum(widths) > WIDEST and sum(widths[x] for x in (*block, column)) > PAGE:
            yield block
            block = list(range(names))
        block.append(column)
    yield block
