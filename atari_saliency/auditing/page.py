"""An audit as a page that works offline. It needs no script."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from atari_saliency.analysis.measures import Row, Table
from atari_saliency.auditing.contrasts import Contrast
from atari_saliency.auditing.findings import FIGURES, FREE, IGNORED, UNHARMED
from atari_saliency.auditing.interventions import STRETCH
from atari_saliency.auditing.records import Audited
from atari_saliency.auditing.training_chart import checkpoint_tables, training_charts
from atari_saliency.presentation import strips
from atari_saliency.presentation.cells import shown, span
from atari_saliency.presentation.phrases import agent_and_environment, listed
from atari_saliency.report.templates import rendered

RANGES = {"changes": (0.0, 1.0), "score": (-0.2, 1.3)}
KINDS = {"thing": "Objects", "region": "Regions", "frame": "Frames", "memory": "Memory", "input": "Inputs"}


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
    results = {name: own.result for name, own in audited.items()}
    charts = training_charts(checkpoint_tables(results, tables, agent))
    return {KINDS[kind]: Markup(strips.data_address("image/svg+xml", drawn)) for kind, drawn in charts.items()}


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
        address=lambda picture: strips.of_frames([picture]),
    )
