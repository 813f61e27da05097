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
    blocks = [f"# The run `{path.parent.name}`", sentences.protocol_paragraph(verdict), tables.LEGEND]
    for agent in tables.fullest_first(verdict):
        facts = verdict[agent]
        rows = facts.table
        chart = "ranking" if any(row["auc"] is not None for row in rows.values()) else "curves"
        blocks += [
            f"## `{agent}`",
            plain(" ".join(sentences.answer(facts))),
            f"![{chart}]({figures}/{agent}/{chart}.svg)",
            table(tables.HEADINGS, [tables.ranking_cells(name, row) for name, row in rows.items()]),
            tables.baselines_text(facts),
            "\n".join(f"- {plain(note)}" for note in sentences.check_notes(facts)),
        ]
    write_markdown(path, blocks + _not_run(verdict, planned))
