"""What an audit measured on one agent, in one file that stands on its own."""

from dataclasses import dataclass

from atari_saliency.auditing.parts import Kind
from atari_saliency.core.settings import Json
from atari_saliency.results.provenance import AgentIdentity
from atari_saliency.results.records import Array, Record
from atari_saliency.results.result_files import ResultFile

VERSION = 1
"""Raise it whenever an audit's numbers change."""


class PartGame(Record):
    changed: float
    """The sum, over the game's states, of how far the action changed."""
    differing: int
    """The states in which the agent really got something else."""
    score: float | None = None
    """None if this game was not played with the part changed."""


class AuditGame(Record):
    """In Atari, scores are clipped."""

    seed: int
    states: int
    undisturbed: float
    chance: float
    parts: dict[str, PartGame]


class PartFacts(Record):
    kind: Kind
    change: str
    box: tuple[int, int, int, int] | None = None
    length: int | None = None
    """Of a memory."""


class AuditResult(ResultFile):
    FORMAT = 1

    version: int
    agent: AgentIdentity
    step: int | None = None
    """Of its training, if it is one of several checkpoints."""
    plan: Json
    companions: int = 0
    """The other agents whose games gave some of its states."""
    is_continuous: bool
    clips_rewards: bool
    parts: dict[str, PartFacts]
    games: list[AuditGame]


@dataclass(frozen=True)
class Example:
    """One real state before and after a part's change. Pictures are grey or RGB."""

    before: Array
    after: Array
    actions: tuple[str, str]
    moved: float
    """How far the action changed."""


@dataclass(frozen=True)
class Audited:
    result: AuditResult
    examples: dict[str, Example]
    """By part, for those that made a difference to some state."""
    frame: Array
    """A state to draw the regions on."""
