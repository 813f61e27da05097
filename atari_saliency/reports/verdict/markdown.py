"""Markdown, for the pages that stand in the repository beside a published run."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from atari_saliency.core.files import SIGNATURE, refuse_foreign_files, write_text
from atari_saliency.core.phrases import environment_title
from atari_saliency.evaluation.overall import over_agents, with_every_row, without_tuning
from atari_saliency.evaluation.verdict import AgentVerdict, Verdict
from atari_saliency.reports.tables import plain
from atari_saliency.reports.verdict import glossary, sentences, tables
from atari_saliency.reports.verdict.closed_loop import CLOSED_LOOP_LEGEND, auc_cells, baselines_text, check_notes
from atari_saliency.reports.verdict.companion import companion

GENERATED = f"<!-- {SIGNATURE} report` from the published episodes. Edits here are lost. -->"
TRUST_LEGEND = (
    "`trust` is 1 at best, and 0 for a map that ignores the agent. `decisions` is how often deleting the map's top "
    "pixels changes the action. `twins` is how well the map finds a planted trigger, and a column for each kind of "
    "trigger follows it. `things` is how well it marks the objects that decide the action. `scenery` is the share of "
    "its top on static background. `passes` are those through the network for one map."
)
NOT_RUN = "This run's params.yaml also lists these rows, which were not measured or have no meaning for that agent:"
ABOUT_CROSS_CHECKS = (
    "Each pair of figures has its rank correlation over an agent's methods, without the controls, and in brackets the "
    "number of methods. It is positive where both call the same methods good."
)


def write_markdown(path: Path, blocks: Iterable[str]) -> None:
    refuse_foreign_files(path)
    write_text(path, "\n\n".join([GENERATED, *filter(None, blocks)]) + "\n")


def _prose(parts: Iterable[str]) -> str:
    return plain(" ".join(parts))


def _not_run(missing: Iterable[tuple[str, str]]) -> list[str]:
    by_agent: dict[str, list[str]] = {}
    for agent, method in missing:
        by_agent.setdefault(agent, []).append(method)
    lines = [f"- `{agent}`: {plain(', '.join(methods))}" for agent, methods in by_agent.items()]
    return ["## Not run", NOT_RUN, "\n".join(lines)] if lines else []


def _agent_blocks(name: str, agent: AgentVerdict, figures: str, has_answer: bool) -> list[str]:
    ranking = tables.ranking_cells(agent)
    chart = "ranking" if agent.lead else "curves"
    blocks = [
        f"## `{name}`, on {plain(environment_title(agent.environment))}",
        _prose(sentences.answer(agent).sentences if has_answer else sentences.about_versions(agent)),
        f"![{chart}]({figures}/{name}/{chart}.svg)",
        ranking.markdown() if ranking.rows else "",
    ]
    if agent.played:
        notes = "\n".join(f"- {plain(note)}" for note in check_notes(agent.played))
        blocks += [auc_cells(agent).markdown(), baselines_text(agent.played), notes]
    return blocks


def write_run_page(
    path: Path, verdict: Verdict, links: Mapping[str, str], figures: str, missing: Iterable[tuple[str, str]]
) -> None:
    """`figures` is the folder of the run's charts, as seen from the page. `missing` holds (agent, method)."""
    blocks = [f"# The run `{path.parent.name}`", " ".join(f"[{text}]({address})." for text, address in links.items())]
    if commentary := companion().commentary(verdict):
        blocks += [_prose(commentary.answer), commentary.cells.markdown()]
    if (overall := over_agents(verdict)) and overall.table:
        blocks += ["## Over all agents", _prose(sentences.overall_answer(overall, verdict).sentences)]
        blocks += [f"![ranking]({figures}/ranking.svg)", tables.overall_cells(overall).markdown()]
    if whole := with_every_row(verdict, overall):
        blocks += ["## On the agents that allow every row", _prose(sentences.overall_answer(whole, verdict).sentences)]
        blocks.append(tables.overall_cells(whole).markdown())
    if untuned := without_tuning(verdict):
        blocks += ["## In the environments that nothing was tuned on", _prose(sentences.untuned_answer(verdict))]
        blocks.append(tables.overall_cells(untuned[1]).markdown())
    if overall and overall.table:
        blocks += ["## How far the figures agree", ABOUT_CROSS_CHECKS, tables.cross_check_table(verdict)]
    blocks += ["## How to read it", sentences.protocol_paragraph(verdict)]
    if any(agent.trust for agent in verdict.values()):
        blocks.append(TRUST_LEGEND)
    if any(agent.played for agent in verdict.values()):
        blocks.append(CLOSED_LOOP_LEGEND)
    if any(row["borrowed"] for agent in verdict.values() for row in agent.table.values()):
        blocks.append(f"Borrowed: {glossary.TERMS['borrowed']}.")
    for name in tables.fullest_first(verdict):
        blocks += _agent_blocks(name, verdict[name], figures, has_answer=not commentary)
    write_markdown(path, blocks + _not_run(missing))
