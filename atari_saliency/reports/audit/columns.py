"""An audit's table as cells. From recordings it has the phases of an episode in place of a return."""

from atari_saliency.auditing.findings import FIGURES
from atari_saliency.core.statistics import Table
from atari_saliency.reports.tables import INTERVAL, shown, span

QUARTERS = ("Q1", "Q2", "Q3", "Q4")
LEGEND = {
    "part": "what was changed in the observation; frame t is the newest",
    "finding": "relies: the change is shown to cost return",
    "changes": "how often the change alters the action",
    "score": "normalised return under it: 1 is no harm, 0 a random policy",
    INTERVAL: "for the figure to its left",
}
RECORDED_LEGEND = {
    "part": LEGEND["part"],
    "finding": "sensitive: the change is shown to alter the action",
    "changes": "how often it does so, or for continuous actions how far",
    INTERVAL: LEGEND[INTERVAL],
    "Q1 to Q4": "the same within each quarter of an episode",
}


def is_recorded(table: Table) -> bool:
    """Say whether the table comes from recordings."""
    return any("by_phase" in row for row in table.values())


def legend(table: Table) -> dict[str, str]:
    """Return what each column means."""
    return RECORDED_LEGEND if is_recorded(table) else LEGEND


def headings(table: Table) -> tuple[str, ...]:
    """Return the headings of `cells`."""
    return "part", "finding", "changes", INTERVAL, *(QUARTERS if is_recorded(table) else ("score", INTERVAL))


def cells(table: Table) -> list[list[str]]:
    """Return a line for each part."""
    has_phases = is_recorded(table)
    lines = []
    for name, row in table.items():
        line = [name, row["finding"]]
        for figure in ("changes",) if has_phases else FIGURES:
            line += [shown(row[figure]), span(row[f"{figure}_low"], row[f"{figure}_high"])]
        if has_phases:
            line += map(shown, row["by_phase"].values())
        lines.append(line)
    return lines


def dimension_cells(table: Table) -> list[list[str]]:
    """Return a line for each part with `changes` in each dimension of the action, if that has several."""
    return [[name, *map(shown, row["by_dimension"].values())] for name, row in table.items() if "by_dimension" in row]


def phase_cells(table: Table) -> list[list[str]]:
    """Return a line for each part with `changes` in each phase."""
    return [[name, *map(shown, row["by_phase"].values())] for name, row in table.items()]
