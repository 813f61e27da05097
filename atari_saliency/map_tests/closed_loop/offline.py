"""Checks on recorded states alone: cheap, but the agent never has to live with its choices."""

from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.randomised import randomised, weighted_layers
from atari_saliency.core.files import rounded
from atari_saliency.core.seeds import draws
from atari_saliency.experiments.action_change import ActionChange
from atari_saliency.experiments.agent_blocks import AgentBlock, MethodBlock
from atari_saliency.experiments.fitting import fit_to_other
from atari_saliency.experiments.interface import Block, Plan
from atari_saliency.experiments.practice import action_change_for, practice_states
from atari_saliency.experiments.references import MethodRef
from atari_saliency.experiments.treatments import Treatment
from atari_saliency.map_tests.closed_loop.deleted_games import Deletion
from atari_saliency.map_tests.closed_loop.protocol import MAIN, TREATMENT_NAMES, treatment
from atari_saliency.map_tests.closed_loop.records import Offline, OfflinePoint, Randomised, Stability
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.interface import output_weights
from atari_saliency.results.ranks import mean_rank_correlation

CHECK_STATES = 32
"""The checks that need new maps use at most this many states."""
NOISE_LEVELS = 2


@dataclass(frozen=True)
class OfflineCurve(AgentBlock[list[OfflinePoint]]):
    batch: Batch
    maps: np.ndarray
    treatment: Treatment
    percents: tuple[float, ...]
    change: ActionChange

    returns = list[OfflinePoint]
    cache_folder = "checks"

    @property
    def seconds(self) -> float:
        return 2 * len(self.batch) * len(self.percents) * self.agent.speed.network_pass

    def run(self) -> list[OfflinePoint]:
        agent = self.agent.load()
        batch = self.batch
        weights = output_weights(agent, batch.actions, "score")
        clean = agent.scores(batch.observations, batch.memories)
        curve = []
        for percent in self.percents:
            treated = self.treatment(batch, self.maps, percent)
            scores = agent.scores(treated.observations, batch.memories)
            drop = rounded(((clean - scores) * weights).sum(-1).mean())
            before, after = (agent.spec.masked(each, batch.memories) for each in (clean, scores))
            changed = rounded(self.change.of_best(agent.spec, before, after).mean())
            curve.append(OfflinePoint(percent=percent, drop=drop, actions_changed=changed))
        return curve


@dataclass(frozen=True)
class RandomisationCheck(MethodBlock[list[Randomised]]):
    """Cascading randomisation (Adebayo et al., 2018): how much of a map's magnitude survives, from the top down."""

    batch: Batch
    maps: np.ndarray
    practice: Batch | None = None
    """A method that learns does so anew for each randomised agent, on these states."""

    returns = list[Randomised]
    cache_folder = "checks"

    @property
    def seconds(self) -> float:
        return 5 * (0.3 + len(self.batch) * self.map_seconds)

    def run(self) -> list[Randomised]:
        graph = self.agent.load().network.graph
        names = weighted_layers(graph)[::-1]
        curve = []
        for depth, name in enumerate(names, 1):
            scrambled = Agent.from_graph(self.agent.spec, randomised(graph, names[:depth]))
            maps = self._fitted(scrambled).load()(scrambled, self.batch)
            correlation = mean_rank_correlation(np.abs(self.maps), np.abs(maps))
            curve.append(Randomised(down_to=name, correlation=rounded(correlation)))
        return curve

    def _fitted(self, agent: Agent) -> MethodRef:
        if self.practice is None:
            return self.method
        return replace(self.method, fit=fit_to_other(agent, self.method, self.practice))


@dataclass(frozen=True)
class StabilityCheck(MethodBlock[Stability]):
    """The maps' rank correlation under noise of two grey levels, on the states whose action it leaves alone."""

    batch: Batch
    maps: np.ndarray

    returns = Stability
    cache_folder = "checks"

    @property
    def seconds(self) -> float:
        return len(self.batch) * self.map_seconds

    def run(self) -> Stability:
        agent = self.agent.load()
        batch = self.batch
        shape = batch.observations.shape[1:]
        noise = [draws(seed, "stability").integers(-NOISE_LEVELS, NOISE_LEVELS + 1, shape) for seed in batch.seeds]
        noisy = replace(batch, observations=np.clip(batch.observations + noise, 0, 255).astype(np.uint8))
        same = np.arange(len(batch))
        if not agent.spec.game.is_continuous:
            same = same[agent.best_actions(noisy.observations, noisy.memories) == batch.actions]
        if not len(same):
            return Stability(states=0, correlation=None)
        correlation = mean_rank_correlation(self.maps[same], self.method.load()(agent, noisy[same]))
        return Stability(states=len(same), correlation=rounded(correlation))


def check_offline(deletion: Deletion, batch: Batch, maps: np.ndarray) -> Plan[Offline]:
    agent = deletion.agent
    method = deletion.method
    checks = deletion.plan.offline_checks
    protocol = deletion.protocol
    change = yield from action_change_for(
        agent, protocol.merge_actions, protocol.seeds, protocol.lead_in + protocol.step_limit
    )
    tests = [test for test in TREATMENT_NAMES if test == MAIN or test in checks]
    blocks: dict[str, Block] = {
        test: OfflineCurve(agent, batch, maps, treatment(test, deletion.fill), tuple(deletion.percents()), change)
        for test in tests
    }
    few = np.unique(np.linspace(0, len(batch) - 1, CHECK_STATES).astype(int))
    if "randomisation" in checks:
        practice = (yield from practice_states(agent)) if method.learns else None
        blocks["randomisation"] = RandomisationCheck(agent, method, batch[few], maps[few], practice)
    if "stability" in checks:
        blocks["stability"] = StabilityCheck(agent, method, batch[few], maps[few])
    found = dict(zip(blocks, (yield list(blocks.values())), strict=True))
    return Offline(
        states=len(batch),
        curves={test: found[test] for test in tests},
        randomisation=found.get("randomisation", []),
        stability=found.get("stability"),
    )
