"""Figure 5.26 of Helmboldt's thesis beside ours."""

from atari_saliency.core.phrases import listed
from atari_saliency.evaluation.closed_loop.curves import RATINGS
from atari_saliency.evaluation.verdict import Verdict
from atari_saliency.reports.tables import Cells, table_text

from .findings import CONFIRMED, CONTRADICTED, NOT_RUN, UNDECIDED, Results, all_hold, finding

AGENTS = ("agent1", "agent2")
THESIS = {
    "vanilla_gradients": ((1.4, "high"), (1.5, "high")),
    "smoothgrad": ((None, "very low"), (None, "very low")),
    "gradcam": ((None, "very low"), (2.7, "medium")),
    "guided_gradcam": ((1.6, "high"), (2.4, "medium")),
    "lrp": ((0.3, "very high"), (0.5, "very high")),
    "lime_quickshift": ((None, "very low"), (1.4, "high")),
    "lime_felzenszwalb": ((2.0, "medium"), (4.6, "very low")),
    "rise": ((1.2, "high"), (1.4, "high")),
}
"""For each agent: the threshold from the thesis's section 5.2, and the rating from its figure 5.26."""
HEADINGS = ("method", *(f"{agent}, {source}" for agent in AGENTS for source in ("thesis", "ours")), "finding")
_BANDS = [name for _, name in RATINGS]


def _cell(threshold: float | None, rating: str | None) -> str:
    return f"{rating or 'no rating'} ({'not reached' if threshold is None else f'{threshold:g} %'})"


def _agrees(theirs: str, ours: str | None) -> str:
    """One episode a point cannot tell neighbouring bands apart."""
    if ours is None:
        return UNDECIDED
    apart = abs(_BANDS.index(theirs) - _BANDS.index(ours))
    return finding(apart == 0, apart > 1)


def rating_rows(verdict: Verdict) -> list[list[str]]:
    rows = []
    for method, published in THESIS.items():
        cells, findings = [method], []
        for agent, (threshold, rating) in zip(AGENTS, published, strict=True):
            ours = Results(verdict, agent).table.get(method)
            cells += [_cell(threshold, rating), _cell(ours["threshold_percent"], ours["rating"]) if ours else NOT_RUN]
            if ours and ours["chance_above_threshold"]:
                findings.append(UNDECIDED)
            else:
                findings.append(_agrees(rating, ours["rating"] if ours else None))
        rows.append([*cells, all_hold(findings)])
    return rows


def rating_cells(verdict: Verdict) -> Cells:
    """Return the table for the report. The finding follows the name, where a narrow screen still shows it."""
    headings, *rows = ([cells[0], cells[-1], *cells[1:-1]] for cells in (HEADINGS, *rating_rows(verdict)))
    return Cells(headings, {row[0]: row for row in rows})


def answer(verdict: Verdict) -> list[str]:
    """Whether the thesis's ratings were reproduced. The first sentence is the headline."""
    by_finding: dict[str, list[str]] = {CONFIRMED: [], CONTRADICTED: [], UNDECIDED: []}
    for method, *_, found in rating_rows(verdict):
        by_finding[found].append(method)
    counts = listed(f"{len(methods)} {found}" for found, methods in by_finding.items())
    extent = (
        "not all" if by_finding[CONTRADICTED] else "neither all refuted nor all" if by_finding[UNDECIDED] else "all"
    )
    return [
        f"The thesis's ratings of {len(THESIS)} methods are {extent} reproduced on our agents: {counts}.",
        *(f"{found.capitalize()}: {listed(methods)}." for found, methods in by_finding.items() if methods),
        "As in the thesis, each figure rests on one episode, which earns a rating but no ranking.",
    ]


def follows_the_thesis(verdict: Verdict) -> bool:
    """The thesis's agents under its protocol: one episode a point, from the start, with no random actions."""
    protocols = [played.protocol for name in AGENTS if name in verdict and (played := verdict[name].played)]
    its_own = all(each.games == 1 and not (each.lead_in or each.random_share) for each in protocols)
    return (
        bool(protocols)
        and its_own
        and not any(len(agent.findings) > 1 or not agent.played for agent in verdict.values())
    )


def ratings_text(verdict: Verdict) -> str:
    table = table_text(HEADINGS, rating_rows(verdict), left=len(HEADINGS))
    return (
        f"Figure 5.26 of the thesis beside ours:\n{table}\n{answer(verdict)[0]}\n"
        "There is no rating, and nothing is decided, where a random policy is above the threshold.\n"
    )
