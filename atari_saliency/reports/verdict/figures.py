"""Everything for a paper, in one folder: SVG charts, tables and side-by-side pictures."""

from collections.abc import Iterable
from pathlib import Path

from atari_saliency.core.files import write_csv
from atari_saliency.core.phrases import agent_and_environment, agents_and_environments
from atari_saliency.evaluation.interface import AgentVerdict, Verdict, flat_rows
from atari_saliency.evaluation.metrics import Table, main_measure
from atari_saliency.evaluation.overall import over_agents
from atari_saliency.evaluation.registry import MEASURES
from atari_saliency.reports import paper, print_charts
from atari_saliency.reports.verdict.companion import companion
from atari_saliency.reports.verdict.sentences import outdated_sentence, tests_on


def _write_ranking(folder: Path, subject: str, table: Table, agents: Iterable[AgentVerdict]) -> None:
    if measure := main_measure(MEASURES, table):
        names = {name: name for name in paper.leading_rows(table, measure)}
        excerpt = paper.Excerpt(
            subject, measure, table, names, note=outdated_sentence(why for each in agents for why in each.outdated)
        )
        paper.write_latex(folder / "ranking.tex", excerpt)
        print_charts.save(lambda: print_charts.ranking(excerpt), folder / "ranking.svg")


def write_figures(folder: Path, verdict: Verdict) -> None:
    rows = flat_rows(verdict)
    write_csv(folder / "ranking.csv", [key for key, value in rows[0].items() if not isinstance(value, dict)], rows)
    if overall := over_agents(verdict):
        _write_ranking(folder, agents_and_environments(overall.environments), overall.table, verdict.values())
    for name, agent in verdict.items():
        _write_ranking(folder / name, agent_and_environment(name, agent.environment), agent.table, [agent])
        for test in tests_on(agent):
            test.write_figures(folder / name, name, agent, companion().picture_groups)
