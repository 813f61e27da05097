"""Double DQN (van Hasselt et al., 2016) with multi-step returns, and its replay buffer."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from atari_saliency.agents.adam import Adam, compute_type
from atari_saliency.agents.spec import AgentSpec, Graph
from atari_saliency.core.files import read_arrays, write_arrays
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.seeds import draws
from atari_saliency.core.settings import Json
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.background import background
from atari_saliency.training.learner import Arena, Learner
from atari_saliency.training.q_network import QNetwork
from atari_saliency.training.recipes import DoubleDqnRecipe

FORMAT = 1


class Transitions(NamedTuple):
    """A batch from the replay buffer."""

    frames: np.ndarray
    """(N, stack, pixels), oldest frame first."""
    actions: np.ndarray
    returns: np.ndarray
    """The discounted rewards of the next `return_steps` steps, up to the first stop."""
    discounts: np.ndarray
    """The weight of the later state's value; 0 if a stop lies before it."""
    later_frames: np.ndarray


class Replay:
    """A replay buffer. Row t holds each environment's newest frame at step t, and what followed."""

    def __init__(self, capacity: int, games: int, pixels: int, stack: int, return_steps: int, discount: float) -> None:
        self.rows, self.stack, self.return_steps, self.discount = capacity // games, stack, return_steps, discount
        self.count = 0
        shape = (self.rows, games)
        self.columns: dict[str, np.ndarray] = {
            "frame": np.zeros((*shape, pixels), np.uint8),
            "action": np.zeros(shape, np.int32),
            "reward": np.zeros(shape, np.float32),
            "stop": np.zeros(shape, bool),
            "ended": np.zeros(shape, bool),
        }

    def add(self, **row: np.ndarray) -> None:
        """Add a row. `stop` ends the bootstrap, and `ended` says that the next row belongs to a new episode."""
        for key, column in self.columns.items():
            column[self.count % self.rows] = row[key]
        self.count += 1

    def sample(self, size: int, random: np.random.Generator) -> Transitions:
        """Draw a batch of transitions."""
        ended, history = self.columns["ended"], np.arange(1 - self.stack, 1)
        oldest = max(0, self.count - self.rows) + self.stack - 1
        steps, games = np.zeros((size, 1), int), np.zeros((size, 1), int)
        redraw: Any = np.ones(size, bool)
        while count := int(redraw.sum()):
            steps[redraw, 0] = random.integers(oldest, self.count - self.return_steps, count)
            games[redraw, 0] = random.integers(ended.shape[1], size=count)
            # A stack may not reach back into the previous episode.
            redraw = ended[(steps + history[:-1]) % self.rows, games].any(-1)
        ahead = (steps + np.arange(self.return_steps)) % self.rows, games
        going = np.cumprod(~self.columns["stop"][ahead], -1)
        counted = np.concatenate([np.ones((size, 1)), going[:, :-1]], -1)
        returns = (self.columns["reward"][ahead] * counted) @ self.discount ** np.arange(self.return_steps)
        return Transitions(
            self.columns["frame"][(steps + history) % self.rows, games],
            self.columns["action"][ahead][:, 0],
            returns.astype(np.float32),
            (going[:, -1] * self.discount**self.return_steps).astype(np.float32),
            self.columns["frame"][(steps + self.return_steps + history) % self.rows, games],
        )

    def save(self, folder: Path, saved: np.ndarray) -> np.ndarray:
        """Write only the rows added since the spans in `saved`; return the spans that now make up the buffer."""
        spans = saved.tolist()
        first = max(spans[-1][1] if spans else 0, self.count - self.rows)
        if first < self.count:
            rows = np.arange(first, self.count) % self.rows
            part = {key: column[rows] for key, column in self.columns.items()}
            write_arrays(span_file(folder, first, self.count), FORMAT, part)
            spans.append([first, self.count])
        return np.array([span for span in spans if span[1] > self.count - self.rows]).reshape(-1, 2)

    def load(self, folder: Path, spans: np.ndarray) -> None:
        """Read the rows that a checkpoint saved."""
        for first, self.count in spans.tolist():
            part = read_arrays(span_file(folder, first, self.count), FORMAT, f"delete {folder} to start again")
            for key, column in self.columns.items():
                column[np.arange(first, self.count) % self.rows] = part[key]


def span_file(folder: Path, first: int, end: int) -> Path:
    """Return the file that holds these rows of the replay buffer."""
    return folder / f"replay-{first}-{end}.npz"


def double_dqn_targets(returns: Tensor, discounts: Tensor, online_later: Tensor, target_later: Tensor) -> Tensor:
    """returns + discounts * Q_target(s', argmax_a Q_online(s', a))"""
    return returns + discounts * tf.gather(target_later, tf.argmax(online_later, -1), batch_dims=1)


class DoubleDqn(Learner):
    """Trains a Q-network by Double DQN."""

    def __init__(
        self, environment: AtariSpec, recipe: DoubleDqnRecipe, start: Graph | None = None, step: int = 0
    ) -> None:
        self.recipe, self.step, self.random = recipe, step, draws(recipe.seed, "double dqn", step)
        self.spec = AgentSpec(game=environment, actions=len(environment.action_names), fill=background(environment))
        self.arena = Arena(environment, recipe.parallel_games, recipe.wait_frames, recipe.seed + step)
        self.replay = Replay(
            recipe.buffer,
            recipe.parallel_games,
            environment.layout.pixels,
            environment.stack,
            recipe.return_steps,
            recipe.discount,
        )
        self._spans = np.zeros((0, 2), int)
        # Trained weights unlearn on a nearly empty buffer, so a continued run first refills it.
        refill = min(recipe.buffer, step, (recipe.steps - step) // 4)
        self._learning_starts = step + max(recipe.learning_starts, refill)

        self.network, self._dtype = QNetwork(environment, self.spec.actions, recipe), compute_type(recipe.bfloat16)
        weights = self.network.unfold(start) if start else self.network.initial_weights(self.random)
        self.adam = Adam(weights, recipe.adam_epsilon)
        prepared = self.network.prepared(self.adam.weights, self._dtype)
        self._online = {key: tf.Variable(weight) for key, weight in prepared.items()}
        self._target = {key: tf.Variable(weight) for key, weight in prepared.items()}
        self._greedy = tf.function(lambda x: tf.argmax(self.network.q_values(self._online, x), -1), autograph=False)
        self._update = tf.function(self._learn, autograph=False)

    def advance(self) -> None:
        recipe, games = self.recipe, self.recipe.parallel_games
        frames = self.network.tiled(self.arena.frames())
        explores = self.random.random(games) < recipe.exploration_at(self.step)
        greedy = self._greedy(self.network.inputs(frames)).numpy()
        actions = np.where(explores, self.random.integers(self.spec.actions, size=games), greedy)
        rewards, life_lost, ended = self.arena.step(actions)
        stop = ended | (life_lost & recipe.life_loss_ends_bootstrap)
        self.replay.add(frame=frames[:, -1], action=actions, reward=rewards, stop=stop, ended=ended)
        done = self._updates_due()
        self.step += games
        for update in range(done + 1, self._updates_due() + 1):
            batch = self.replay.sample(recipe.batch, self.random)
            now, later = self.network.inputs(batch.frames), self.network.inputs(batch.later_frames)
            rate = np.array(recipe.rate_at(self.step), np.float32)
            loss = float(self._update(now, batch.actions, batch.returns, batch.discounts, later, rate))
            self.loss += 0.01 * (loss - self.loss)
            if update % recipe.target_every == 0:
                for key, weight in self._online.items():
                    self._target[key].assign(weight)

    def _updates_due(self) -> int:
        return max(0, self.step - self._learning_starts) // self.recipe.update_every

    def _learn(
        self, now: Tensor, actions: Tensor, returns: Tensor, discounts: Tensor, later: Tensor, rate: Tensor
    ) -> Tensor:
        q_values, later = self.network.q_values, tf.cast(later, self._dtype)
        targets = double_dqn_targets(returns, discounts, q_values(self._online, later), q_values(self._target, later))
        with tf.GradientTape() as tape:
            scores = q_values(self.network.prepared(self.adam.weights, self._dtype), now)
            error = tf.abs(tf.reduce_sum(scores * tf.one_hot(actions, self.spec.actions), -1) - targets)
            huber = tf.reduce_mean(tf.where(error < 1, 0.5 * error**2, error - 0.5))
        self.adam.apply(tape.gradient(huber, self.adam.weights), rate)
        for key, weight in self.network.prepared(self.adam.weights, self._dtype).items():
            self._online[key].assign(weight)
        return huber

    def graph(self) -> Graph:
        return self.network.fold(self.adam.arrays())

    def variables(self) -> dict[str, Tensor]:
        return self.adam.variables()

    def save(self, folder: Path, progress: Json, **more: np.ndarray) -> None:
        self._spans = self.replay.save(folder, self._spans)
        target = {f"target.{key}": tf.cast(weight, tf.float32).numpy() for key, weight in self._target.items()}
        super().save(folder, progress, spans=self._spans, **target)
        for outdated in set(folder.glob("replay-*")) - {span_file(folder, *span) for span in self._spans.tolist()}:
            outdated.unlink()

    def _resume_more(self, folder: Path, arrays: dict[str, np.ndarray]) -> None:
        self._spans = arrays["spans"]
        self.replay.load(folder, self._spans)
        for key, weight in self.network.prepared(self.adam.weights, self._dtype).items():
            self._online[key].assign(weight)
            self._target[key].assign(tf.cast(arrays[f"target.{key}"], weight.dtype))
