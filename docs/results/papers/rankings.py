"""The papers' claims about which method is better, by closed-loop deletion and by the decisions test."""

from contextlib import suppress
from typing import NamedTuple

from atari_saliency.analysis.pairs import separated
from atari_saliency.map_tests.interface import Verdict

from .findings import NOT_RUN, UNDECIDED, Results, RowMissing, all_hold, finding
from .thesis import GRADIENT, PERTURBATION

HEADINGS = ("Claim", "By score", "By decisions", "Decisions (and trust)", "Finding")
REPLAYED = "a3c_space_invaders"
"""Its stretch in `full` was too short to decide anything, so its scores come from `benchmark`."""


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
        for agent in ("a3c_breakout", REPLAYED)
    ),
]


def _by_score(claim: Ranked, verdict: Verdict) -> str:
    with suppress(RowMissing):
        return Results(verdict, claim.agent).best_among(claim.method, claim.beats)[1]
    return NOT_RUN


def _by_decisions(claim: Ranked, benchmark: Verdict) -> tuple[str, str]:
    """The finding and the figures. The claim's own pairs are one family of tests."""
    agent = benchmark.get(claim.agent)
    names = (claim.method, *claim.beats)
    if not agent or any(agent.table.get(name, {}).get("trust") is None for name in names):
        return NOT_RUN, "-"
    firm = separated(agent.comparisons["decisions"].against(claim.method, claim.beats))
    findings = [finding((claim.method, other) in firm, (other, claim.method) in firm) for other in claim.beats]
    figures = ", ".join(
        f"{name} {agent.table[name]['decisions']:.2f} ({agent.table[name]['trust']:.2f})" for name in names
    )
    return all_hold(findings), figures


def joined(by_score: str, by_decisions: str) -> tuple[str, str]:
    """The finding, and what it rests on."""
    score_decides = by_score not in (UNDECIDED, NOT_RUN)
    decisions_decide = by_decisions not in (UNDECIDED, NOT_RUN)
    if score_decides and decisions_decide and by_score != by_decisions:
        return UNDECIDED, ": the two tests conflict"
    if score_decides:
        return by_score, ""
    return (by_decisions, " by decisions alone") if decisions_decide else (UNDECIDED, "")


def ranking_rows(full: Verdict, benchmark: Verdict) -> tuple[list[list[str]], int]:
    """The table, and how many of its claims are decided."""
    rows = []
    decided = 0
    for claim in CLAIMS:
        by_score = _by_score(claim, benchmark if claim.agent == REPLAYED else full)
        by_decisions, figures = _by_decisions(claim, benchmark)
        found, basis = joined(by_score, by_decisions)
        decided += found != UNDECIDED
        rows.append([f"{claim.text} ({claim.agent})", by_score, by_decisions, figures, f"**{found}**{basis}"])
    return rows, decided
