"""The papers' claims about which method is better, under the papers' grey and under real fills."""

from typing import NamedTuple

from atari_saliency.evaluation.metrics import separated
from atari_saliency.evaluation.verdict import Verdict
from atari_saliency.reports.tables import shown

from .findings import NOT_RUN, UNDECIDED, Results, all_hold, finding
from .thesis import GRADIENT, PERTURBATION

HEADINGS = ("Claim", "Finding", "By return, per-pixel mode", "By decisions, real fills", "Decisions (and trust)")


class Ranked(NamedTuple):
    text: str
    agent: str
    method: str
    beats: tuple[str, ...]


def _others(method: str, family: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(other for other in family if other != method)


_THESIS = (
    ("LRP is the most correct of the eight methods", "lrp", _others("lrp", GRADIENT + PERTURBATION)),
    ("Among the gradient methods, use LRP", "lrp", _others("lrp", GRADIENT)),
    ("Vanilla gradients beats SmoothGrad and guided GradCAM", "vanilla_gradients", ("smoothgrad", "guided_gradcam")),
    ("RISE is the best perturbation method", "rise", _others("rise", PERTURBATION)),
)
CLAIMS = [
    *(Ranked(text, agent, method, beats) for text, method, beats in _THESIS for agent in ("agent2", "agent1")),
    *(
        Ranked("`advantage` is the most accurate of Yan's four", agent, "advantage", ("greydanus", "iyer", "sarfa"))
        for agent in ("a3c_breakout", "a3c_space_invaders")
    ),
]


def _by_score(claim: Ranked, verdict: Verdict) -> str:
    """One rival that played can contradict it. It takes all of them to confirm it."""
    results = Results(verdict, claim.agent)
    if claim.method not in results.table:
        return NOT_RUN
    return all_hold(results.beats(claim.method, other) if other in results.table else NOT_RUN for other in claim.beats)


def _by_decisions(claim: Ranked, benchmark: Verdict) -> tuple[str, str]:
    """The finding and the figures. The claim's own pairs are one family of tests."""
    agent = benchmark.get(claim.agent)
    names = (claim.method, *claim.beats)
    if not agent or any(agent.table.get(name, {}).get("decisions") is None for name in names):
        return NOT_RUN, "-"
    firm = separated(agent.comparisons["decisions"].against(claim.method, claim.beats))
    findings = [finding((claim.method, other) in firm, (other, claim.method) in firm) for other in claim.beats]
    figures = ", ".join(
        f"{name} {shown(agent.table[name]['decisions'])} ({shown(agent.table[name]['trust'])})" for name in names
    )
    return all_hold(findings), figures


def change(under_grey: str, *under_real_fills: str) -> str | None:
    """What the real fills make of a claim, in words. None if they decide nothing else."""
    decided = [found for found in dict.fromkeys(under_real_fills) if found not in (UNDECIDED, NOT_RUN)]
    if decided in ([], [under_grey]):
        return None
    return f"{under_grey} under grey, and {' or '.join(decided)} under real fills"


def ranking_rows(full: Verdict, benchmark: Verdict) -> tuple[list[list[str]], list[str]]:
    """The table, and a sentence for each claim that the real fills change."""
    rows = []
    changes = []
    for claim in CLAIMS:
        text = f"{claim.text} ({claim.agent})"
        under_grey = _by_score(claim, full)
        by_score = _by_score(claim, benchmark)
        by_decisions, figures = _by_decisions(claim, benchmark)
        rows.append([text, f"**{under_grey}**", by_score, by_decisions, figures])
        if changed := change(under_grey, by_score, by_decisions):
            changes.append(f"{text}: {changed}.")
    return rows, changes
