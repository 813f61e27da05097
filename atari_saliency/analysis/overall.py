"""One table over agents, checkpoints and games. The game is the unit, so a game's agents are averaged first."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis.checks import FEWEST_METHODS
from atari_saliency.analysis.statistics import Estimate, t_quantile
from atari_saliency.analysis.verdict import AgentVerdict, Verdict
from atari_saliency.core.files import rounded
from atari_saliency.results.ranks import mean_of_known, rank_correlations

FEWEST_TITLES = 3
"""Of Atari games, for an interval."""
OUR_METHOD = "verified_gradients"
TUNING_GAMES = ("breakout", "space_invaders")


class OverallRow(TypedDict):
    trust: float
    trust_low: float | None
    trust_high: float | None
    decisions: float
    twins: float
    by_game: dict[str, float]
    worst_game: str
    passes: float
    control: bool


class OrderAgreement(TypedDict):
    """Mean rank correlations of the methods' `trust`, without the controls. None where there is no such pair."""

    between_games: float | None
    between_training_runs: float | None
    """Agents of one kind on one game."""
    between_kinds: float | None
    """Agents on one game that differ in their action rule, or in having a memory."""
    between_agents: list[tuple[str, str, float | None]]


@dataclass(frozen=True)
class Overall:
    games: dict[str, list[str]]
    """Each game's agents."""
    table: dict[str, OverallRow]
    """Best first."""
    incomplete: list[str]
    """Rows that lack a `trust` on some agent. A mean over other games could not be compared, so they get none."""
    agreement: OrderAgreement


def mean_over_titles(values: np.ndarray) -> Estimate:
    """With a t interval, which covers other games like these as well as the noise within each."""
    mean = float(values.mean())
    if len(values) < FEWEST_TITLES:
        return Estimate(mean)
    half = t_quantile(len(values)) * float(values.std(ddof=1)) / np.sqrt(len(values))
    return Estimate(mean, max(0.0, mean - half), min(1.0, mean + half))


def _kind(agent: AgentVerdict) -> tuple[str, bool]:
    assert agent.trust
    assessment = next(iter(agent.trust.assessments.values()))
    return assessment.action_rule, assessment.recurrent


def _correlation(first: list[float], second: list[float]) -> float:
    return (
        float(rank_correlations(np.array([first]), np.array([second]))[0]) if len(first) >= FEWEST_METHODS else np.nan
    )


def _agreement(agents: Verdict, table: dict[str, OverallRow]) -> OrderAgreement:
    methods = [name for name, row in table.items() if not row["control"]]
    of_agent = {name: [agent.table[method]["trust"] or 0.0 for method in methods] for name, agent in agents.items()}
    games = dict.fromkeys(agent.game for agent in agents.values())
    of_game = [[table[method]["by_game"][game] for method in methods] for game in games]
    pairs = {(a, b): _correlation(of_agent[a], of_agent[b]) for a, b in combinations(agents, 2)}

    def within_a_game(same_kind: bool) -> float | None:
        return mean_of_known(
            np.array(
                [
                    correlation
                    for (a, b), correlation in pairs.items()
                    if agents[a].game == agents[b].game and (_kind(agents[a]) == _kind(agents[b])) == same_kind
                ]
            )
        )

    return OrderAgreement(
        between_games=mean_of_known(np.array([_correlation(*two) for two in combinations(of_game, 2)])),
        between_training_runs=within_a_game(same_kind=True),
        between_kinds=within_a_game(same_kind=False),
        between_agents=[(a, b, None if np.isnan(value) else value) for (a, b), value in pairs.items()],
    )


def _row(agents: Verdict, games: dict[str, list[str]], name: str) -> OverallRow:
    def by_game(key: str) -> np.ndarray:
        return np.array([np.mean([agents[agent].table[name].get(key) for agent in own]) for own in games.values()])  # type: ignore[arg-type]

    trust = by_game("trust")
    estimate = mean_over_titles(trust)
    return OverallRow(
        trust=float(trust.mean()),
        trust_low=estimate.low,
        trust_high=estimate.high,
        decisions=float(by_game("decisions").mean()),
        twins=float(by_game("twins").mean()),
        by_game=dict(zip(games, trust.tolist(), strict=True)),
        worst_game=list(games)[trust.argmin()],
        passes=float(by_game("passes").mean()),
        control=next(iter(agents.values())).table[name]["control"],
    )


def over_agents(verdict: Verdict, without_games: Collection[str] = ()) -> Overall | None:
    """None unless at least two agents have `trust`."""
    agents = {name: agent for name, agent in verdict.items() if agent.has_trust and agent.game not in without_games}
    if len(agents) < 2:
        return None
    games: dict[str, list[str]] = {}
    for name, agent in agents.items():
        games.setdefault(agent.game, []).append(name)
    trusted = [[name for name, row in agent.table.items() if row["trust"] is not None] for agent in agents.values()]
    names = list(dict.fromkeys(name for own in trusted for name in own))
    table = {name: _row(agents, games, name) for name in names if all(name in own for own in trusted)}
    table = dict(sorted(table.items(), key=lambda item: (-item[1]["trust"], -item[1]["decisions"])))
    return Overall(
        games, rounded(table), [name for name in names if name not in table], rounded(_agreement(agents, table))
    )


def on_untuned_games(verdict: Verdict) -> Overall | None:
    """The table without the games that our own method was tuned on. Any claim that it is the best rests on this."""
    has_tuning_games = any(agent.game in TUNING_GAMES and agent.has_trust for agent in verdict.values())
    others = over_agents(verdict, without_games=TUNING_GAMES) if has_tuning_games else None
    return others if others and OUR_METHOD in others.table else None
