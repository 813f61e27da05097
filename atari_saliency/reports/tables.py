"""Figures as the cells of a table, and tables in Markdown and for the terminal."""

import io
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from atari_saliency.core.statistics import Row, Table
from atari_saliency.evaluation.metrics import Metric

Columns = dict[str, list[str]]
"""By heading."""
INTERVAL = "95 % interval"
WIDTH = 80
MOST_WORDS = 80


class Cells(NamedTuple):
    headings: list[str]
    rows: Mapping[str, list[str]]
    """By the rows' names."""
    has_borrowed_rows: bool = False

    @classmethod
    def of(cls, table: Table, columns: Columns, marks: Sequence[str] = ("control", "borrowed")) -> "Cells":
        """The rows' names, and then those columns that hold something."""
        columns = {"method": [label(name, row, marks) for name, row in table.items()], **columns}
        kept = {heading: cells for heading, cells in columns.items() if set(cells) != {"-"}}
        rows = {name: [cells[index] for cells in kept.values()] for index, name in enumerate(table)}
        return cls(list(kept), rows, "borrowed" in marks and any(row.get("borrowed") for row in table.values()))

    def markdown(self) -> str:
        return markdown_table(self.headings, self.rows.values())


def shown(value: Any, form: str = "z.2f", unit: str = "") -> str:
    return "-" if value is None else f"{value:{form}}{unit}"


def percent(share: float | None, form: str = ".0f") -> str:
    return shown(share and 100 * share, form, " %")


def label(name: str, row: Row, marks: Sequence[str]) -> str:
    found = [mark for mark in marks if row.get(mark)]
    return f"{name} ({', '.join(found)})" if found else name


def column(table: Table, key: str, form: str = "z.2f", unit: str = "") -> list[str]:
    return [shown(row[key], form, unit) for row in table.values()]


def span(low: float | None, high: float | None, missing: str = "-") -> str:
    return missing if low is None else f"{low:z.2f} to {high:z.2f}"


def interval(metric: Metric, row: Row) -> str:
    value, low, high = metric.of(row)
    if value is None and (bound := row.get(f"{metric.name}_at_most")) is not None:
        return f"at most {bound:.2f}"
    return "-" if value is None else span(low, high, "no interval")


def with_intervals(table: Table, metric: Metric, heading: str = INTERVAL) -> Columns:
    return {metric.name: column(table, metric.name), heading: [interval(metric, row) for row in table.values()]}


def plain(text: str) -> str:
    """For our own text, which may hold code and links. A name's underscore, Q*bert's star and a tag stay text."""
    return re.sub(r"(?<![^\W_])_|_(?![^\W_])|(?<=\w)\*(?=\w)|<(?=[A-Za-z/!?])", r"\\\g<0>", text)


def literal(text: str) -> str:
    """For text with a user's own names in it, of which no character may become markup."""
    return re.sub(r"[\\`*\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=\bwww)\.|@", r"\\\g<0>", text)


def markdown_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], escaped: Callable[[str], str] = plain
) -> str:
    def cell(text: str) -> str:
        return " ".join(escaped(text).splitlines()).replace("|", r"\|")

    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(cell, cells)) + " |" for cells in lines)


def paragraph(parts: list[str]) -> str:
    # A figure stays on the line of its per cent sign.
    return textwrap.fill(" ".join(parts).replace(" %", "\0%"), WIDTH, break_on_hyphens=False).replace("\0", " ")


def table_text(headings: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    """Never cuts a figure short, however wide. The first `left` columns are aligned to the left."""
    table = rich.table.Table(
        box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1 if left > 1 else 0)
    )
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), justify="left" if index < left else "right", no_wrap=True)
    for cells in rows:
        table.add_row(*map(Text, cells))
    text = io.StringIO()
    Console(file=text, width=1000, color_system=None).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def in_few_words(sentences: Iterable[str]) -> list[str]:
    """Return the first sentence, and of the others those that still fit into MOST_WORDS. Give the weightiest first."""
    kept: list[str] = []
    for sentence in sentences:
        if not kept or len(" ".join([*kept, sentence]).split()) <= MOST_WORDS:
            kept.append(sentence)
    return kept


def terminal_answer(table: str, legend: Mapping[str, str], sentences: Iterable[str]) -> str:
    """Return how a command ends: its table, a line that explains each column, and the answer in few words."""
    widest = max(map(len, legend), default=0)
    key = "\n".join(f"{heading:{widest}}  {meaning}" for heading, meaning in legend.items())
    return "\n\n".join(filter(None, [table, key, paragraph(in_few_words(sentences))]))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    print(table_text(headings, rows, left))


def with_interval(metric: Metric, row: Row) -> str:
    value, low, high = metric.of(row)
    if low is None:
        return f"{metric.name} {value:.2f}, with no interval"
    return f"{metric.name} {value:.2f}, 95 % interval {low:.2f} to {high:.2f}"


def print_params(changes: list[tuple[str, object, object]], before: str, after: str) -> None:
    rows = [[key, *("-" if value is None else str(value) for value in values)] for key, *values in changes]
    if rows:
        print_table(("param", before, after), rows, left=3)
    else:
        print("No params differ.")
