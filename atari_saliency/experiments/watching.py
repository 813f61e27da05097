"""Play one game step by step, and play on from one of its steps with something changed."""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from atari_saliency.agents.agent import Agent, Player
from atari_saliency.core.seeds import state_seed
from atari_saliency.environments.gym.rechecking import rechecked
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import Action, Environment, Snapshot, Step
from atari_saliency.environments.play import Turn, play
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.treatments import Treatment
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import Method
from atari_saliency.results.watched import Course, Footage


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
