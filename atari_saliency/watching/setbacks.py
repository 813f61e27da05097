"""For each lost life or negative reward, the last step at which another action would have avoided it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import play
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.core.files import array_digest
from atari_saliency.environments.interface import Action, Environment, EnvironmentSpec, Snapshot, Step
from atari_saliency.environments.rollout import Decision, Intervention, Turn
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Inputs
from atari_saliency.jobs.job import Workflow, at_once, result_of
from atari_saliency.jobs.progress import step_counter
from atari_saliency.watching.episode import HoldAction, RecordedEpisode, Setback

HOLDS = (4, 1, 8)
REACH = 150
"""Steps before a setback. A life counter can fall long after the death."""
MARGIN = 30
"""A rescue must last this many steps beyond the setback, or it has only put it off."""
EARLIEST = 48
"""A rescue starts at most so many steps before the last effective action. An earlier one only gives another episode."""
FIRST_TRIED = (0, 3, 6, 12, 24, EARLIEST)
"""So many steps with an effect before the last. A rescue is found early, and then moved later."""
SINGLE_INPUTS = ("NOOP", "FIRE", "UP", "DOWN", "LEFT", "RIGHT")
"""These are a joystick's single inputs. Where none of them has an effect, neither have two together."""
BUDGET = 8_000
"""Steps that all branches of an episode of up to 2,000 steps may take together. A longer one gets up to twice that."""
EFFECT_STEPS = 3
"""An action's effect may show this late."""
COST_OF_TIME = 0.25
"""Penalties that come on this share of the steps are a cost of time, and no setbacks."""
GAP = 2
"""A setback costs over this many times as much as the next smaller cost of time."""
NEGLIGIBLE = 1 / 20
"""Beside the episode's worst penalty, one of this share of its size is no setback."""


class _Rescue(NamedTuple):
    step: int
    action: int
    """Its place among those that are tried."""
    hold: int


@dataclass(frozen=True)
class Searched:
    """An episode's setbacks, and what their search has learnt on the way."""

    setbacks: list[Setback]
    has_effect: dict[int, bool]
    """For each step that was tried, whether any action has an effect there."""


def _penalty_below(episode: RecordedEpisode) -> float:
    """Return the reward below which a step is a setback.

    A cost of time may vary, but a setback stands apart from it.
    """
    sizes = np.sort(-episode.rewards[episode.rewards < 0].astype(float))
    if not len(sizes):
        return 0.0
    usual = 0.0
    if len(sizes) > (frequent := max(1, int(COST_OF_TIME * len(episode)))):
        # The largest size that penalties still reach on that share of the steps, and all that follow it without a gap.
        larger = sizes[-frequent - 1 :]
        gaps = np.flatnonzero(larger[1:] > GAP * larger[:-1])
        usual = GAP * larger[gaps[0] if len(gaps) else -1]
    return -max(usual, NEGLIGIBLE * sizes[-1])


def steps_without_effect(has_effect: Mapping[int, bool]) -> list[int]:
    """Return those of the tried steps at which no action has an effect."""
    return sorted(step for step in has_effect if not has_effect[step])


def setback_steps(episode: RecordedEpisode, whole: RecordedEpisode | None = None) -> list[int]:
    """Return the steps with a lost life or a penalty. `whole` is the episode that `episode` has branched from."""
    return np.union1d(episode.lost_lives, episode.steps[episode.rewards < _penalty_below(whole or episode)]).tolist()


def _named(environment: EnvironmentSpec, action: Action) -> str | tuple[float, ...]:
    return tuple(np.ravel(action).tolist()) if environment.action_dimensions else environment.action_names[action]


class Replay:
    """A recorded episode, played again as far as it is asked for, and branched from on the way."""

    def __init__(self, agent: Agent, rules: Rules, episode: RecordedEpisode) -> None:
        self.agent = agent
        self.rules = rules
        self.episode = episode
        self.actions = agent.spec.head.alternatives()
        environment = agent.spec.game
        single = [place for place, name in enumerate(environment.action_names) if name in SINGLE_INPUTS]
        self._probes: Sequence[Action] = single if environment.console and single else self.actions
        self.has_effect: dict[int, bool] = {}
        self.game: Environment = agent.spec.game.open(rules.wait_frames)
        self.game.reset(episode.seed)

    def snapshots(self, steps: Collection[int]) -> Iterator[tuple[int, Snapshot]]:
        """Yield a snapshot at each of these steps, in order. In between, the episode may be branched from."""
        for step in sorted(steps):
            if self.game.steps > step:
                self.game.reset(self.episode.seed)
            for action in self.episode.played[self.game.steps : step]:
                self.game.step(action)
            states = self.episode.states
            snapshot = {**self.game.snapshot(), "colour": states.colour[step], "memory": states.memories[step]}
            if step not in self.has_effect:
                is_slow = self.agent.spec.game.restores_by_replay
                self.has_effect[step] = is_slow or any(self._shows(snapshot, step, each) for each in self._probes)
            yield step, snapshot

    def try_steps(self, steps: Collection[int], starts: Collection[int]) -> dict[int, Snapshot]:
        """Find out for each of these steps whether any action has an effect there. Return snapshots at `starts`."""
        if not self.agent.spec.game.repeats_itself or self.agent.spec.game.recorded_episodes:
            return {}
        untried = set(steps) - self.has_effect.keys()
        return {step: snapshot for step, snapshot in self.snapshots({*untried, *starts}) if step in starts}

    def close(self) -> None:
        """Close the environment."""
        self.game.close()

    def _shows(self, start: Snapshot, step: int, action: Action) -> bool:
        """Say whether the next frames or rewards differ, if this action alone replaces the recorded one."""
        episode, env = self.episode, self.game
        if np.array_equal(action, episode.played[step]):
            return False
        try:
            for now in range(step, min(step + EFFECT_STEPS, len(episode))):
                result = env.step(action if now == step else episode.played[now])
                if not np.isclose(result.reward, episode.rewards[now]) or env.lives != episode.lives[now + 1]:
                    return True
                if result.over or now + 1 == len(episode):
                    return result.over != (now + 1 == len(episode) and episode.end == "over")
                if not np.array_equal(env.observation, episode.states.observations[now + 1]):
                    return True
            return False
        finally:
            env.restore(start)


class _Branch(Intervention):
    """Stops one try at a rescue as soon as its outcome is known."""

    def __init__(self, rescue: _Rescue, penalty_below: float, doomed: Collection[str]) -> None:
        self._first_free_step = rescue.step + rescue.hold
        self._penalty_below = penalty_below
        self._doomed = doomed
        self.passed: set[str] = set()
        self.earned = 0.0
        self.has_failed = False

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        (environment,) = turn.environments
        # Only where the memory behind the image can be read do we know that two states are the same.
        if environment.steps >= self._first_free_step and len(numbers := environment.editable()):
            self.passed.add(state := array_digest(np.array(environment.steps), numbers, *true))
            self.has_failed = state in self._doomed

    def stops(self, slot: int, environment: Environment, step: Step) -> bool:
        self.earned += step.reward
        self.has_failed |= step.life_lost or step.reward < self._penalty_below
        return self.has_failed


class _Search:
    """Looks for the rescues of one setback. Every branch is played as a what-if would be."""

    def __init__(self, replay: Replay, starts: dict[int, Snapshot], step: int, budget: int) -> None:
        self._replay = replay
        self._starts = starts
        self._step = step
        self.budget = budget
        rewards = replay.episode.rewards
        # A rescue may pay for steering, which the episode itself may never have done.
        self._penalty_below = min(_penalty_below(replay.episode), NEGLIGIBLE * rewards[step])
        self._doomed: set[str] = set()
        """States from which the agent has already been seen to run into it."""

    def _avoids(self, rescue: _Rescue) -> bool:
        replay = self._replay
        environment = replay.agent.spec.game
        episode = replay.episode
        start = self._starts[rescue.step]
        if not environment.action_dimensions and not environment.allowed(start["memory"])[rescue.action]:
            return False
        end = self._step + MARGIN + 1
        branch = _Branch(rescue, self._penalty_below, self._doomed)
        held = HoldAction(replay.actions[rescue.action], rescue.step + rescue.hold)
        rules = replay.rules.up_to(end - rescue.step)
        (played,) = play(
            replay.agent, rules, [episode.seed], held, branch, starts={episode.seed: start}, opened=[replay.game]
        )
        self.budget -= len(played) + rescue.step * environment.restores_by_replay
        if branch.has_failed:
            self._doomed |= branch.passed
            return False
        if played.end == "over":
            # To end the episode before the setback is no way around it, unless that wins it.
            is_no_escape = played.rewards[-1] > 0 or played.steps[-1] >= self._step
            return bool(is_no_escape and branch.earned >= episode.rewards[rescue.step :].sum(dtype=float))
        # To pay as much for avoiding a penalty as the penalty itself is no rescue.
        return self._step in episode.lost_lives or branch.earned > episode.rewards[rescue.step : end].sum(dtype=float)

    def _rescue_at(self, step: int, likeliest: _Rescue | None) -> _Rescue | None:
        tried = [_Rescue(step, action, hold) for hold, action in product(HOLDS, range(len(self._replay.actions)))]
        tried.sort(key=lambda rescue: not likeliest or rescue.action != likeliest.action)
        return next((rescue for rescue in tried if self.budget > 0 and self._avoids(rescue)), None)

    def last_rescue(self) -> _Rescue | None:
        steps = sorted(self._starts)
        early = dict.fromkeys(steps[max(0, len(steps) - 1 - back)] for back in FIRST_TRIED)
        found = None
        in_vain = set()
        for step in early:
            if found := self._rescue_at(step, None):
                break
            in_vain.add(step)
        for step in steps if found else steps[::-1]:
            if step not in in_vain and (not found or step > found.step):
                found = self._rescue_at(step, found) or found
        return found


def while_in_play(active: list[int], setback: int) -> list[int]:
    """Return the steps at which actions can still avert a setback. After a pause, one already steers the next life."""
    earlier = [step for step in active if step <= setback - EFFECT_STEPS]
    return earlier if earlier and earlier[-1] < setback - 2 * EFFECT_STEPS else active


def _searched_setbacks(replay: Replay, steps: Sequence[int]) -> Iterator[Setback]:
    """Yield the setback at each of these steps, with its last chance."""
    environment = replay.agent.spec.game
    budget = int(BUDGET * np.clip(len(replay.episode) / 2_000, 1, 2))
    for place, step in enumerate(steps):
        earliest = max(step - REACH, steps[place - 1] + 1 if place else 0)
        snapshots = dict(replay.snapshots(range(earliest, step + 1)))
        active = while_in_play([each for each in snapshots if replay.has_effect[each]], step)
        starts = {each: snapshots[each] for each in active if each >= active[-1] - EARLIEST}
        share = budget // (len(steps) - place)
        search = _Search(replay, starts, step, share)
        if rescue := starts and search.last_rescue():
            action = _named(environment, replay.actions[rescue.action])
            yield Setback(step, rescue.step, action, rescue.hold, max(starts), search.budget > 0)
        else:
            yield Setback(step, last_active=max(starts, default=step))
        budget -= share - search.budget
        replay.game.restore(snapshots[step])


@dataclass(frozen=True)
class _SearchSetbacks(AgentJob[Searched]):
    """The search costs more than the episode, and users watch one episode again and again, so the store keeps it."""

    rules: Rules
    episode: RecordedEpisode = field(compare=False)
    course: str
    """A digest that stands for the episode in the store's key."""

    seconds = 0.0

    def run(self) -> Searched:
        steps = setback_steps(self.episode)
        setbacks = []
        with (
            closing(Replay(self.agent.load(), self.rules, self.episode)) as replay,
            step_counter("Looking for last chances", len(steps)) as counter,
        ):
            for setback in _searched_setbacks(replay, steps):
                setbacks.append(setback)
                counter.update()
        return Searched(setbacks, replay.has_effect)


def find_setbacks(agent: Agent, rules: Rules, episode: RecordedEpisode) -> Workflow[Searched]:
    """Return the episode's setbacks. They have last chances only if the environment repeats itself."""
    steps = setback_steps(episode)
    if not steps or not agent.spec.game.repeats_itself:
        return at_once(Searched([Setback(step, last_active=step) for step in steps], {}))
    course = array_digest(np.array(episode.seed), episode.actions, episode.checksums)
    return result_of(_SearchSetbacks(AgentRef.of_loaded(agent), rules, episode, course))
