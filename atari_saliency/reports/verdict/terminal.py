"""The verdict on one screen. The report has the rest."""

from collections.abc import Iterable

from atari_saliency.core.phrases import agent_and_environment
from atari_saliency.core.statistics import Table
from atari_saliency.evaluation.decisions import SCENERY
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.overall import over_agents
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.verdict import AgentVerdict, Verdict
from atari_saliency.reports.tables import WIDTH, Cells, column, paragraph, table_text, terminal_answer, with_intervals
from atari_saliency.reports.verdict import glossary, sentences
from atari_saliency.reports.verdict.assessment import Answer
from atari_saliency.reports.verdict.companion import companion
from atari_saliency.reports.verdict.tables import fullest_first

BEST_ROWS = 7


def _chosen(table: Table, focus: str | None, most: int) -> Table:
    """Return the best methods, the best control and the focus, in the table's order."""
    methods = [name for name, row in table.items() if not row["control"]][:most]
    best_control = next((name for name, row in table.items() if row["control"]), None)
    return {
        name: row for name, row in table.items() if len(table) <= most + 3 or name in (*methods, best_control, focus)
    }


def _text(table: Table, chosen: Table, lead: Metric, metrics: Iterable[Metric], answer: Answer) -> str:
    """Return the table, its legend and the answer. A metric that could lead needs its interval, so only one does."""
    columns = with_intervals(chosen, lead)
    columns |= {each.name: column(chosen, each.name) for each in metrics if not each.leads and each is not SCENERY}
    for kept in (columns | {"passes": column(chosen, "passes", ".0f")}, columns):
        cells = Cells.of(chosen, kept, ["control", *lead.marks, "borrowed"])
        text = table_text(cells.headings, cells.rows.values())
        if max(map(len, text.splitlines())) <= WIDTH:
            break
    if rest := len(table) - len(chosen):
        text += f"\n({rest} more rows)"
    return terminal_answer(text, glossary.terms_of(cells.headings), answer.brief)


def agent_text(agent: AgentVerdict, most: int = BEST_ROWS) -> str:
    """Return one agent's best `most` methods as a table, with its legend and the answer."""
    lead = agent.lead or next(iter(agent.metrics.values()))
    chosen = _chosen(agent.table, agent.focus, most)
    return _text(agent.table, chosen, lead, agent.metrics.values(), sentences.answer(agent))


def verdict_text(verdict: Verdict) -> str:
    """Return the verdict over all agents if there is one, and else that on the agent with most to say."""
    if commentary := companion().commentary(verdict):
        return commentary.terminal + "".join(f"{line}\n" for line in sentences.about_versions(*verdict.values()))
    if (overall := over_agents(verdict)) and overall.table:
        focus = next((agent.focus for agent in verdict.values() if agent.focus), None)
        chosen = _chosen(overall.table, focus, BEST_ROWS)
        answer = sentences.answer_over_agents(overall, verdict)
        return _text(overall.table, chosen, TRUST, overall.metrics, answer) + "\n"
    # With several agents, the one that the user asked about gets the table, or else the one with most rows.
    name, *others = sorted(
        fullest_first(verdict), key=lambda name: (not verdict[name].focus, verdict[name].lead is not TRUST)
    )
    headlines = [paragraph([f"{other}:", *sentences.answer(verdict[other]).opening[:2]]) for other in others]
    title = f"Saliency methods on {agent_and_environment(name, verdict[name].environment)}"
    return "\n\n".join([*headlines, title, agent_text(verdict[name])]) + "\n"
