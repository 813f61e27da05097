"""A method's maps of recorded states, and what they cost."""

import time
from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.experiments.agent_blocks import MethodBlock
from atari_saliency.experiments.interface import Plan, results_of
from atari_saliency.experiments.references import AgentRef, MethodRef
from atari_saliency.methods.batch import Batch
from atari_saliency.results.records import Array

BLOCK_STATES = 16


@dataclass(frozen=True)
class TimedMaps:
    maps: Array
    passes: int
    seconds: float
    """For all of the maps together, as are the passes."""

    @classmethod
    def joined(cls, parts: list["TimedMaps"]) -> "TimedMaps":
        maps = np.concatenate([part.maps for part in parts])
        return cls(maps, sum(part.passes for part in parts), sum(part.seconds for part in parts))


def _warmed_up(_: Agent) -> set[str]:
    """The methods that have already run on the agent in this process."""
    return set()


def timed_maps(agent: Agent, reference: MethodRef, batch: Batch) -> TimedMaps:
    method = reference.load()
    # A first call also traces graphs and imports libraries, which is no part of a map's cost.
    warmed_up = agent.once(_warmed_up)
    if repr(reference.identity) not in warmed_up:
        # On another image, or a method that remembers its probes would be charged for this slow call.
        method(agent, replace(batch[:1], observations=batch.observations[:1, ::-1].copy()))
        warmed_up.add(repr(reference.identity))
    passes = agent.passes
    clock = time.perf_counter() + agent.counter.saved_seconds
    maps = method(agent, batch)
    return TimedMaps(maps, agent.passes - passes, time.perf_counter() + agent.counter.saved_seconds - clock)


@dataclass(frozen=True)
class MapsOfStates(MethodBlock[TimedMaps]):
    batch: Batch

    returns = TimedMaps
    cache_folder = "maps"
    urgent = True

    @property
    def seconds(self) -> float:
        return len(self.batch) * self.map_seconds

    def run(self) -> TimedMaps:
        return timed_maps(self.agent.load(), self.method, self.batch)


def make_maps(agent: AgentRef, method: MethodRef, batch: Batch) -> Plan[TimedMaps]:
    blocks = [MapsOfStates(agent, method, part) for part in batch.chunks(BLOCK_STATES)]
    return TimedMaps.joined((yield from results_of(blocks)))
