"""Blocks of work on a finished agent."""

from dataclasses import dataclass

from atari_saliency.core.own_code import OwnFiles
from atari_saliency.experiments.interface import Block, Result
from atari_saliency.experiments.references import AgentRef, MethodRef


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
    def own_entries(self) -> list[tuple[str, ...]]:
        return [self.agent.own_entries] if self.agent.probe else []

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
    def own_entries(self) -> list[tuple[str, ...]]:
        """What a method opens while it learns is recorded with what it has learnt."""
        is_probed = self.method.probe and not self.method.learns
        return [*super().own_entries, self.method.own_entries] if is_probed else super().own_entries

    @property
    def storable(self) -> bool:
        return self.agent.is_identified and self.method.is_identified

    @property
    def map_seconds(self) -> float:
        return self.method.rough_passes(self.agent.spec) * self.agent.speed.network_pass
