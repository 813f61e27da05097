"""Ask a user's code for one result before its stored blocks are reused: it may read a file that nobody declared.

The answer's digest becomes part of the key of every block that runs this code.
"""

from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.files import array_digest
from atari_saliency.experiments.agent_blocks import AgentBlock, MethodBlock
from atari_saliency.experiments.interface import Plan, result_of
from atari_saliency.experiments.references import AgentRef, MethodRef
from atari_saliency.games.emulator import random_frames
from atari_saliency.methods.batch import Batch

STATES = 64


def _fixed_states(spec: AgentSpec) -> np.ndarray:
    """Observations of a seeded random player."""
    frames = random_frames(spec.game, STATES + spec.game.stack - 1)
    return np.lib.stride_tricks.sliding_window_view(frames, spec.game.stack, axis=0).copy()


@dataclass(frozen=True)
class AgentProbe(AgentBlock[str]):
    returns = str
    shelf = "probes"
    urgent = True
    volatile = True

    def run(self) -> str:
        observations = _fixed_states(self.agent.spec)
        return array_digest(observations, *self.agent.load().outputs(observations))


@dataclass(frozen=True)
class MethodProbe(MethodBlock[str]):
    returns = str
    shelf = "probes"
    urgent = True
    volatile = True

    def run(self) -> str:
        agent = self.agent.load()
        before, state = np.split(_fixed_states(agent.spec)[STATES // 2 : STATES // 2 + 2], 2)
        action = agent.outputs(state).scores.argmax(-1)
        batch = Batch(state, before[..., -1], agent.blank_memories(1), action, np.zeros(1, int), action)
        return array_digest(self.method.load()(agent, batch))


def probed_agent(agent: AgentRef) -> Plan[AgentRef]:
    if not agent.runs_own_code:
        return agent
    return replace(agent, probe=(yield from result_of(AgentProbe(agent))))


def probed_method(agent: AgentRef, method: MethodRef) -> Plan[MethodRef]:
    if not method.runs_own_code:
        return method
    return replace(method, probe=(yield from result_of(MethodProbe(agent, method))))
