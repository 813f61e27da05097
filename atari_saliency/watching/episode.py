"""One game as it was played, step by step, with maps of chosen steps and what might have happened instead."""

import sys
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import Player
from atari_saliency.core.seeds import state_seed
from atari_saliency.environments.gym.inspection import rechecked
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import Action, Environment, EnvironmentSpec, Snapshot, Step
from atari_saliency.environments.play import Turn, play
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Batch
from atari_saliency.methods.deletion import Treatment
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import Method

MOST_SHOWN_STEPS = 4_000
"""That get maps, and of a what-if. Memory and a page's size grow with them."""


class Footage:
    """Images of one shape, kept compressed: a long game's screens would take gigabytes."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []
        self.shape: tuple[int, ...] = ()

    def append(self, image: np.ndarray) -> None:
        self.shape = image.shape
        self._packed.append(zlib.compress(image.tobytes(), 1))

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, index: int) -> np.ndarray:
        return np.frombuffer(zlib.decompress(self._packed[index]), np.uint8).reshape(self.shape)

    def at(self, indices: np.ndarray) -> np.ndarray:
        return np.stack([self[index] for index in indices])


@dataclass(frozen=True, kw_only=True)
class RecordedStates(Batch):
    """A Batch that also says what happened in the game."""

    steps: np.ndarray
    rewards: np.ndarray
    """For the action that was played in each state."""
    lives: np.ndarray
    colour: np.ndarray
    """uint8 (N, screen height, screen width, 3)."""


@dataclass(frozen=True)
class Course:
    """A game or a stretch of one. The arrays have an entry for each step."""

    seed: int
    steps: np.ndarray
    observations: Footage
    previous: Footage
    colour: Footage
    memories: np.ndarray
    scores: np.ndarray
    values: np.ndarray
    best: np.ndarray
    chosen: np.ndarray
    """The agent's own actions."""
    played: np.ndarray
    """Those that reached the game. They differ where a serve or a random action was forced."""
    rewards: np.ndarray
    lives: np.ndarray
    """Before each step, and after the last."""
    end: str
    """`over`, `limit` or `idle`."""

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def lost_lives(self) -> np.ndarray:
        """The steps at which a life was lost."""
        return self.steps[np.diff(self.lives) < 0]

    @property
    def has_lives(self) -> bool:
        return bool(self.lives.any())

    def states(self, indices: np.ndarray) -> RecordedStates:
        return RecordedStates(
            observations=self.observations.at(indices),
            previous=self.previous.at(indices),
            memories=self.memories[indices],
            actions=self.best[indices],
            seeds=np.array([state_seed(self.seed, step) for step in self.steps[indices]]),
            played=self.played[indices],
            steps=self.steps[indices],
            rewards=self.rewards[indices],
            lives=self.lives[indices],
            colour=self.colour.at(indices),
        )


@dataclass(frozen=True)
class Outcome:
    score: float
    lost_lives: list[int]
    """The steps at which a life was lost."""
    ended: int | None = None
    """The game's last step, if it is among them."""

    @classmethod
    def of(cls, course: Course, start: int, stop: int) -> "Outcome":
        """Of its steps from `start` up to `stop`."""
        within = (start <= course.steps) & (course.steps < stop)
        lost_lives = [step for step in course.lost_lives.tolist() if start <= step < stop]
        ended = int(course.steps[-1]) if course.end == "over" and within[-1] else None
        return cls(float(course.rewards[within].sum()), lost_lives, ended)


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
        """Where to look for its cause."""
        return self.last_active if self.last_chance is None else self.last_chance


@dataclass(frozen=True)
class WhatIf:
    """The game played on from one of its steps, with something changed."""

    change: str
    """In words."""
    course: Course
    deleted: dict[int, np.ndarray]
    """By step, a mask of the pixels that the agent did not see."""
    steps: int
    """How far both games are compared."""
    outcome: Outcome
    original: Outcome

    @property
    def start(self) -> int:
        return int(self.course.steps[0])


@dataclass(frozen=True)
class Viewing:
    """All that a page or a film of one game shows."""

    title: str
    environment: EnvironmentSpec
    has_value: bool
    samples: bool
    """The agent draws its actions from its policy."""
    random_actions: bool
    lines: tuple[int, int] | None
    """The screen's lines that the agent sees. None if its own function makes its frames."""
    course: Course
    explained: np.ndarray
    """The steps that have maps."""
    has_all_maps: bool
    """Of the steps that were asked for."""
    maps: dict[str, np.ndarray]
    about: dict[str, str]
    """Each method in words."""
    setbacks: list[Setback]
    without_effect: list[int]
    """Steps on which no action has any effect. Those with maps are tried, and those just before a setback."""
    rescues: dict[int, WhatIf]
    """By the step of the setback that each avoids, as far as its last chance has maps."""
    what_ifs: list[WhatIf] = field(default_factory=list)

    @property
    def all_what_ifs(self) -> list[WhatIf]:
        return [*self.what_ifs, *self.rescues.values()]


@dataclass(frozen=True)
class Change:
    """Before the step `until`, the agent acts without the top `percent` of `method`'s map, or `action` is played."""

    until: int
    method: Method | None = None
    percent: float = 0.0
    fill: Fill | None = None
    action: Action | None = None
    deleted: dict[int, np.ndarray] = field(default_factory=dict)
    """Filled as the game is played."""

    def seen(self, player: Player, turn: Turn, memories: np.ndarray) -> np.ndarray:
        (game,) = turn.games
        if self.method is None or self.fill is None or game.steps >= self.until:
            return turn.observations
        agent = player.agent
        scores = agent.outputs(turn.observations, memories).scores
        seeds = np.array([state_seed(game.seed, game.steps)])
        best = agent.spec.best_actions(agent.spec.masked(scores, memories))
        state = Batch(turn.observations, turn.previous, memories, best, seeds, player.choose(turn, scores))
        maps = self.method(agent, state)
        treated = Treatment(self.fill)(state, maps, self.percent)
        self.deleted[game.steps] = treated.chosen[0]
        return treated.observations


def _play_course(
    agent: Agent,
    rules: Rules,
    seed: int,
    memory: np.ndarray,
    start: Snapshot | None,
    change: Change,
    on_step: Callable[[], object],
) -> Course:
    player = Player(agent, memory[None])
    footage: dict[str, Footage] = defaultdict(Footage)
    columns: dict[str, list[object]] = defaultdict(list)

    def policy(turn: Turn) -> np.ndarray:
        (game,) = turn.games
        memories = player.recall(turn)
        outputs = agent.outputs(change.seen(player, turn, memories), memories)
        chosen = player.act(turn, outputs)
        footage["observations"].append(turn.observations[0])
        footage["previous"].append(turn.previous[0])
        footage["colour"].append(game.screen)
        columns["steps"].append(game.steps)
        columns["memories"].append(memories[0])
        columns["scores"].append(outputs.scores[0])
        columns["values"].append(outputs.value[0])
        columns["best"].append(agent.spec.best_actions(agent.spec.masked(outputs.scores[0], memories[0])))
        columns["chosen"].append(chosen[0])
        columns["lives"][-1:] = [game.lives]
        return np.array([change.action]) if change.action is not None and game.steps < change.until else chosen

    def watch(turn: Turn, _: np.ndarray, rewards: np.ndarray) -> None:
        (game,) = turn.games
        columns["played"].append(game.last_action)
        columns["rewards"].append(rewards[0])
        columns["lives"].append(game.lives)
        on_step()

    (result,) = play(agent.spec.game, rules, [seed], policy, [start] if start else None, watch, keep_screen=True)
    arrays = {key: np.array(values) for key, values in columns.items()}
    return Course(seed=seed, end=result.end, **footage, **arrays)  # type: ignore[arg-type]


def play_one_game(agent: Agent, rules: Rules, seed: int, on_step: Callable[[], object] = lambda: None) -> Course:
    return _play_course(agent, rules, seed, agent.blank_memories(1)[0], None, Change(until=0), on_step)


def recheck_along(agent: Agent, course: Course) -> None:
    """Rescues and what-ifs play this episode again. Where that gives something else, the agent's spec learns of it."""
    environment = agent.spec.game
    if not isinstance(environment, GymSpec):
        return

    def is_as_before(game: Environment, step: Step) -> bool:
        if np.float32(step.reward) != course.rewards[game.steps - 1]:
            return False
        if game.steps == len(course):
            return step.over == (course.end == "over")
        has_same_vectors = np.array_equal(game.vectors, course.memories[game.steps, agent.spec.memory :])
        return not step.over and has_same_vectors and np.array_equal(game.observation, course.observations[game.steps])

    environment, notice = rechecked(environment, course.seed, list(course.played), is_as_before)
    if notice:
        print(f"in this episode it turns out that {notice}", file=sys.stderr)
        agent.spec = agent.spec.model_copy(update={"game": environment})


def _snapshot_at(agent: Agent, rules: Rules, original: Course, step: int) -> Snapshot:
    game = agent.spec.game.open(rules.wait_frames)
    game.reset(original.seed)
    for action in original.played[:step]:
        game.step(action)
    start = game.snapshot()
    game.close()
    return start


def play_on(
    agent: Agent,
    rules: Rules,
    original: Course,
    step: int,
    change: Change,
    on_step: Callable[[], object],
    start: Snapshot | None = None,
) -> Course:
    """From `step` of the original, for up to `rules.step_limit` steps, with the same seeded waits and draws."""
    start = {**(start or _snapshot_at(agent, rules, original, step)), "colour": original.colour[step]}
    return _play_course(agent, rules, original.seed, original.memories[step], start, change, on_step)
