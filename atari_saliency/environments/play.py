"""The one loop that plays games in lockstep, for recording, scoring, chance and deletion alike."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from atari_saliency.core.files import array_digest, fingerprint
from atari_saliency.core.seeds import draws
from atari_saliency.environments.edits import Move
from atari_saliency.environments.interface import Action, Environment, EnvironmentSpec, Snapshot, Step
from atari_saliency.environments.rules import Rules

LOCKSTEP = 16
"""Undisturbed games that are played side by side. It is fixed, since a batch's size moves Q-values by rounding."""


@dataclass(frozen=True)
class Turn:
    """The games that are still running, at one step."""

    spec: EnvironmentSpec
    games: list[Environment]
    slots: np.ndarray
    """Each game's place in the list of seeds."""
    observations: np.ndarray

    def only(self, rows: np.ndarray) -> "Turn":
        return Turn(self.spec, [self.games[row] for row in rows], self.slots[rows], self.observations[rows])

    @property
    def previous(self) -> np.ndarray:
        """The frame before each game's newest one."""
        return np.stack([game.frames[-2] for game in self.games])

    @property
    def vectors(self) -> np.ndarray:
        return np.stack([game.vectors for game in self.games])


Policy = Callable[[Turn], np.ndarray]
Watcher = Callable[[Turn, np.ndarray, np.ndarray], None]
"""Called after each step with the turn, the actions sent to the games, and the rewards."""
MovesAt = Callable[[int, int], Mapping[Hashable, Move]]
"""From an episode's slot and a step, the object edits that this step's observation is to be drawn under."""
Ending = Callable[[int, Environment, Action, Step], str]
"""Called after each step with the episode's slot. It gives a reason to stop the episode there, or nothing."""


@dataclass(frozen=True)
class Result:
    seed: int
    score: float
    clipped: int | float
    """In Atari, the score with every reward counted as +1 or -1. Elsewhere it is the score."""
    steps: int
    end: str
    """`over`, `limit`, `idle`, or the caller's own reason."""
    course: str
    """A hash of the steps and sizes of the rewards: equal for games that repeat each other."""


@dataclass
class _Tally:
    rewards: list[tuple[int, float]] = field(default_factory=list)
    steps: int = 0
    end: str = ""
    way: list[np.ndarray] = field(default_factory=list)
    """Outside Atari, the first observation and the actions. There a game may have one reward, however it went."""

    def add(self, action: np.ndarray, step: Step, rules: Rules) -> None:
        self.steps += 1
        if self.way:
            self.way.append(np.array(action))
        if step.reward:
            self.rewards.append((self.steps, step.reward))
        if step.over:
            self.end = "over"
        elif self.steps >= rules.step_limit:
            self.end = "limit"
        elif self.steps - (self.rewards[-1][0] if self.rewards else 0) >= rules.idle_limit:
            self.end = "idle"

    def result(self, spec: EnvironmentSpec, seed: int) -> Result:
        sizes = np.array([size for _, size in self.rewards])
        score = float(sizes.sum())
        clipped = int(spec.clipped(sizes).sum()) if spec.console else score
        course = array_digest(*self.way) if self.way else fingerprint(self.rewards)
        return Result(seed, score, clipped, self.steps, self.end, course[:8])


def play(
    spec: EnvironmentSpec,
    rules: Rules,
    seeds: Sequence[int],
    policy: Policy,
    starts: Sequence[Snapshot] | None = None,
    watch: Watcher | None = None,
    keep_screen: bool = False,
    moves: MovesAt = lambda slot, step: {},
    ending: Ending = lambda slot, game, action, step: "",
) -> list[Result]:
    """Play one game per seed, from its beginning or from its snapshot in `starts`."""
    games = [spec.open(rules.wait_frames, keep_screen) for _ in seeds]
    for slot, game in enumerate(games):
        if starts is None:
            game.moves = moves(slot, 0)
            game.reset(seeds[slot])
        else:
            game.restore(starts[slot])
    imposed = [imposed_actions(spec, seed, rules) for seed in seeds]
    tallies = [_Tally(way=[] if spec.console else [game.observation]) for game in games]
    while running := [slot for slot, tally in enumerate(tallies) if not tally.end]:
        live = [games[slot] for slot in running]
        turn = Turn(spec, live, np.array(running), np.stack([game.observation for game in live]))
        actions, rewards = np.array(policy(turn)), np.zeros(len(live), np.float32)
        for index, (slot, game) in enumerate(zip(running, live, strict=True)):
            actions[index] = imposed[slot].get(game.steps, actions[index])
            game.moves = moves(slot, game.steps + 1)
            step = game.step(actions[index])
            rewards[index] = step.reward
            tallies[slot].add(actions[index], step, rules)
            own_end = ending(slot, game, actions[index], step)
            tallies[slot].end = tallies[slot].end or own_end
        if watch:
            watch(turn, actions, rewards)
    for game in games:
        game.close()
    return [tally.result(spec, seed) for tally, seed in zip(tallies, seeds, strict=True)]


def imposed_actions(spec: EnvironmentSpec, seed: int, rules: Rules) -> dict[int, Action]:
    random = draws(seed, "random start")
    when, which = random.random((rules.random_steps, 2)).T
    if spec.is_continuous:
        actions = spec.random_actions(random, rules.random_steps)
    else:
        actions = (which * len(spec.action_names)).astype(int)
    return {int(step): actions[step] for step in np.flatnonzero(when < rules.random_share)}


def random_policy(turn: Turn) -> np.ndarray:
    """The player that defines chance."""
    return np.concatenate([turn.spec.random_actions(draws(game.seed, "chance", game.steps), 1) for game in turn.games])


def distinct_games(results: Iterable[Result]) -> int:
    return len({result.course for result in results})
