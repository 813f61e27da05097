"""An audit as one page that works offline, and needs no script."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import quote_plus

import numpy as np
from markupsafe import Markup

from atari_saliency.auditing.contrasts import Contrast
from atari_saliency.auditing.findings import FIGURES, FREE, IGNORED, UNHARMED
from atari_saliency.auditing.perturbations import STRETCH
from atari_saliency.auditing.records import PHASES, Audited
from atari_saliency.core.files import csv_text
from atari_saliency.core.phrases import agent_and_environment, listed
from atari_saliency.core.statistics import Row, Table
from atari_saliency.reports import html, paper
from atari_saliency.reports.audit import columns, drawings
from atari_saliency.reports.audit.training import KIND_TITLES, checkpoint_tables, training_charts
from atari_saliency.reports.charts import COLOURS, holding
from atari_saliency.reports.html import rendered
from atari_saliency.reports.tables import INTERVAL

RANGES = {"changes": (-0.03, 1.03), "score": (-0.2, 1.3)}
TICKS = (0, 0.5, 1)


class Axis(NamedTuple):
    """The one scale on which a figure is drawn, for all parts and all agents."""

    low: float
    high: float

    def place(self, value: float) -> float:
        """Return where a value lies, in per cent of the axis's length. An interval's end may be cut."""
        return round(100 * float(np.clip((value - self.low) / (self.high - self.low), 0, 1)), 1)


class Drawing(NamedTuple):
    """A figure that the page shows, and the address under which it can be saved."""

    svg: Markup
    address: str


class Section(NamedTuple):
    """All that the page shows of one agent."""

    subject: str
    colour: str
    answer: list[str]
    audited: Audited
    table: Table
    links: dict[str, str]
    """The address of each part within the page, which names the agent and the part."""
    regions: dict[str | None, Drawing]
    """By the image that they lie in, with None for the first."""
    pairs: dict[str, Drawing]
    training: dict[str, str]
    """The address of a chart over the agent's checkpoints, for each kind of part."""
    files: dict[str, str]
    """The table as files to save, by their suffixes."""


def _drawing(shown: str, saved: str) -> Drawing:
    return Drawing(Markup(shown), html.data_address("image/svg+xml", saved.encode()))


def _split_figures(row: Row) -> Row:
    """Return `changes` in each phase and in each dimension, under the names of their columns."""
    return {
        f"changes in {name}": value for key in ("by_phase", "by_dimension") for name, value in row.get(key, {}).items()
    }


def _table_files(subject: str, table: Table) -> dict[str, str]:
    headings = columns.headings(table)
    meanings = {key: about for key, about in columns.legend(table).items() if key not in ("part", "finding", INTERVAL)}
    caption = f"What {subject} depends on. " + " ".join(f"{key}: {about}." for key, about in meanings.items())
    latex = paper.latex_table(caption, "ll".ljust(len(headings), "r"), headings, columns.cells(table))
    keys = ["finding", *(figure + end for figure in FIGURES for end in ("", "_low", "_high")), "differs", "episodes"]
    rows = [{"part": part, **row, **_split_figures(row)} for part, row in table.items()]
    keys += dict.fromkeys(key for row in table.values() for key in _split_figures(row))
    files = {"tex": latex, "csv": csv_text(["part", *keys], rows)}
    return {suffix: html.data_address("text/plain;charset=utf-8", text.encode()) for suffix, text in files.items()}


def _section(
    name: str, place: int, answer: list[str], audited: Mapping[str, Audited], tables: Mapping[str, Table]
) -> Section:
    result, images, table = audited[name].result, audited[name].pictures, tables[name]
    subject = agent_and_environment(name, result.environment)
    links = {part: f"{quote_plus(name)}/{quote_plus(part)}" for part in table}
    regions: dict[str | None, Drawing] = {}
    pairs = {}
    if images:
        frames: dict[str | None, np.ndarray] = {None: images.frame}
        for entry, frame in (frames | images.further_frames).items():
            if shown := drawings.regions_svg(result, table, entry, frame, links):
                regions[entry] = _drawing(shown, drawings.regions_svg(result, table, entry, frame, {}) or "")
        for part, example in images.examples.items():
            pair = drawings.pair_svg(result, part, example)
            pairs[part] = _drawing(pair, pair)
    results = {key: finished.result for key, finished in audited.items()}
    charts = training_charts(checkpoint_tables(results, tables, name))
    training = {KIND_TITLES[kind]: html.data_address("image/svg+xml", drawn) for kind, drawn in charts.items()}
    colour = COLOURS[place % len(COLOURS)]
    files = _table_files(subject, table)
    return Section(subject, colour, answer, audited[name], table, links, regions, pairs, training, files)


def _axes(rows: Sequence[Row]) -> dict[str, Axis]:
    figures = ("changes",) if all("by_phase" in row for row in rows) else FIGURES
    return {figure: Axis(*holding(RANGES[figure], (row[figure] for row in rows))) for figure in figures}


def page_of(
    audited: Mapping[str, Audited],
    tables: Mapping[str, Table],
    answers: Mapping[str, list[str]],
    differences: list[str],
    contrasts: list[Contrast],
) -> str:
    """Return the page. `answers` has the agents that get a section, which their checkpoints do not."""
    differing = [each for each in contrasts if each.differs]
    return rendered(
        "audit.html",
        title=f"What {listed(answers)} {'depends' if len(answers) == 1 else 'depend'} on",
        sections={name: _section(name, place, answers[name], audited, tables) for place, name in enumerate(answers)},
        differences=differences,
        differing={(name, each.part, each.figure) for each in differing for name in (each.first, each.second)},
        all_parts=list(dict.fromkeys(part for name in answers for part in tables[name])),
        axes=_axes([row for name in answers for row in tables[name].values()]),
        phases=PHASES,
        phase_cells=columns.phase_cells,
        dimension_cells=columns.dimension_cells,
        ticks=TICKS,
        limits={"ignored": f"{IGNORED:g}", "free": f"{FREE:g}", "stretch": STRETCH, "unharmed": f"{UNHARMED:g}"},
    )
