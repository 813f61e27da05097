"""A plain table or paragraph for the terminal."""

import io
import textwrap
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

WIDTH = 80


def paragraph(parts: list[str]) -> str:
    # A figure stays on the line of its per cent sign.
    return textwrap.fill(" ".join(parts).replace(" %", "\0%"), WIDTH, break_on_hyphens=False).replace("\0", " ")


def table_text(headings: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    """Never cuts a figure short, however wide. The first `left` columns are aligned to the left."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1 if left > 1 else 0))
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), justify="left" if index < left else "right", no_wrap=True)
    for cells in rows:
        table.add_row(*map(Text, cells))
    text = io.StringIO()
    Console(file=text, width=1000, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    print(table_text(headings, rows, left))
