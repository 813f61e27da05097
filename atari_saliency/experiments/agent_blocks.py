"""Blocks of work on a finished agent."""

from dataclasses import dataclass
from pathlib import Path

from atari_saliency.experiments.interface import Block, Result
from atari_saliency.experiments.references import AgentRef, MethodRef

STEP_SECONDS = 1e-3
PASS_SECONDS = 3e-4
"""Rough costs of a game's step and of a network pass. They order the work and weigh the progress bar."""


@dataclass(frozen=True)
class AgentBlock(Block[Result]):
    """Work on a finished agent. It can run on another machine."""

    agent: AgentRef

    @property
    def files(self) -> tuple[Path, ...]:
        """The user's files that must travel with it."""
        return self.agent.files

    @property
    def storable(self) -> bool:
        return self.agent.is_identified


@dataclass(frozen=True)
class MethodBlock(AgentBlock[Result]):
    method: MethodRef

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.agent.files, *self.method.files)

    @property
    def storable(self) -> bool:
        return self.agent.is_identified and self.method.is_identified

    @property
    def map_seconds(self) -> float:
        return self.method.rough_passes(self.agent.spec) * PASS_SECONDS
