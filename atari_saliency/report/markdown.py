"""Markdown, for the pages that stand in the repository beside a published run."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from atari_saliency.analysis.overall import on_untuned_games, over_agents
from atari_saliency.analysis.verdict import AgentVerdict, Verdict
from atari_saliency.core.files import write_text
from atari_saliency.report import glossary, sentences, tables
from atari_saliency.report.contents import Contents
from atari_saliency.report.paper import main_measure
from atari_saliency.report.papers import ratings
from atari_saliency.report.phrases import game_title

GENERATED = "<!-- Written by `atari-saliency report` from the published games. Edits here are lost. -->"


def plain(text: str) -> str:
    """Of a name's characters, only an underscore that is not inside a word can become markup. So can Q*bert's star."""
    return re.sub(r"(?<![^\W_])_|_(?![^\W_])|(?<=\w)\*(?=\w)", r"\\\g<0>", text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(plain, cells)) + " |" for cells in lines)


def write_markdown(path: Path, blocks: Iterable[str]) -> None:
    write_text(path, "\n\n".join([GENERATED, *filter(None, blocks)]) + "\n")


def _not_run(verdict: Verdict, planned: Iterable[tuple[str, str]]) -> list[str]:
    missing: dict[str, list[str]] = {}
    for agent, method in planned:
        if agent not in verdict or method not in verdict[agent].rows:
            missing.setdefault(agent, []).append(method)
    lines = [f"- `{agent}`: {plain(', '.join(methods))}" for agent, methods in missing.items()]
    return ["## Not run", "This run's params.yaml also lists these rows:", "\n".join(lines)] if lines else []


def _cells(cells: tables.Cells) -> str:
    return table(cells.headings, cells.rows.values())


def _agent_blocks(name: str, agent: AgentVerdict, figures: str, has_answer: bool) -> list[str]:
    blocks = [f"## `{name}`, on {plain(game_title(agent.game))}", plain(" ".join(sentences.answer(agent))) * has_answer]
    chart = "ranking" if main_measure(agent.table) else "curves"
    blocks.append(f"![{chart}]({figures}/{name}/{chart}.svg)")
    if agent.trust:
        blocks.append(_cells(tables.trust_cells(agent)))
    if agent.deletion:
        notes = "\n".join(f"- {plain(note)}" for note in sentences.check_notes(agent))
        blocks += [_cells(tables.deletion_cells(agent)), tables.baselines_text(agent.deletion), notes]
    return blocks


def write_run_page(path: Path, contents: Contents, figures: str, planned: Iterable[tuple[str, str]]) -> None:
    """`figures` is the folder of the run's charts, as seen from the page. `planned` holds (agent, method)."""
    verdict = contents.verdict
    links = " ".join(f"[{text}]({address})." for text, address in contents.links.items())
    blocks = [f"# The run `{path.parent.name}`", links]
    if of_the_thesis := ratings.follows_the_thesis(verdict):
        blocks += [plain(" ".join(ratings.answer(verdict))), _cells(ratings.rating_cells(verdict))]
    if (overall := over_agents(verdict)) and overall.table:
        blocks += ["## Over all agents", plain(" ".join(sentences.overall_answer(overall)))]
        blocks += [f"![ranking]({figures}/ranking.svg)", _cells(tables.overall_cells(overall))]
    if untuned := on_untuned_games(verdict):
        blocks += ["## On the games that nothing was tuned on", plain(" ".join(sentences.untuned_answer(verdict)))]
        blocks.append(_cells(tables.overall_cells(untuned)))
    blocks += ["## How to read it", sentences.protocol_paragraph(verdict)]
    blocks += [tables.TRUST_LEGEND] if any(agent.trust for agent in verdict.values()) else []
    blocks += [tables.LEGEND] if any(agent.deletion for agent in verdict.values()) else []
    if any(row["borrowed"] for agent in verdict.values() for row in agent.table.values()):
        blocks.append(f"Borrowed: {glossary.TERMS['borrowed']}.")
    for name in tables.fullest_first(verdict):
        blocks += _agent_blocks(name, verdict[name], figures, has_answer=not of_the_thesis)
    write_markdown(path, blocks + _not_run(verdict, planned))
