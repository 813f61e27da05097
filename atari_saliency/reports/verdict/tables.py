"""The ranking as cells for a page, with a column for every measure."""

from collections.abc import Iterable

from atari_saliency.core.phrases import environment_title
from atari_saliency.core.statistics import Table
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.overall import Overall
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.twins.test import TWINS
from atari_saliency.evaluation.verdict import METRICS, AgentVerdict, Verdict, cross_check
from atari_saliency.reports.tables import INTERVAL, Cells, Columns, column, markdown_table, shown, with_intervals
from atari_saliency.reports.verdict.twins import trigger_columns

CROSS_CHECKS = (("trust", "things"), ("trust", "auc"), ("decisions", "auc"), ("usual", "donor"))


def metric_columns(table: Table, metrics: Iterable[Metric]) -> Columns:
    """Return the metrics' columns. One that could lead is shown only where it has an interval."""
    columns: Columns = {}
    for metric in metrics:
        if not metric.brief:
            columns |= with_intervals(table, metric, INTERVAL if metric is TRUST else f"{metric.name}, {INTERVAL}")
        elif metric.leads:
            figures = [metric.of(row) for row in table.values()]
            columns[metric.name] = [shown(None if low is None else value) for value, low, _ in figures]
        else:
            columns[metric.name] = column(table, metric.name)
    return columns


def ranking_cells(agent: AgentVerdict) -> Cells:
    """Return one agent's assessed rows."""
    table = agent.assessed_rows
    columns: Columns = {}
    for metric in METRICS.values():
        columns |= metric_columns(table, [metric]) | (trigger_columns(table) if metric is TWINS else {})
    return Cells.of(
        table,
        columns | {"passes": column(table, "passes", ".0f"), "passes to fit": column(table, "fitting_passes", ",")},
    )


def overall_cells(overall: Overall) -> Cells:
    """Return the rows that all agents have, with their `trust` in each environment."""
    rows = overall.table.values()
    columns = {
        **metric_columns(overall.table, overall.metrics),
        **{environment_title(name): [shown(row["by_game"][name]) for row in rows] for name in overall.environments},
        "worst environment": [environment_title(row["worst_game"]) if row[TRUST.name] else "-" for row in rows],
        "passes": column(overall.table, "passes", ".0f"),
    }
    return Cells.of(overall.table, columns)


def incomplete_cells(overall: Overall) -> Cells:
    """Return the rows that only some agents have, each over those."""
    table = overall.incomplete
    agents = sum(map(len, overall.environments.values()))
    columns = metric_columns(table, overall.metrics)
    columns["agents"] = [f"{row['agents']} of {agents}" for row in table.values()]
    return Cells.of(table, columns | {"passes": column(table, "passes", ".0f")})


def cross_check_table(verdict: Verdict) -> str:
    """Return in Markdown how far the figures agree, with a line for each agent."""
    lines = []
    for name in fullest_first(verdict):
        agent = verdict[name]
        if TRUST.is_in(agent.table) and agent.methods:
            leader = next(iter(agent.methods))
            checks = [cross_check(agent, *pair) for pair in CROSS_CHECKS]
            cells = [
                "-" if each.correlation is None else f"{each.correlation:z.2f} ({each.methods})" for each in checks
            ]
            lines.append([name, f"{leader} {shown(agent.table[leader][TRUST.name])}", *cells])
    return markdown_table(["agent", f"highest {TRUST.name}", *map(" and ".join, CROSS_CHECKS)], lines)


def fullest_first(verdict: Verdict) -> list[str]:
    """Order the agents by how many rows they have, and then by their environments."""
    return sorted(verdict, key=lambda name: (-len(verdict[name].table), verdict[name].environment))
