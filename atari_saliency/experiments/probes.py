"""Run a user's code on a few fixed states before its stored blocks are reused, to learn what it reads and gives.

Both become part of the key of every block that runs this code. What it gives also covers files that we cannot see.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import at_a_time
from atari_saliency.core.files import array_digest
from atari_saliency.core.own_code import OwnFiles, own_files
from atari_saliency.environments.background import random_observations
from atari_saliency.experiments.agent_blocks import AgentBlock, MethodBlock
from atari_saliency.experiments.fitting import fitted_method
from atari_saliency.experiments.interface import Plan, result_of
from atari_saliency.experiments.practice import practice_of
from atari_saliency.experiments.references import AgentRef, MethodRef
from atari_saliency.methods.batch import Batch
from atari_saliency.results.late_files import late_files

STATES = 64
EXPLAINED = np.array([16, 40, 63])
"""Those of them that a method explains, in one batch."""
Reference = TypeVar("Reference", AgentRef, MethodRef)


@dataclass(frozen=True)
class Probed:
    answer: str
    files: OwnFiles


def _files_of(reference: AgentRef | MethodRef) -> OwnFiles:
    found = late_files(reference.own_entries) | own_files(reference.own_entries, reference.declared)
    return dict(sorted(found.items()))


def _fixed_states(agent: Agent) -> Batch:
    """Of a seeded random player."""
    seen = random_observations(agent.spec.game, STATES)
    memories = agent.blank_memories(STATES)
    memories[:, agent.spec.memory :] = seen.vectors
    actions = agent.best_actions(seen.observations, memories)
    return Batch(seen.observations, seen.previous, memories, actions, np.arange(STATES), actions)


@dataclass(frozen=True)
class AgentProbe(AgentBlock[Probed]):
    returns = Probed
    cache_folder = "probes"
    urgent = True
    volatile = True

    def run(self) -> Probed:
        agent = self.agent.load()
        states = _fixed_states(agent)
        size = at_a_time(agent.spec.game.layout.shape, STATES)
        outputs = [each for some in states.chunks(size) for each in agent.outputs(some.observations, some.memories)]
        answer = array_digest(states.observations, *outputs)
        return Probed(answer, _files_of(self.agent))


@dataclass(frozen=True)
class MethodProbe(MethodBlock[Probed]):
    returns = Probed
    cache_folder = "probes"
    urgent = True
    volatile = True

    def run(self) -> Probed:
        reference = self.method
        method = reference.load()
        answer = ""
        if reference.fit or not reference.learns:
            agent = self.agent.load()
            answer = array_digest(method(agent, _fixed_states(agent)[EXPLAINED]))
        of_fit = reference.fit.files if reference.fit else {}
        return Probed(answer, dict(sorted((of_fit | _files_of(reference)).items())))


def _probed(reference: Reference, probe: AgentBlock[Probed]) -> Plan[Reference]:
    if not reference.own_entries:
        return reference
    found = yield from result_of(probe)
    return replace(reference, identity=reference.identity.model_copy(update={"files": found.files}), probe=found.answer)


def probed_agent(agent: AgentRef) -> Plan[AgentRef]:
    return _probed(agent, AgentProbe(agent))


def ready_method(agent: AgentRef, method: MethodRef) -> Plan[MethodRef]:
    """With the agent's surroundings if it needs them, fitted if it learns, and probed if it is a user's."""
    if method.needs_surroundings:
        method = replace(method, surroundings=(yield from practice_of(agent)).surroundings)
    if method.learns:
        method = yield from _probed(method, MethodProbe(agent, method))
        method = yield from fitted_method(agent, method)
    return (yield from _probed(method, MethodProbe(agent, method)))
