"""What an audit measured on one agent, in one file that stands on its own."""

from dataclasses import dataclass, field
from typing import Literal

from atari_saliency.agents.references import AgentIdentity
from atari_saliency.auditing.parts import Kind
from atari_saliency.core.records import Array, Record, ResultFile
from atari_saliency.core.settings import Json, only_if_set

VERSION = 2
"""Raise it whenever an audit's numbers change."""
PHASES = ("first quarter", "second quarter", "third quarter", "last quarter")


class PartInEpisode(Record):
    """One part, or one group of parts, in one episode. Version 1 recorded only the first three fields."""

    changed: float
    """The sum, over the episode's sampled states, of how far the action changed."""
    differing: int
    """The sampled states in which the agent really got something else."""
    score: float | None = None
    """The return with the change made at every step, or None if this episode was not played so."""
    first_change: int | None = None
    """The first step at which that changed the action."""
    unchanged_steps: int | None = None
    """Where the action never changed, the number of steps at which the agent really got something else."""
    is_cut: bool | None = None
    """True if the step limit cut the changed episode."""
    edits: int | None = None
    failed_edits: int | None = None
    """For an object, how many edits were tried, and how many of them could not be isolated."""
    by_phase: tuple[float, ...] | None = None
    """From recordings, `changed` within each of PHASES."""
    by_dimension: tuple[float, ...] | None = None
    """`changed` for each dimension of the action alone, if it has several."""


class AuditedEpisode(Record):
    """All that an audit has measured in one episode."""

    seed: int
    states: int
    undisturbed: float
    chance: float
    """These two, and the parts' scores, are returns in which every Atari reward counts as +1 or -1."""
    returns: tuple[float, float] | None = None
    """The agent's and the random policy's, as the environment gave them."""
    steps: int | None = None
    end: str | None = None
    """Why it ended, as in a Trajectory. Version 1 recorded none of these three fields."""
    phase_states: tuple[int, ...] | None = None
    """From recordings, the sampled states in each of PHASES."""
    unlike_recorded: float | None = None
    """How far the policy's own action lies from the recorded one, on average and on the scale of `changes`."""
    parts: dict[str, PartInEpisode]
    groups: list[PartInEpisode] = []


class PartFacts(Record):
    """What a part is, and how it was changed."""

    kind: Kind
    change: str
    box: tuple[int, int, int, int] | None = None
    entry: str | None = only_if_set(None)
    """The image that a region lies in, unless that is the first."""
    length: int | None = None
    """The steps that a shortened hidden state remembers."""
    alpha_share: float = 1.0
    """The share of the 5 % that its score may spend, since it could also have stopped at another number of episodes."""
    failure: str | None = None
    """The commonest reason for which an edit of this object failed. It completes "the edit ..."."""


class Group(Record):
    """Parts that each pass alone, and were then changed together."""

    members: list[str]
    is_suspect: bool
    """They are the ones that tipped the action when a larger group was changed."""
    failure: str | None = None


class AuditResult(ResultFile):
    """One agent's audit, as it is stored."""

    FORMAT = 3
    FOLDER = "audits"
    SECTION = "audit"

    version: int
    agent: AgentIdentity
    step: int | None = None
    """Of its training, if it is one of several checkpoints."""
    plan: Json
    companions: int = 0
    """The other agents whose episodes gave some of its states."""
    is_continuous: bool
    clips_rewards: bool
    frame_shape: tuple[int, int] | None = None
    further_shapes: dict[str, tuple[int, int]] = only_if_set({})
    """The frame's shape of each further image."""
    action_dimensions: tuple[str, ...] = only_if_set(())
    recorded: Literal["episodes", "segments"] | None = only_if_set(None)
    """What its `games` are, if they come from recordings. Their returns are then all 0, and mean nothing."""
    parts: dict[str, PartFacts]
    groups: list[Group] = []
    games: list[AuditedEpisode]

    @property
    def settings(self) -> Json:
        return self.plan

    def shape_of(self, part: str) -> tuple[int, int] | None:
        """Return the shape of the frame that a region lies in."""
        return self.further_shapes.get(self.parts[part].entry or "", self.frame_shape)

    @property
    def cut_episodes(self) -> int | None:
        """How many the step limit cut, or None if that was not recorded."""
        ends = [episode.end for episode in self.games]
        return None if None in ends else ends.count("limit")


@dataclass(frozen=True)
class Example:
    """One real state before and after a part's change. The images are grey or RGB."""

    before: Array
    after: Array
    actions: tuple[str, str]
    moved: float
    """How far the action changed."""
    seed: int
    step: int


@dataclass(frozen=True)
class Pictures:
    """The images that an audit's page shows."""

    examples: dict[str, Example]
    """By part, for those that made a difference to some state."""
    frame: Array
    """A state to draw the regions on."""
    further_frames: dict[str, Array] = field(default_factory=dict)
    """The same for each further image."""


@dataclass(frozen=True)
class Audited:
    """An audit's result with its images."""

    result: AuditResult
    pictures: Pictures | None = None
    """A study's files of results hold none."""
