"""One table over agents. The environment is the unit, so the agents that share one are averaged first."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.core.files import rounded
from atari_saliency.core.ranks import mean_of_known, rank_correlations
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import FEWEST_METHODS, Estimate, t_quantile
from atari_saliency.evaluation.assessment import ASSESSMENT_VERSIONS, TESTS
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.results import other_version
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.verdict import METRICS, AgentVerdict, Verdict
from atari_saliency.methods.references import Versions
from atari_saliency.methods.registry import BUILT_IN

FEWEST_ENVIRONMENTS = 3
"""An interval needs so many environments."""


class OrderAgreement(TypedDict):
    """Mean rank correlations of the methods' order, without the controls. None where there is no such pair."""

    between_games: float | None
    """The correlation between agents of different environments."""
    between_training_runs: float | None
    """Agents of one kind in one environment."""
    between_kinds: float | None
    """Agents in one environment that differ in their action rule, or in having a memory."""
    between_agents: list[tuple[str, str, float | None]]


@dataclass(frozen=True)
class Overall:
    """The ranking over all agents, in which each environment counts once."""

    environments: dict[str, list[str]]
    """Each one's agents."""
    metrics: list[Metric]
    table: dict[str, Json]
    """Best first."""
    incomplete: dict[str, Json]
    """The rows that lack `trust` on some agent, each over its `agents` that have one. No rank compares with those."""
    agreement: OrderAgreement

    @property
    def leader(self) -> str | None:
        """The first row that is no control."""
        return next((name for name, row in self.table.items() if not row["control"]), None)


def mean_over_environments(values: np.ndarray, metric: Metric = TRUST) -> Estimate:
    """Return the mean with a t interval, which covers other environments like these and the noise within each."""
    mean = float(values.mean())
    if len(values) < FEWEST_ENVIRONMENTS:
        return Estimate(mean)
    half = t_quantile(len(values)) * float(values.std(ddof=1)) / np.sqrt(len(values))
    return Estimate(mean, max(metric.range[0], mean - half), min(metric.range[1], mean + half))


def _kind(agent: AgentVerdict) -> tuple[str, bool]:
    assessment = agent.findings[TRUST.name].fullest
    return assessment.action_rule, assessment.recurrent


def _correlation(first: list[float], second: list[float]) -> float:
    if len(first) < FEWEST_METHODS:
        return np.nan
    return float(rank_correlations(np.array([first]), np.array([second]))[0])


def _agreement(agents: Verdict, table: dict[str, Json]) -> OrderAgreement:
    methods = [name for name, row in table.items() if not row["control"]]
    of_agent = {name: [agent.table[method][TRUST.name] for method in methods] for name, agent in agents.items()}
    environments = dict.fromkeys(agent.environment for agent in agents.values())
    of_environment = [[table[method]["by_game"][each] for method in methods] for each in environments]
    pairs = {(a, b): _correlation(of_agent[a], of_agent[b]) for a, b in combinations(agents, 2)}

    def within_one(same_kind: bool) -> float | None:
        neighbours = [(a, b) for a, b in pairs if agents[a].environment == agents[b].environment]
        chosen = [pairs[a, b] for a, b in neighbours if (_kind(agents[a]) == _kind(agents[b])) == same_kind]
        return mean_of_known(np.array(chosen))

    return OrderAgreement(
        between_games=mean_of_known(np.array([_correlation(*two) for two in combinations(of_environment, 2)])),
        between_training_runs=within_one(same_kind=True),
        between_kinds=within_one(same_kind=False),
        between_agents=[(a, b, None if np.isnan(value) else value) for (a, b), value in pairs.items()],
    )


def _means(agents: Verdict, groups: Iterable[list[str]], name: str, key: str) -> np.ndarray:
    return np.array([np.array([agents[agent].table[name][key] for agent in group], float).mean() for group in groups])


def _row(agents: Verdict, environments: dict[str, list[str]], metrics: list[Metric], name: str) -> Json:
    def by_environment(key: str) -> np.ndarray:
        """Without the agents on which no row has that figure, such as `things` where we know no objects."""
        having = [[each for each in group if METRICS[key].is_in(agents[each].table)] for group in environments.values()]
        return _means(agents, filter(None, having), name, key)

    row: Json = {}
    for metric in metrics:
        values = by_environment(metric.name)
        estimate = (
            Estimate(None) if np.isnan(values).any() or not len(values) else mean_over_environments(values, metric)
        )
        row |= dict(zip(metric.keys, estimate, strict=True))
    leading = by_environment(TRUST.name)
    return row | {
        "by_game": dict(zip(environments, leading.tolist(), strict=True)),
        "worst_game": list(environments)[leading.argmin()],
        "passes": float(_means(agents, environments.values(), name, "passes").mean()),
        "control": next(iter(agents.values())).table[name]["control"],
    }


def _by_environment(agents: Verdict) -> dict[str, list[str]]:
    environments: dict[str, list[str]] = {}
    for name, agent in agents.items():
        environments.setdefault(agent.environment, []).append(name)
    return environments


def _incomplete_row(agents: Verdict, metrics: list[Metric], name: str) -> Json:
    having = {key: agent for key, agent in agents.items() if agent.table.get(name, {}).get(TRUST.name) is not None}
    return _row(having, _by_environment(having), metrics, name) | {"agents": len(having)}


def over_agents(verdict: Verdict, without: Collection[str] = ()) -> Overall | None:
    """Rank over the agents outside the environments in `without`, if at least two have the leading figure."""
    agents = {
        name: each for name, each in verdict.items() if TRUST.is_in(each.table) and each.environment not in without
    }
    # No mean may mix versions. Those agents count whose tests are the newest.
    newest = max((each.versions for each in agents.values()), key=_assessed_versions, default={})
    agents = {name: each for name, each in agents.items() if not other_version(_shared(each.versions), newest)}
    if len(agents) < 2:
        return None
    environments = _by_environment(agents)
    metrics = [TRUST, *(metric for test in TESTS for metric in test.metrics)]
    led = [[name for name, row in agent.table.items() if row[TRUST.name] is not None] for agent in agents.values()]
    names = list(dict.fromkeys(name for rated in led for name in rated))
    table = {name: _row(agents, environments, metrics, name) for name in names if all(name in rated for rated in led)}
    table = dict(sorted(table.items(), key=lambda item: [metric.badness(item[1]) for metric in metrics]))
    incomplete = {name: _incomplete_row(agents, metrics, name) for name in names if name not in table}
    return Overall(environments, metrics, rounded(table), rounded(incomplete), rounded(_agreement(agents, table)))


def _shared(versions: Versions) -> Versions:
    return {test: version for test, version in versions.items() if test in ASSESSMENT_VERSIONS}


def _assessed_versions(versions: Versions) -> int:
    return sum(_shared(versions).values())


def with_every_row(verdict: Verdict, overall: Overall | None) -> Overall | None:
    """Return the table without the agents for which some rows have no meaning, as with continuous actions."""
    if not overall or not overall.incomplete:
        return None

    def has_all(agent: AgentVerdict) -> bool:
        return all(agent.table.get(name, {}).get(TRUST.name) is not None for name in overall.incomplete)

    return over_agents({name: agent for name, agent in verdict.items() if has_all(agent)})


def without_tuning(verdict: Verdict) -> tuple[str, Overall] | None:
    """Return a method that we tuned, and the table without the environments that we tuned it on.

    Any claim that it is the best rests on that table.
    """
    assessed = {agent.environment for agent in verdict.values() if TRUST.is_in(agent.table)}
    for name, method in BUILT_IN.items():
        others = over_agents(verdict, without=method.tuned_on) if assessed & set(method.tuned_on) else None
        if others and name in others.table:
            return name, others
    return None
