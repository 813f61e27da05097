"""Blocks of work on a finished agent."""

from dataclasses import dataclass

from atari_saliency.core.own_code import OwnFiles
from atari_saliency.experiments.interface import Block, Result
from atari_saliency.experiments.references import AgentRef, MethodRef

STEP_SECONDS = 1e-3
PASS_SECONDS = 3e-4
"""Rough costs of a game's step and of a network pass. They order the work and weigh the progress bar."""


@dataclass(frozen=True)
class AgentBlock(Block[Result]):
    agent: AgentRef

    @property
    def travels(self) -> bool:
        return not self.volatile

    @property
    def own_files(self) -> OwnFiles:
        return self.agent.identity.files

    @property
    def storable(self) -> bool:
        return self.agent.is_identified


@dataclass(frozen=True)
class MethodBlock(AgentBlock[Result]):
    method: MethodRef

    @property
    def own_files(self) -> OwnFiles:
        return self.agent.identity.files | self.method.identity.files

    @property
    def storable(self) -> bool:
        return self.agent.is_identified and self.method.is_identified

    @property
    def map_seconds(self) -> float:
        return self.method.rough_passes(self.agent.spec) * PASS_SECONDS
