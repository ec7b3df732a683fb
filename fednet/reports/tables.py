"""Tables for the terminal, and as CSV, Markdown and LaTeX. Users' text stays text in each."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from fednet.base.atomic import write_text

Rows = Sequence[Sequence[object]]
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "–": "--",
}


def percent(share: float) -> str:
    return f"{100 * share:.2f}"


def print_table(title: str, header: Sequence[str], rows: Rows) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for at, name in enumerate(header):
        table.add_column(name, justify="right" if at else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row))
    width = None if sys.stdout.isatty() else 160
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    console.print(_printable(title), style="bold")
    console.print(table)


def _printable(cell: object) -> str:
    return "".join(char if char.isprintable() else "\ufffd" for char in str(cell))


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe stops it."""
    if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell):
        return cell if re.fullmatch(r"[+-]?\d+(\.\d+)?", cell) else f"'{cell}"
    return cell


def write_csv(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """To the file, or with None to standard output."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([_inert(cell) for cell in row] for row in [header, *rows])
    if path:
        write_text(path, text.getvalue())
    else:
        sys.stdout.write(text.getvalue())


def write_for_papers(stem: Path, caption: str, header: Sequence[str], rows: Rows) -> None:
    """The table as `stem` .md, .csv and .tex."""
    write_csv(stem.with_suffix(".csv"), header, rows)

    def markdown(cells: Sequence[object]) -> str:
        return "| " + " | ".join(re.sub(r"[\\|<*`\[]", r"\\\g<0>", str(c)) for c in cells) + " |"

    lines = [caption, "", markdown(header), "|---" * len(header) + "|", *map(markdown, rows)]
    write_text(stem.with_suffix(".md"), "\n".join(lines) + "\n")

    def latex(cells: Sequence[object]) -> str:
        return " & ".join(str(cell).translate(str.maketrans(_LATEX)) for cell in cells)

    lines = [
        r"\begin{table}\centering",
        rf"\caption{{{latex([caption])}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}\hline",
        latex(header) + r" \\ \hline",
        *(latex(row) + r" \\" for row in rows),
        r"\hline\end{tabular}\end{table}",
    ]
    write_text(stem.with_suffix(".tex"), "\n".join(lines) + "\n")
