"""One episode as it was played, step by step, with maps of chosen steps and what might have happened instead."""

import sys
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import play
from atari_saliency.environments.gym.inspection import rechecked
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import Action, EnvironmentSpec
from atari_saliency.environments.rollout import Intervention, Recorder, Trajectory, Turn
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import RecordedStates, spread_evenly

MOST_SHOWN_STEPS = 4_000
"""That get maps, and of a what-if. Memory and a page's size grow with them."""


@dataclass(frozen=True, eq=False)
class RecordedEpisode(Trajectory):
    """A trajectory with all of its states."""

    states: RecordedStates

    @property
    def has_lives(self) -> bool:
        """Whether the environment counts lives at all."""
        return bool(self.lives.any())


def record_episode(
    agent: Agent, rules: Rules, seed: int, *interventions: Intervention, **options: Any
) -> RecordedEpisode:
    """Play one episode, and keep all of its states. The options are those of `rollout`."""
    recorder = Recorder()
    (trajectory,) = play(agent, rules, [seed], recorder, *interventions, **options)
    return RecordedEpisode(**vars(trajectory), states=recorder.states(trajectory))


def on_own_episodes(agent: Agent, steps: int) -> Agent:
    """Return an agent with recordings so that a seed is an episode's number in them, and any other as it is."""
    if not agent.spec.game.recorded_episodes:
        return agent
    environment = agent.spec.game.model_copy(update={"watched_steps": steps})
    return agent.with_spec(agent.spec.model_copy(update={"game": environment}))


def record_some_states(agent: Agent, rules: Rules, seed: int, count: int) -> RecordedStates:
    """Return states that are spread over one episode. Of a recorded episode, only those are read."""
    agent = on_own_episodes(agent, rules.step_limit)
    environment = agent.spec.game
    limit = environment.steps_for(rules.step_limit, count)
    episode = record_episode(agent, rules.up_to(limit), seed)
    states = episode.states[spread_evenly(count, len(episode))]
    return replace(states, steps=np.array([environment.place_of(seed, step, limit)[1] for step in states.steps]))


@dataclass(frozen=True)
class HoldAction(Intervention):
    """Plays one action in place of the policy's, before the step `until`."""

    action: Action
    until: int

    def actions(self, turn: Turn, chosen: np.ndarray) -> np.ndarray:
        return np.array([self.action]) if turn.environments[0].steps < self.until else chosen


@dataclass(frozen=True)
class Outcome:
    """What a stretch of an episode brought."""

    score: float
    lost_lives: list[int]
    """The steps at which a life was lost."""
    ended: int | None = None
    """The episode's last step, if that lies in the stretch."""

    @classmethod
    def of(cls, episode: RecordedEpisode, start: int, stop: int) -> "Outcome":
        """Return the outcome of an episode's steps from `start` up to `stop`."""
        within = (start <= episode.steps) & (episode.steps < stop)
        lost_lives = [step for step in episode.lost_lives.tolist() if start <= step < stop]
        ended = int(episode.steps[-1]) if episode.end == "over" and within[-1] else None
        return cls(float(episode.rewards[within].sum()), lost_lives, ended)


@dataclass(frozen=True)
class Setback:
    """A lost life or a negative reward. The next three are None where nothing was found that avoids it."""

    step: int
    last_chance: int | None = None
    action: str | tuple[float, ...] | None = None
    hold: int | None = None
    """For how many steps that action is played."""
    last_active: int = 0
    """The last step up to it on which some action has an effect."""
    is_last: bool = False
    """Every later step was tried in vain. Otherwise the search ran out of time."""

    @property
    def moment(self) -> int:
        """The step at which to look for its cause."""
        return self.last_active if self.last_chance is None else self.last_chance


@dataclass(frozen=True)
class WhatIf:
    """The episode played on from one of its steps, with something changed."""

    change: str
    """What was changed, in words."""
    episode: RecordedEpisode
    deleted: dict[int, np.ndarray]
    """By step, a mask of the pixels that the agent did not see."""
    steps: int
    """How far both episodes are compared."""
    outcome: Outcome
    original: Outcome

    @property
    def start(self) -> int:
        """The step at which it leaves the episode."""
        return int(self.episode.steps[0])


@dataclass(frozen=True)
class Viewing:
    """All that a page or a film of one episode shows."""

    title: str
    environment: EnvironmentSpec
    has_value: bool
    samples: bool
    """The agent draws its actions from its policy."""
    random_actions: bool
    lines: tuple[int, int] | None
    """The screen's lines that the agent sees. None if its own function makes its frames."""
    episode: RecordedEpisode
    explained: np.ndarray
    """The steps that have maps."""
    has_all_maps: bool
    """Whether every step that was asked for has its maps."""
    maps: dict[str, np.ndarray]
    entries: dict[str, str]
    """The entry of the observation that each row of `maps` explains."""
    about: dict[str, str]
    """Each method in words."""
    setbacks: list[Setback]
    without_effect: list[int]
    """Steps on which no action has any effect. Those with maps are tried, and those just before a setback."""
    rescues: dict[int, WhatIf]
    """By the step of the setback that each avoids, as far as its last chance has maps."""
    what_ifs: list[WhatIf] = field(default_factory=list)

    @property
    def is_recorded(self) -> bool:
        """Whether the episode is a recording, which the agent only looks at."""
        return bool(self.environment.recorded_episodes)

    def own_actions(self, episode: RecordedEpisode) -> np.ndarray:
        """Return the actions that the maps explain. On a recording the agent plays none, so these are its best."""
        return episode.states.actions if self.is_recorded else episode.played

    @property
    def all_what_ifs(self) -> list[WhatIf]:
        """The user's what-ifs, and then the rescues."""
        return [*self.what_ifs, *self.rescues.values()]


def recheck_along(agent: Agent, episode: RecordedEpisode) -> None:
    """Play the episode again, as rescues and what-ifs will.

    If that gives something else, the agent's spec learns of it.
    """
    environment = agent.spec.game
    if not isinstance(environment, GymSpec):
        return
    environment, notice = rechecked(environment, episode)
    if notice:
        print(f"in this episode it turns out that {notice}", file=sys.stderr)
        agent.spec = agent.spec.model_copy(update={"game": environment})
