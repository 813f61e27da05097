"""The decisions test: delete what a map marks, as the closed loop does, and ask the agent again."""

from dataclasses import dataclass

import numpy as np
import scipy

from atari_saliency.agents.agent import Agent
from atari_saliency.experiments.agent_blocks import PASS_SECONDS, MethodBlock
from atari_saliency.experiments.maps import timed_maps
from atari_saliency.experiments.treatments import TREATMENTS
from atari_saliency.methods.batch import Batch
from atari_saliency.results.protocol import MAIN
from atari_saliency.results.records import Array


@dataclass(frozen=True)
class Changes:
    changed: Array
    """(states, percentages)."""
    effective: Array
    """The same shape: the share of the chosen pixels that the fill really changed."""
    passes: int
    seconds: float
    examples: Array
    """The maps of the states in `shown`."""


def policy_change(agent: Agent, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The chance that the action differs: 0 or 1 if greedy, else the total variation distance of the two policies."""
    if agent.spec.action_rule == "greedy":
        return (before.argmax(-1) != after.argmax(-1)).astype(float)
    first, second = (scipy.special.softmax(scores.astype(float), axis=-1) for scores in (before, after))
    return np.abs(first - second).sum(-1) / 2


@dataclass(frozen=True)
class Decisions(MethodBlock[Changes]):
    batch: Batch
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
            percents = np.full(len(batch), percent)
            treated = TREATMENTS[MAIN](batch.observations, made.maps, percents, batch.seeds, agent.spec.fill)
            changed.append(policy_change(agent, clean, agent.scores(treated.observations, batch.memories)))
            effective.append(treated.effective)
        examples = made.maps[list(self.shown)]
        return Changes(np.stack(changed, 1), np.stack(effective, 1), made.passes, made.seconds, examples)
