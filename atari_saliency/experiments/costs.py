"""How fast an agent and its environment are on this machine, and what a run will therefore cost."""

import time
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from atari_saliency.agents.spec import at_a_time
from atari_saliency.core.seeds import draws
from atari_saliency.experiments.agent_blocks import AgentBlock
from atari_saliency.experiments.interface import Plan, result_of
from atari_saliency.experiments.references import AgentRef, Speed

TIMED_STEPS = 40
TIMED_STATES = 8


@dataclass(frozen=True)
class TimeAgent(AgentBlock[Speed]):
    returns = Speed
    cache_folder = "probes"
    urgent = True
    volatile = True
    seconds = 0.0

    def run(self) -> Speed:
        agent = self.agent.load()
        environment = agent.spec.game
        length = None
        with closing(environment.open()) as game:
            game.reset(0)
            start = time.perf_counter()
            for action in environment.random_actions(draws(0, "timing"), TIMED_STEPS):
                if game.step(action).over:
                    length = game.steps
                    break
            stepping = (time.perf_counter() - start) / game.steps
            count = at_a_time(environment.layout.shape, TIMED_STATES)
            observations = np.stack([game.observation] * count)
            memories = agent.blank_memories(count)
            memories[:, agent.spec.memory :] = game.vectors
        times = []
        for _ in range(3):
            start = time.perf_counter()
            agent.outputs(observations, memories)
            times.append((time.perf_counter() - start) / count)
        return Speed(step=stepping + min(times), network_pass=min(times), episode_length=length)


def timed(agent: AgentRef) -> Plan[AgentRef]:
    return replace(agent, speed=(yield from result_of(TimeAgent(agent))))


class Cost(NamedTuple):
    seconds: float
    """On one core."""
    work: str
    """In words, as in "up to 500 steps"."""

    def sentence(self, cores: int) -> str:
        seconds = self.seconds / cores
        if seconds < 60:
            duration = "under a minute"
        elif seconds < 2 * 3600:
            duration = f"roughly {seconds / 60:.0f} min"
        else:
            duration = f"roughly {seconds / 3600:.0f} hours"
        on = "one core" if cores == 1 else f"{cores} cores"
        return f"This takes {duration} on {on}, less what the store holds already: {self.work}."
