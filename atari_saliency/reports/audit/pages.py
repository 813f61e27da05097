"""An audit as a page that works offline, and a published run's audits as Markdown."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from atari_saliency.auditing import findings
from atari_saliency.auditing.contrasts import Contrast, contrasts, pairs_to_compare
from atari_saliency.auditing.findings import FIGURES, FREE, IGNORED, UNHARMED
from atari_saliency.auditing.parts import Kind
from atari_saliency.auditing.perturbations import STRETCH
from atari_saliency.auditing.records import Audited, AuditResult
from atari_saliency.core.files import write_bytes
from atari_saliency.core.phrases import agent_and_environment, environment_title, listed
from atari_saliency.core.statistics import Row, Table
from atari_saliency.reports import html
from atari_saliency.reports.audit import sentences
from atari_saliency.reports.charts import COLOURS
from atari_saliency.reports.html import rendered
from atari_saliency.reports.tables import literal, markdown_table, shown, span
from atari_saliency.reports.verdict.markdown import write_markdown

AXES = {"changes": ("changes", (-0.03, 1.03)), "score": ("score (1: unharmed, 0: chance)", (-0.3, 1.4))}
RANGES = {"changes": (0.0, 1.0), "score": (-0.2, 1.3)}
KINDS = {"thing": "Objects", "region": "Regions", "frame": "Frames", "memory": "Memory", "input": "Inputs"}
LEGEND = (
    "`changes` is the chance that the action changes when a part is changed. `score` is the normalised return "
    "under that change: 1 is the agent's own, and 0 is a random policy's."
)

OVERVIEW: dict[findings.Finding, str] = {"relies": "relies on", "misled": "is misled by", "ignores": "ignores"}


def checkpoint_tables(
    results: Mapping[str, AuditResult], tables: Mapping[str, Table], agent: str
) -> dict[int | None, Table]:
    """By step, in order."""
    steps = sorted(
        result.step for name, result in results.items() if result.step is not None and name == f"{agent}@{result.step}"
    )
    return {step: tables[f"{agent}@{step}"] for step in steps}


def training_charts(tables: Mapping[int | None, Table]) -> dict[Kind, bytes]:
    """An SVG file for each kind of part, if there are several checkpoints."""
    kinds = dict.fromkeys(row["kind"] for table in tables.values() for row in table.values())
    return {kind: _chart(tables, kind) for kind in kinds} if len(tables) > 1 else {}


def _chart(tables: Mapping[int | None, Table], kind: Kind) -> bytes:
    """Bands are 95 % intervals."""
    # Matplotlib is slow to import, and few audits have checkpoints.
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    chart = Figure((8, 2.9), layout="constrained")
    parts = dict.fromkeys(part for table in tables.values() for part, row in table.items() if row["kind"] == kind)
    for panel, (figure, (title, limits)) in zip(chart.subplots(1, 2), AXES.items(), strict=True):
        for place, part in enumerate(parts):
            rows = [table.get(part, {}) for table in tables.values()]
            value, low, high = (
                np.array([row.get(figure + end) for row in rows], float) for end in ("", "_low", "_high")
            )
            colour = COLOURS[place % len(COLOURS)]
            style = "-" if place < len(COLOURS) else "--"
            panel.plot(list(tables), value, f"o{style}", color=colour, markersize=3)
            panel.fill_between(list(tables), low, high, color=colour, alpha=0.12, linewidth=0)
        panel.set(xlabel="steps of training", ylabel=title, ylim=limits)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
    legend = chart.legend(panel.lines, list(parts), loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    drawn = io.BytesIO()
    with rc_context({"svg.hashsalt": "atari-saliency"}):
        chart.savefig(drawn, format="svg", metadata={"Date": None})
    return drawn.getvalue()


class Bar(NamedTuple):
    """Places are percentages of its width."""

    text: str
    interval: str
    at: float
    low: float
    high: float
    unharmed: float


def _bar(row: Row, figure: str) -> Bar | None:
    if row[figure] is None:
        return None
    lowest, highest = RANGES[figure]
    value, low, high = (row[key] for key in (figure, f"{figure}_low", f"{figure}_high"))
    interval = span(low, high, "")
    ends = (value, value, value) if low is None else (value, low, high)
    places = 100 * ((np.array([*ends, float(figure == "score")]) - lowest) / (highest - lowest)).clip(0, 1)
    return Bar(shown(value), interval, *places.round(1))


def _inset(box: tuple[int, int, int, int], shape: tuple[int, ...]) -> str:
    top, left, bottom, right = box
    shares = top / shape[0], 1 - right / shape[1], 1 - bottom / shape[0], left / shape[1]
    return " ".join(f"{100 * share:.2f}%" for share in shares)


def _over_training(audited: Mapping[str, Audited], tables: Mapping[str, Table], agent: str) -> dict[str, Markup]:
    """By kind of part, a chart of its lines over the agent's checkpoints."""
    results = {name: finished.result for name, finished in audited.items()}
    charts = training_charts(checkpoint_tables(results, tables, agent))
    return {KINDS[kind]: Markup(html.data_address("image/svg+xml", drawn)) for kind, drawn in charts.items()}


def page_of(
    audited: Mapping[str, Audited],
    tables: Mapping[str, Table],
    answers: Mapping[str, list[str]],
    differences: list[str],
    contrasts: list[Contrast],
) -> str:
    """`answers` has the agents that get a section, which their checkpoints do not."""
    return rendered(
        "audit.html",
        title=f"What {listed(answers)} {'depends' if len(answers) == 1 else 'depend'} on",
        subjects={name: agent_and_environment(name, audited[name].result.environment) for name in answers},
        audited=audited,
        tables=tables,
        answers=answers,
        differences=differences,
        differing={
            (name, each.part, each.figure) for each in contrasts if each.differs for name in (each.first, each.second)
        },
        all_parts=list(dict.fromkeys(part for name in answers for part in tables[name])),
        training={name: _over_training(audited, tables, name) for name in answers},
        kinds=KINDS,
        figures=FIGURES,
        limits={"ignored": f"{IGNORED:g}", "free": f"{FREE:g}", "stretch": STRETCH, "unharmed": f"{UNHARMED:g}"},
        bar=_bar,
        inset=_inset,
        address=lambda picture: html.of_frames([picture]),
    )


def _charts(folder: Path, name: str, kept: Mapping[int | None, Table]) -> list[str]:
    blocks = []
    for kind, drawn in training_charts(kept).items():
        file = Path("figures", name, f"training_{kind}.svg")
        write_bytes(folder / file, drawn)
        blocks.append(f"![Each {kind} over the training]({file.as_posix()})")
    return blocks


def _overview(results: Mapping[str, AuditResult], tables: Mapping[str, Table]) -> list[str]:
    rows = [
        [name, environment_title(result.environment), *(sentences.in_brief(tables[name], each) for each in OVERVIEW)]
        for name, result in results.items()
        if result.step is None
    ]
    return [markdown_table(["agent", "environment", *OVERVIEW.values()], rows, literal)] if len(rows) > 1 else []


def write_audits_page(path: Path, results: Mapping[str, AuditResult]) -> None:
    tables = {name: findings.table_of(result) for name, result in results.items()}
    blocks = [f"# The audits of the run `{path.parent.name}`", *_overview(results, tables), LEGEND]
    for name, result in results.items():
        if result.step is None:
            blocks += [
                f"## `{name}`, on {literal(environment_title(result.environment))}",
                literal(" ".join(sentences.answer(result, tables[name]))),
                markdown_table(sentences.HEADINGS, sentences.cells(tables[name]), literal),
                *_charts(path.parent, name, checkpoint_tables(results, tables, name)),
            ]
    if pairs := pairs_to_compare(results):
        differences = sentences.differences(tables, pairs, contrasts(results, pairs))
        blocks += ["## Where they differ", "\n".join(f"- {literal(sentence)}" for sentence in differences)]
    write_markdown(path, blocks)
