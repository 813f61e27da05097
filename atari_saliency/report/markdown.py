"""Markdown, for the pages that stand in the repository beside a published run."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from atari_saliency.analysis.verdict import Verdict
from atari_saliency.core.files import write_text
from atari_saliency.report import sentences, tables

GENERATED = "<!-- Written by `atari-saliency report` from the published games. Edits here are lost. -->"


def plain(text: str) -> str:
    """Of a name's characters, only an underscore that is not inside a word can become markup."""
    return re.sub(r"(?<![^\W_])_|_(?![^\W_])", r"\\_", text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(plain, cells)) + " |" for cells in lines)


def write_markdown(path: Path, blocks: Iterable[str]) -> None:
    write_text(path, "\n\n".join([GENERATED, *filter(None, blocks)]) + "\n")


def _not_run(verdict: Verdict, planned: Iterable[tuple[str, str]]) -> list[str]:
    missing: dict[str, list[str]] = {}
    for agent, method in planned:
        if agent not in verdict or method not in verdict[agent].table:
            missing.setdefault(agent, []).append(method)
    lines = [f"- `{agent}`: {plain(', '.join(methods))}" for agent, methods in missing.items()]
    return ["## Not run", "This run's params.yaml also lists these rows:", "\n".join(lines)] if lines else []


def write_run_page(path: Path, verdict: Verdict, figures: str, planned: Iterable[tuple[str, str]]) -> None:
    """`figures` is the folder of the run's charts, as seen from the page. `planned` holds (agent, method)."""
    blocks = [f"# The run `{path.parent.name}`", sentences.protocol_paragraph(verdict)]
    blocks += [tables.TRUST_LEGEND] if any(agent.trust for agent in verdict.values()) else []
    blocks += [tables.LEGEND] if any(agent.deletion for agent in verdict.values()) else []
    for name in tables.fullest_first(verdict):
        agent = verdict[name]
        blocks += [f"## `{name}`", plain(" ".join(sentences.answer(agent)))]
        if agent.trust:
            cells = tables.trust_cells(agent)
            blocks.append(table(cells.headings, cells.rows.values()))
        if agent.deletion:
            chart = "ranking" if any(row["auc"] is not None for row in agent.table.values()) else "curves"
            cells = tables.deletion_cells(agent)
            blocks += [
                f"![{chart}]({figures}/{name}/{chart}.svg)",
                table(cells.headings, cells.rows.values()),
                tables.baselines_text(agent.deletion),
                "\n".join(f"- {plain(note)}" for note in sentences.check_notes(agent)),
            ]
    write_markdown(path, blocks + _not_run(verdict, planned))
