"""The page of a published run's audits, from their results alone."""

from collections.abc import Mapping
from pathlib import Path

from atari_saliency.analysis.measures import Table
from atari_saliency.auditing import figures, sentences
from atari_saliency.auditing.records import AuditResult
from atari_saliency.auditing.training_chart import checkpoint_tables, training_charts
from atari_saliency.core.files import write_bytes
from atari_saliency.presentation.cells import markdown_table, plain
from atari_saliency.presentation.phrases import environment_title
from atari_saliency.report.markdown import write_markdown
from atari_saliency.study.paths import FIGURES

LEGEND = (
    "`changes` is the chance that the action changes when a part is changed. `score` is what is left of the agent's "
    "lead over a random player: 1 is unharmed, and 0 is chance."
)

OVERVIEW: dict[figures.Finding, str] = {"relies": "relies on", "misled": "is misled by", "ignores": "ignores"}


def _charts(folder: Path, name: str, kept: Mapping[int | None, Table]) -> list[str]:
    blocks = []
    for kind, drawn in training_charts(kept).items():
        file = Path(FIGURES.name, name, f"training_{kind}.svg")
        write_bytes(folder / file, drawn)
        blocks.append(f"![Each {kind} over the training]({file.as_posix()})")
    return blocks


def _overview(results: Mapping[str, AuditResult], tables: Mapping[str, Table]) -> list[str]:
    rows = [
        [name, environment_title(result.environment), *(sentences.in_brief(tables[name], each) for each in OVERVIEW)]
        for name, result in results.items()
        if result.step is None
    ]
    return [markdown_table(["agent", "environment", *OVERVIEW.values()], rows)] if len(rows) > 1 else []


def write_audits_page(path: Path, results: Mapping[str, AuditResult]) -> None:
    tables = {name: figures.table_of(result) for name, result in results.items()}
    blocks = [f"# The audits of the run `{path.parent.name}`", *_overview(results, tables), LEGEND]
    for name, result in results.items():
        if result.step is None:
            blocks += [
                f"## `{name}`, on {plain(environment_title(result.environment))}",
                plain(" ".join(sentences.answer(result, tables[name]))),
                markdown_table(figures.HEADINGS, figures.cells(tables[name])),
                *_charts(path.parent, name, checkpoint_tables(results, tables, name)),
            ]
    if pairs := sentences.pairs_to_compare(results):
        differences = sentences.differences(tables, pairs, figures.contrasts(results, pairs))
        blocks += ["## Where they differ", "\n".join(f"- {plain(sentence)}" for sentence in differences)]
    write_markdown(path, blocks)
