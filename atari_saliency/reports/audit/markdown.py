"""A published run's audits as Markdown."""

from collections.abc import Mapping
from pathlib import Path

from atari_saliency.auditing import findings
from atari_saliency.auditing.contrasts import contrasts, pairs_to_compare
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.files import write_bytes
from atari_saliency.core.phrases import environment_title
from atari_saliency.core.statistics import Table
from atari_saliency.reports.audit import columns, sentences
from atari_saliency.reports.audit.training import KIND_TITLES, checkpoint_tables, training_charts
from atari_saliency.reports.tables import literal, markdown_table
from atari_saliency.reports.verdict.markdown import write_markdown

LEGEND = (
    "`changes` is the probability that the action changes when a part is changed. `score` is the normalised "
    "return under that change: 1 is the agent's own, and 0 is a random policy's."
)

OVERVIEW: dict[findings.Finding, str] = {"relies": "relies on", "misled": "is misled by", "ignores": "ignores"}


def _charts(folder: Path, name: str, kept: Mapping[int | None, Table]) -> list[str]:
    blocks = []
    for kind, drawn in training_charts(kept).items():
        file = Path("figures", name, f"training_{kind}.svg")
        write_bytes(folder / file, drawn)
        blocks.append(f"![{KIND_TITLES[kind]} over the training]({file.as_posix()})")
    return blocks


def _by_dimension(result: AuditResult, table: Table) -> list[str]:
    if not (lines := columns.dimension_cells(table)):
        return []
    return ["`changes` in each dimension alone:", markdown_table(["part", *result.action_dimensions], lines, literal)]


def _overview(results: Mapping[str, AuditResult], tables: Mapping[str, Table]) -> list[str]:
    rows = [
        [name, environment_title(result.environment), *(sentences.in_brief(tables[name], each) for each in OVERVIEW)]
        for name, result in results.items()
        if result.step is None
    ]
    return [markdown_table(["agent", "environment", *OVERVIEW.values()], rows, literal)] if len(rows) > 1 else []


def write_audits_page(path: Path, results: Mapping[str, AuditResult]) -> None:
    """Write an overview, and each agent's answer and table."""
    tables = {name: findings.table_of(result) for name, result in results.items()}
    blocks = [f"# The audits of the run `{path.parent.name}`", *_overview(results, tables), LEGEND]
    if any(result.recorded for result in results.values()):
        blocks.append("From recordings there is no return. Q1 to Q4 are `changes` within each quarter of an episode.")
    for name, result in results.items():
        if result.step is None:
            blocks += [
                f"## `{name}`, on {literal(environment_title(result.environment))}",
                literal(" ".join(sentences.answer(result, tables[name]))),
                markdown_table(columns.headings(tables[name]), columns.cells(tables[name]), literal),
                *_by_dimension(result, tables[name]),
                *_charts(path.parent, name, checkpoint_tables(results, tables, name)),
            ]
    if pairs := pairs_to_compare(results):
        differences = sentences.differences(tables, pairs, contrasts(results, pairs))
        blocks += ["## Where they differ", "\n".join(f"- {literal(sentence)}" for sentence in differences)]
    write_markdown(path, blocks)
