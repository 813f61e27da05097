"""The ranking as cells for a page, with a column for every measure."""

from collections.abc import Iterable

from atari_saliency.core.phrases import environment_title
from atari_saliency.evaluation.interface import AgentVerdict, Verdict
from atari_saliency.evaluation.metrics import Measure, Table
from atari_saliency.evaluation.overall import LEAD, Overall
from atari_saliency.evaluation.registry import HEADLINE, TESTS
from atari_saliency.evaluation.verdict import cross_check
from atari_saliency.reports.tables import INTERVAL, Cells, Columns, column, markdown_table, shown, with_intervals

CROSS_CHECKS = (("trust", "things"), ("trust", "auc"), ("decisions", "auc"), ("usual", "donor"))


def measure_columns(table: Table, measures: Iterable[Measure], lead: Measure, doubt: str | None = None) -> Columns:
    """Where a measure's interval is left out, `doubt` marks a figure that has none. None hides such a figure."""
    columns: Columns = {}
    for measure in measures:
        if measure is lead or not measure.brief:
            columns |= with_intervals(table, measure, INTERVAL if measure is lead else f"{measure.name}, {INTERVAL}")
        elif measure.leads:
            figures = [measure.of(row) for row in table.values()]
            columns[measure.name] = [
                shown(value) if low is not None else "-" if value is None or not doubt else shown(value) + doubt
                for value, low, _ in figures
            ]
        else:
            columns[measure.name] = column(table, measure.name)
    return columns


def ranking_cells(agent: AgentVerdict) -> Cells:
    table = agent.rows_of(HEADLINE.name)
    columns: Columns = {}
    for test in dict.fromkeys((HEADLINE, *TESTS)):
        columns |= measure_columns(table, test.measures, LEAD) | test.columns(table)
    return Cells.of(
        table,
        columns | {"passes": column(table, "passes", ".0f"), "passes to fit": column(table, "fitting_passes", ",")},
    )


def overall_cells(overall: Overall) -> Cells:
    rows = overall.table.values()
    columns = {
        **measure_columns(overall.table, overall.measures, LEAD),
        **{environment_title(name): [shown(row["by_game"][name]) for row in rows] for name in overall.environments},
        "worst environment": [environment_title(row["worst_game"]) if row[LEAD.name] else "-" for row in rows],
        "passes": column(overall.table, "passes", ".0f"),
    }
    return Cells.of(overall.table, columns)


def cross_check_table(verdict: Verdict) -> str:
    """In Markdown, with a line for each agent."""
    lines = []
    for name in fullest_first(verdict):
        agent = verdict[name]
        if LEAD.is_in(agent.table) and agent.methods:
            leader = next(iter(agent.methods))
            checks = [cross_check(agent, *pair) for pair in CROSS_CHECKS]
            cells = [
                "-" if each.correlation is None else f"{each.correlation:z.2f} ({each.methods})" for each in checks
            ]
            lines.append([name, f"{leader} {shown(agent.table[leader][LEAD.name])}", *cells])
    return markdown_table(["agent", f"highest {LEAD.name}", *map(" and ".join, CROSS_CHECKS)], lines)


def fullest_first(verdict: Verdict) -> list[str]:
    """The agents, by how many rows they have, and then by their environments."""
    return sorted(verdict, key=lambda name: (-len(verdict[name].table), verdict[name].environment))
