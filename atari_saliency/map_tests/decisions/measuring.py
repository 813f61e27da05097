"""The decisions test: delete what a map marks, as the closed loop does, and ask the agent again."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from atari_saliency.agents.agent import Agent
from atari_saliency.core.settings import Json
from atari_saliency.environments.background import off_background
from atari_saliency.environments.interface import Layout
from atari_saliency.experiments.agent_blocks import PASS_SECONDS, MethodBlock
from atari_saliency.experiments.interface import Plan, results_of
from atari_saliency.experiments.maps import TimedMaps, timed_maps
from atari_saliency.experiments.references import MethodRef
from atari_saliency.experiments.states import States
from atari_saliency.experiments.treatments import Treatment, refuse_empty_percentages
from atari_saliency.map_tests.assessment.measuring import Experiment, Measured, Testbed, shown_states
from atari_saliency.map_tests.decisions.records import DecisionsPlan
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.fills import Fill, background_of
from atari_saliency.methods.registry import find_method
from atari_saliency.results.records import Array


@dataclass(frozen=True)
class Changes:
    changed: Array
    """(states, percentages)."""
    effective: Array
    """The same shape: the share of the chosen pixels that the fill really changed."""
    made: TimedMaps
    """With only the maps of the states in `shown`."""


def policy_change(agent: Agent, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The chance that the action differs: 0 or 1 if greedy, else the total variation distance of the two policies."""
    if agent.spec.action_rule == "greedy":
        return (before.argmax(-1) != after.argmax(-1)).astype(float)
    first, second = (scipy.special.softmax(scores.astype(float), axis=-1) for scores in (before, after))
    return np.abs(first - second).sum(-1) / 2


@dataclass(frozen=True)
class DeleteAndAsk(MethodBlock[Changes]):
    batch: Batch
    fill: Fill
    percents: tuple[float, ...]
    shown: tuple[int, ...] = ()

    returns = Changes
    shelf = "decisions"

    @property
    def seconds(self) -> float:
        return len(self.batch) * (self.map_seconds + 2 * len(self.percents) * PASS_SECONDS)

    def run(self) -> Changes:
        agent = self.agent.load()
        batch = self.batch
        made = timed_maps(agent, self.method, batch)
        clean = agent.scores(batch.observations, batch.memories)
        changed = []
        effective = []
        for percent in self.percents:
            treated = Treatment(self.fill)(batch, made.maps, percent)
            changed.append(policy_change(agent, clean, agent.scores(treated.observations, batch.memories)))
            effective.append(treated.effective)
        return Changes(np.stack(changed, 1), np.stack(effective, 1), replace(made, maps=made.maps[list(self.shown)]))


class DecisionsExperiment(Experiment):
    plan = DecisionsPlan
    decisive_keys = ("percentages",)

    def refuse_misfit(self, plan: Json, layout: Layout, where: str) -> None:
        refuse_empty_percentages(plan["percentages"], layout.pixels, f"{where}percentages")

    def measure(self, testbed: Testbed, prepared: None, method: MethodRef, seeds: list[int]) -> Plan[Measured]:
        states = testbed.states_of(seeds)
        own, by_chance = yield [
            _changes(testbed, each, states) for each in (method, MethodRef.of(find_method("random")))
        ]
        games = testbed.games_of(seeds)
        by_game = [
            {
                "changed": own.changed[games == seed].mean(0).tolist(),
                "changed_by_chance": by_chance.changed[games == seed].mean(0).tolist(),
                "effective": own.effective[games == seed].mean(),
            }
            for seed in seeds
        ]
        spec = testbed.agent.spec
        off = np.concatenate(
            [off_background(spec.game, background_of(spec).level, each.observations) for each in states]
        )
        return Measured(by_game, {"off_background": off.mean()}, own.made)


def _changes(testbed: Testbed, method: MethodRef, states: list[States]) -> Plan[Changes]:
    fill = background_of(testbed.agent.spec)
    percents = DecisionsPlan.within(testbed.plan).percentages
    blocks = yield from results_of(
        DeleteAndAsk(testbed.agent, method, block.batch, fill, percents, () if index else shown_states(block))
        for index, block in enumerate(states)
    )
    return Changes(
        np.concatenate([block.changed for block in blocks]),
        np.concatenate([block.effective for block in blocks]),
        TimedMaps.joined([block.made for block in blocks]),
    )
