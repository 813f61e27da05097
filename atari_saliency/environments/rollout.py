"""Play whole episodes, keep what is needed to play them again, and check each one that is played again."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.environments.interface import UNREPEATABLE, Action, Environment, EnvironmentSpec, Step
from atari_saliency.environments.play import MovesAt, Policy, Turn, play
from atari_saliency.environments.rules import Rules

LOOP_STEPS = 500
"""An Atari episode is stuck after this many steps in which every observation has been seen since the last reward."""
OPENING_STEPS = 100
"""Our emulator draws too little to make episodes differ, so a tenth of the actions in these first steps are random."""


@dataclass(frozen=True)
class Trajectory:
    """One episode. Its observations are not kept, since the seed and the actions give them again."""

    seed: int
    actions: list[Any]
    """Each is a number, or a list of floats."""
    checksums: list[int]
    """For each step, of the observation and the reward that followed it."""
    episode_return: float
    clipped_return: float
    """In Atari, with every reward counted as +1 or -1. Elsewhere it is the return."""
    end: str
    """`over`; `limit` if the step limit cut it; or `loop` if it was stuck, and then the repeated steps are left out."""

    def __len__(self) -> int:
        return len(self.actions)


def whole_episodes(spec: EnvironmentSpec, step_limit: int) -> Rules:
    """The rules under which a stretch without rewards ends no episode."""
    is_our_emulator = spec.console is spec
    return Rules(step_limit=step_limit, idle_limit=step_limit, random_steps=OPENING_STEPS if is_our_emulator else 0)


def checksum_of(game: Environment, step: Step) -> int:
    """Of all that the last step has given."""
    checksum = zlib.crc32(np.array([step.reward, step.over, *game.vectors], np.float32).data)
    return zlib.crc32(np.ascontiguousarray(game.frames[-1]).data, checksum)


class _Recorder:
    def __init__(self, spec: EnvironmentSpec, earlier: Trajectory | None) -> None:
        self._finds_loops = spec.console is not None
        self._earlier = earlier
        """The same episode as it was played before, for as long as the actions are the same."""
        self._since_reward: set[int] = set()
        self.actions: list[Any] = []
        self.checksums: list[int] = []
        self.repeated_steps = 0

    def add(self, game: Environment, action: Action, step: Step) -> None:
        self.actions.append(np.asarray(action).tolist())
        self.checksums.append(checksum_of(game, step))
        self._check(game)
        if step.reward:
            self._since_reward.clear()
        if self._finds_loops:
            stack = hash(tuple(self.checksums[-len(game.frames) :]))
            self.repeated_steps = self.repeated_steps + 1 if stack in self._since_reward else 0
            self._since_reward.add(stack)

    def _check(self, game: Environment) -> None:
        earlier, index = self._earlier, len(self.actions) - 1
        if earlier is None or index >= len(earlier) or earlier.actions[index] != self.actions[index]:
            self._earlier = None
        elif earlier.checksums[index] != self.checksums[index]:
            raise InputError(
                f"with seed {game.seed} and the same actions, step {game.steps} came out otherwise than before: "
                f"{UNREPEATABLE}"
            )


def rollout(
    policy: Policy,
    spec: EnvironmentSpec,
    rules: Rules,
    seeds: Sequence[int],
    moves: MovesAt = lambda slot, step: {},
    earlier: Sequence[Trajectory] = (),
    is_done: Callable[[int, int], bool] = lambda slot, steps: False,
) -> list[Trajectory]:
    """Play one episode for each seed, side by side.

    Args:
        policy: gives the actions of the episodes that are still running.
        spec: the environment.
        rules: how an episode starts and ends.
        seeds: one for each episode.
        moves: the object edits that each observation is also drawn under.
        earlier: the same episodes as they were played before. Until an action differs, they must come out the same.
        is_done: whether the episode in a slot may stop after so many steps.
    """
    recorders = [_Recorder(spec, earlier[slot] if earlier else None) for slot in range(len(seeds))]

    def ending(slot: int, game: Environment, action: Action, step: Step) -> str:
        recorders[slot].add(game, action, step)
        if recorders[slot].repeated_steps >= LOOP_STEPS:
            return "loop"
        return "limit" if is_done(slot, game.steps) else ""

    trajectories = []
    for result, recorder in zip(play(spec, rules, seeds, policy, moves=moves, ending=ending), recorders, strict=True):
        kept = slice(result.steps - (LOOP_STEPS if result.end == "loop" else 0))
        actions, checksums = recorder.actions[kept], recorder.checksums[kept]
        trajectories.append(Trajectory(result.seed, actions, checksums, result.score, result.clipped, result.end))
    return trajectories


def replay(
    spec: EnvironmentSpec,
    rules: Rules,
    trajectories: Sequence[Trajectory],
    look: Callable[[Turn], None],
    moves: MovesAt = lambda slot, step: {},
    is_needed: Callable[[int], bool] = lambda slot: True,
) -> None:
    """Play the recorded actions again, and call `look` at each step. An episode stops once it is not needed."""

    def policy(turn: Turn) -> np.ndarray:
        look(turn)
        actions = [trajectories[slot].actions[game.steps] for slot, game in zip(turn.slots, turn.games, strict=True)]
        return np.array(actions, np.float32 if spec.is_continuous else int)

    def is_done(slot: int, steps: int) -> bool:
        return steps == len(trajectories[slot]) or not is_needed(slot)

    # The recorded actions hold the random ones already.
    as_recorded = rules.model_copy(update={"random_steps": 0})
    rollout(policy, spec, as_recorded, [each.seed for each in trajectories], moves, trajectories, is_done)
