"""For each lost life or negative reward, the last step at which another action would have avoided it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import Player
from atari_saliency.core.files import array_digest
from atari_saliency.environments.interface import Action, Environment, EnvironmentSpec, Snapshot
from atari_saliency.environments.play import Turn, imposed_actions
from atari_saliency.environments.rules import Rules
from atari_saliency.watching.episode import Course, Setback

HOLDS = (4, 1, 8)
REACH = 150
"""Steps before a setback. A life counter can fall long after the death."""
MARGIN = 30
"""A rescue must last this many steps beyond the setback, or it has only put it off."""
EARLIEST = 48
"""Steps before the last on which an action has an effect. Any earlier change only gives another game."""
FIRST_TRIED = (0, 3, 6, 12, 24, EARLIEST)
"""So many steps with an effect before the last. A rescue is found early, and then moved later."""
SINGLE_INPUTS = ("NOOP", "FIRE", "UP", "DOWN", "LEFT", "RIGHT")
"""Of a joystick. Where none of them has an effect, neither have two together."""
BUDGET = 8_000
"""Steps that all branches of a game of up to 2,000 steps may take together. A longer one gets up to twice that."""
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
class Found:
    setbacks: list[Setback] = field(default_factory=list)
    starts: dict[int, Snapshot] = field(default_factory=dict)
    """At each last chance."""


def _penalty_below(course: Course) -> float:
    """The reward below which a step is a setback. A cost of time may vary, but a setback stands apart from it."""
    sizes = np.sort(-course.rewards[course.rewards < 0].astype(float))
    if not len(sizes):
        return 0.0
    usual = 0.0
    if len(sizes) > (frequent := max(1, int(COST_OF_TIME * len(course)))):
        # The largest size that penalties still reach on that share of the steps, and all that follow it without a gap.
        larger = sizes[-frequent - 1 :]
        gaps = np.flatnonzero(larger[1:] > GAP * larger[:-1])
        usual = GAP * larger[gaps[0] if len(gaps) else -1]
    return -max(usual, NEGLIGIBLE * sizes[-1])


def setback_steps(course: Course, whole: Course | None = None) -> list[int]:
    """`whole` is the game that `course` has branched from."""
    return np.union1d(course.lost_lives, course.steps[course.rewards < _penalty_below(whole or course)]).tolist()


def _tried_actions(agent: Agent) -> list[Action]:
    """For continuous actions, the usual one with each dimension in turn at either end."""
    spec = agent.spec
    if spec.game.action_bounds is None:
        return list(range(spec.actions))
    usual = spec.best_actions(np.round(spec.usual_action, 2))
    # Where a dimension has no bound, a step of 1 from the usual action stands in for it.
    ends = np.where(np.isfinite(spec.game.action_bounds), spec.game.action_bounds, [usual - 1, usual + 1])
    return [np.where(is_own, end, usual).astype(np.float32) for is_own in np.eye(spec.actions) for end in ends]


def _named(environment: EnvironmentSpec, action: Action) -> str | tuple[float, ...]:
    return tuple(np.ravel(action).tolist()) if environment.is_continuous else environment.action_names[action]


class Replay:
    """A recorded game, played again as far as it is asked for, and branched from on the way."""

    def __init__(self, agent: Agent, rules: Rules, course: Course) -> None:
        self.agent = agent
        self.rules = rules
        self.course = course
        self.actions = _tried_actions(agent)
        environment = agent.spec.game
        single = [place for place, name in enumerate(environment.action_names) if name in SINGLE_INPUTS]
        self._probes: Sequence[Action] = single if environment.console and single else self.actions
        self.has_effect: dict[int, bool] = {}
        self.game: Environment = agent.spec.game.open(rules.wait_frames)
        self.game.reset(course.seed)

    def snapshots(self, steps: Collection[int]) -> Iterator[tuple[int, Snapshot]]:
        """In order. In between, the game may be branched from."""
        for step in sorted(steps):
            if self.game.steps > step:
                self.game.reset(self.course.seed)
            for action in self.course.played[self.game.steps : step]:
                self.game.step(action)
            snapshot = self.game.snapshot()
            if step not in self.has_effect:
                is_slow = self.agent.spec.game.restores_by_replay
                self.has_effect[step] = is_slow or any(self._shows(snapshot, step, each) for each in self._probes)
            yield step, snapshot

    def try_steps(self, steps: Collection[int]) -> None:
        if self.agent.spec.game.repeats_itself:
            for _ in self.snapshots(set(steps) - self.has_effect.keys()):
                pass

    def close(self) -> None:
        self.game.close()

    @property
    def steps_without_effect(self) -> list[int]:
        """Of those that were tried so far."""
        return sorted(step for step, has_effect in self.has_effect.items() if not has_effect)

    def _shows(self, start: Snapshot, step: int, action: Action) -> bool:
        """Whether the next frames or rewards differ, if this action alone is played in place of the recorded one."""
        course, game = self.course, self.game
        if np.array_equal(action, course.played[step]):
            return False
        try:
            for now in range(step, min(step + EFFECT_STEPS, len(course))):
                result = game.step(action if now == step else course.played[now])
                if not np.isclose(result.reward, course.rewards[now]) or game.lives != course.lives[now + 1]:
                    return True
                if result.over or now + 1 == len(course):
                    return result.over != (now + 1 == len(course) and course.end == "over")
                if not np.array_equal(game.observation, course.observations[now + 1]):
                    return True
            return False
        finally:
            game.restore(start)


class _Search:
    """For one setback. Every branch is played as a what-if would be, one state at a time."""

    def __init__(self, replay: Replay, starts: dict[int, Snapshot], step: int, budget: int) -> None:
        self._replay = replay
        self._starts = starts
        self._step = step
        self.budget = budget
        rewards = replay.course.rewards
        # A rescue may pay for steering, which the episode itself may never have done.
        self._penalty_below = min(_penalty_below(replay.course), NEGLIGIBLE * rewards[step])
        self._imposed = imposed_actions(replay.agent.spec.game, replay.course.seed, replay.rules)
        self._doomed: set[str] = set()
        """States from which the agent has already been seen to run into it."""

    def _avoids(self, rescue: _Rescue) -> bool:
        agent, game = self._replay.agent, self._replay.game
        environment = agent.spec.game
        course = self._replay.course
        if not environment.is_continuous and not environment.allowed(course.memories[rescue.step])[rescue.action]:
            return False
        game.restore(self._starts[rescue.step])
        self.budget -= rescue.step * environment.restores_by_replay
        player = Player(agent, course.memories[rescue.step, None])
        earned = 0.0
        passed = set()
        while game.steps <= self._step + MARGIN:
            turn = Turn(environment, [game], np.zeros(1, int), game.observation[None])
            is_held = game.steps < rescue.step + rescue.hold
            # Only where the memory behind the picture can be read do we know that two states are the same.
            if not is_held and len(numbers := game.editable()):
                passed.add(state := array_digest(np.array(game.steps), numbers, turn.observations, player.memories))
                if state in self._doomed:
                    break
            action = self._replay.actions[rescue.action]
            if agent.spec.memory or not is_held:
                chosen = player(turn)[0]
                action = action if is_held else chosen
            result = game.step(self._imposed.get(game.steps, action))
            self.budget -= 1
            earned += result.reward
            if result.life_lost or result.reward < self._penalty_below:
                break
            if result.over:
                # To end the episode before the setback is no way around it, unless that wins it.
                is_no_escape = result.reward > 0 or game.steps > self._step
                return is_no_escape and earned >= course.rewards[rescue.step :].sum(dtype=float)
        else:
            # To pay as much for avoiding a penalty as the penalty itself is no rescue.
            is_a_lost_life = self._step in course.lost_lives
            return is_a_lost_life or earned > course.rewards[rescue.step : game.steps].sum(dtype=float)
        self._doomed |= passed
        return False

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
    """After a pause, an action at the setback itself already steers the next life."""
    earlier = [step for step in active if step <= setback - EFFECT_STEPS]
    return earlier if earlier and earlier[-1] < setback - 2 * EFFECT_STEPS else active


def find_setbacks(replay: Replay, steps: Sequence[int], on_setback: Callable[[], object]) -> Found:
    """`steps` are those of the setbacks."""
    environment = replay.agent.spec.game
    if not environment.repeats_itself:
        return Found([Setback(step, last_active=step) for step in steps])
    found = Found()
    budget = int(BUDGET * np.clip(len(replay.course) / 2_000, 1, 2))
    for place, step in enumerate(steps):
        earliest = max(step - REACH, steps[place - 1] + 1 if place else 0)
        snapshots = dict(replay.snapshots(range(earliest, step + 1)))
        active = while_in_play([each for each in snapshots if replay.has_effect[each]], step)
        starts = {each: snapshots[each] for each in active if each >= active[-1] - EARLIEST}
        share = budget // (len(steps) - place)
        search = _Search(replay, starts, step, share)
        if rescue := starts and search.last_rescue():
            action = _named(environment, replay.actions[rescue.action])
            found.setbacks.append(Setback(step, rescue.step, action, rescue.hold, max(starts), search.budget > 0))
            found.starts[rescue.step] = starts[rescue.step]
        else:
            found.setbacks.append(Setback(step, last_active=max(starts, default=step)))
        budget -= share - search.budget
        replay.game.restore(snapshots[step])
        on_setback()
    return found
