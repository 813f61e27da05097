"""The verdict on one screen. The report has the rest."""

from atari_saliency.core.statistics import Table
from atari_saliency.evaluation.overall import Overall, over_agents
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.verdict import METRICS, AgentVerdict, Verdict
from atari_saliency.reports.tables import WIDTH, Cells, Columns, column, paragraph, table_text
from atari_saliency.reports.verdict import sentences
from atari_saliency.reports.verdict.companion import companion
from atari_saliency.reports.verdict.tables import fullest_first, metric_columns

BEST_ROWS = 7
DOUBT = "?"


def _chosen(table: Table, focus: str | None, most: int) -> Table:
    """The best methods, the best control and the focus, in the table's order."""
    methods = [name for name, row in table.items() if not row["control"]][:most]
    best_control = next((name for name, row in table.items() if row["control"]), None)
    return {
        name: row for name, row in table.items() if len(table) <= most + 3 or name in (*methods, best_control, focus)
    }


def _text(table: Table, chosen: Table, columns: Columns, marks: tuple[str, ...] = ()) -> str:
    """Where there is no room, the passes go first, and then the last measure that decides no rank."""
    spare = [name for name, metric in METRICS.items() if metric.brief and not metric.leads][-1]
    fewer = {heading: cells for heading, cells in columns.items() if heading != spare}
    for kept in (columns | {"passes": column(chosen, "passes", ".0f")}, columns, fewer):
        cells = Cells.of(chosen, kept, ["control", *marks, "borrowed"])
        text = table_text(cells.headings, cells.rows.values())
        if max(map(len, text.splitlines())) <= WIDTH:
            break
    rest = len(table) - len(chosen)
    return f"{text}\n({rest} more rows)" if rest else text


def agent_table(agent: AgentVerdict, most: int = BEST_ROWS) -> str:
    chosen = _chosen(agent.table, agent.focus, most)
    lead = agent.lead or next(iter(agent.metrics.values()))
    return _text(agent.table, chosen, metric_columns(chosen, agent.metrics.values(), lead, DOUBT), lead.marks)


def _overall_text(overall: Overall, verdict: Verdict) -> str:
    focus = next((agent.focus for agent in verdict.values() if agent.focus), None)
    chosen = _chosen(overall.table, focus, BEST_ROWS)
    columns = metric_columns(chosen, [metric for metric in overall.metrics if not metric.brief], TRUST)
    columns["worst"] = [f"{row['worst_game']} {row['by_game'][row['worst_game']]:.2f}" for row in chosen.values()]
    answer = sentences.answer_over_agents(overall, verdict)
    return f"{_text(overall.table, chosen, columns)}\n\n{paragraph(answer)}\n"


def verdict_text(verdict: Verdict) -> str:
    if commentary := companion().commentary(verdict):
        return commentary.terminal + "".join(f"{line}\n" for line in sentences.about_versions(*verdict.values()))
    if (overall := over_agents(verdict)) and overall.table:
        return _overall_text(overall, verdict)
    # With several agents, the one that the user asked about comes first, or else the one with most rows.
    name, *others = sorted(
        fullest_first(verdict), key=lambda name: (not verdict[name].focus, verdict[name].lead is not TRUST)
    )
    agent = verdict[name]
    table = agent_table(agent)
    legend = [metric.sentence for metric in agent.metrics.values() if metric.leads or not metric.brief]
    if DOUBT in table:
        legend.append(f"{DOUBT} means too few games.")
    whose = [f"{name}:"] if others else []
    blocks = [
        paragraph([f"{name}, in {agent.environment}.", *legend]),
        table,
        *(paragraph([f"{other}:", *sentences.headline(verdict[other])]) for other in others),
        paragraph(whose + sentences.answer(agent)),
    ]
    return "\n\n".join(blocks) + "\n"
