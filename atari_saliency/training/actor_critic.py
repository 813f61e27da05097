"""The synchronous form of A3C (Mnih et al., 2016) with the recurrent network of Greydanus et al. (2018)."""

import numpy as np

from atari_saliency.agents.adam import Adam
from atari_saliency.agents.engines.interface import same_padding
from atari_saliency.agents.engines.tensorflow_engine import TENSORFLOW
from atari_saliency.agents.network import lstm
from atari_saliency.agents.spec import AgentSpec, Graph
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.seeds import draws
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.background import background, random_frames
from atari_saliency.training.learner import Arena, Learner
from atari_saliency.training.recipes import ActorCriticRecipe

CONVOLUTIONS, FILTERS, UNITS = ("conv1", "conv2", "conv3", "conv4"), 32, 256
CENTRE_GAIN, CENTRE_STEPS = 4.0, 2_000
LSTM_PARTS = ("kernel", "recurrent", "bias")


def initial_weights(spec: AgentSpec, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Draw the weights of an untrained network."""
    weights, channels, side = {}, spec.game.layout.frames, spec.game.layout.shape[0]
    for name in CONVOLUTIONS:
        weights[f"{name}/kernel"] = random.normal(0, np.sqrt(2 / (9 * channels)), (3, 3, channels, FILTERS))
        weights[f"{name}/bias"] = np.zeros(FILTERS)
        channels, side = FILTERS, (side + 1) // 2
    for part, rows in (("kernel", side * side * FILTERS), ("recurrent", UNITS)):
        weights[f"lstm/{part}"] = random.uniform(-1, 1, (rows, 4 * UNITS)) * np.sqrt(6 / (rows + 4 * UNITS))
    weights["lstm/bias"] = np.repeat([0.0, 1.0, 0.0, 0.0], UNITS)
    for name, outputs, gain in (("scores", spec.actions, 0.01), ("value", 1, 1.0)):
        weights[f"{name}/kernel"] = random.normal(0, gain / np.sqrt(UNITS), (UNITS, outputs))
        weights[f"{name}/bias"] = np.zeros(outputs)
    return weights


def discounted_returns(rewards: list[Tensor], discounts: list[Tensor], last_value: Tensor) -> Tensor:
    """Return R_t = r_t + discount_t * R_{t+1}, ending in the critic's value, as (steps, environments)."""
    returns = [last_value]
    for reward, discount in zip(reversed(rewards), reversed(discounts), strict=True):
        returns.insert(0, reward + discount * returns[0])
    return tf.stack(returns[:-1])


class ActorCritic(Learner):
    """Trains a recurrent policy by advantage actor-critic."""

    def __init__(
        self, environment: AtariSpec, recipe: ActorCriticRecipe, start: Graph | None = None, step: int = 0
    ) -> None:
        self.recipe, self.step, self.random = recipe, step, draws(recipe.seed, "actor critic", step)
        actions = len(environment.action_names)
        self.spec = AgentSpec(
            game=environment, actions=actions, fill=background(environment), action_rule="sampled", memory=2 * UNITS
        )
        self.arena = Arena(environment, recipe.parallel_games, recipe.wait_frames, recipe.seed + step)
        weights = dict(start.weights) if start else initial_weights(self.spec, self.random) | self._centring()
        self._centre = {part: weights.pop(f"centre/{part}").astype(np.float32) for part in ("scale", "offset")}
        self.adam = Adam(weights, recipe.adam_epsilon)
        self._memories = tf.Variable(tf.zeros((recipe.parallel_games, self.spec.memory)))
        self._update = tf.function(self._play_and_learn, autograph=False)

    def _centring(self) -> dict[str, np.ndarray]:
        """Return what centres the first layer. Without it the static screen drowns the ball and saturates the gates."""
        if not self.recipe.centre_input:
            return {"centre/scale": np.ones(1), "centre/offset": np.zeros(1)}
        mean = random_frames(self.spec.game, CENTRE_STEPS).mean(0)[..., None] / 255
        return {"centre/scale": np.array([CENTRE_GAIN]), "centre/offset": (-CENTRE_GAIN * mean).astype(np.float16)}

    def advance(self) -> None:
        recipe = self.recipe
        noise = self.random.gumbel(size=(recipe.rollout, recipe.parallel_games, self.spec.actions))
        loss = self._update(self._inputs(), noise.astype(np.float32), np.array(recipe.rate_at(self.step), np.float32))
        self.loss += 0.01 * (float(loss) - self.loss)
        self.step += recipe.rollout * recipe.parallel_games

    def _inputs(self) -> np.ndarray:
        frames = np.moveaxis(self.arena.frames(), 1, -1)
        return frames * (self._centre["scale"] / np.float32(255)) + self._centre["offset"]

    def _play(self, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        rewards, life_lost, ended = self.arena.step(actions)
        stop = ended | (life_lost & self.recipe.life_loss_ends_bootstrap)
        return self._inputs(), rewards, (self.recipe.discount * ~stop).astype("f"), (~ended).astype("f")

    def _forward(self, weights: dict[str, Tensor], x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        for name in CONVOLUTIONS:
            x = tf.nn.conv2d(x, weights[f"{name}/kernel"], 2, "SAME")
            x = tf.nn.elu(tf.nn.bias_add(x, weights[f"{name}/bias"]))
        x = tf.reshape(x, [x.shape[0], -1])
        hidden, memories = lstm(TENSORFLOW, {part: weights[f"lstm/{part}"] for part in LSTM_PARTS}, x, memories)
        logits, value = (hidden @ weights[f"{head}/kernel"] + weights[f"{head}/bias"] for head in ("scores", "value"))
        return logits, value[:, 0], memories

    def _play_and_learn(self, x: Tensor, noise: Tensor, rate: Tensor) -> Tensor:
        """The emulator steps inside the graph, so the passes that chose the actions also give the gradients."""
        recipe, memories, rollout = self.recipe, self._memories.read_value(), []
        with tf.GradientTape() as tape:
            weights = {key: weight.read_value() for key, weight in self.adam.weights.items()}
            for step in range(recipe.rollout):
                logits, value, memories = self._forward(weights, x, memories)
                with tape.stop_recording():
                    action = tf.argmax(logits + noise[step], -1)
                    shapes = [x.shape, *[value.shape] * 3]
                    played = tf.numpy_function(self._play, [action], [tf.float32] * 4)
                    x, reward, discount, same_episode = map(tf.ensure_shape, played, shapes)
                memories *= same_episode[:, None]
                rollout.append((logits, value, action, reward, discount))
            logits, values, actions, rewards, discounts = map(list, zip(*rollout, strict=True))
            with tape.stop_recording():
                returns = discounted_returns(rewards, discounts, self._forward(weights, x, memories)[1])
            advantages, log_policy = returns - tf.stack(values), tf.nn.log_softmax(tf.stack(logits))
            chosen = tf.reduce_sum(log_policy * tf.one_hot(tf.stack(actions), self.spec.actions), -1)
            entropy = -tf.reduce_sum(tf.exp(log_policy) * log_policy, -1)
            loss = tf.reduce_mean(
                -chosen * tf.stop_gradient(advantages)
                + recipe.value_weight * advantages**2
                - recipe.entropy_weight * entropy
            )
        gradients = tape.gradient(loss, self.adam.weights)
        clipped, _ = tf.clip_by_global_norm(list(gradients.values()), recipe.gradient_norm)
        self.adam.apply(dict(zip(gradients, clipped, strict=True)), rate)
        self._memories.assign(memories)
        return loss

    def graph(self) -> Graph:
        weights, graph, side = self.adam.arrays(), Graph(scores="scores", value="value"), self.spec.game.layout.shape[0]
        graph.add("affine", "centre", weights=self._centre)
        for name in CONVOLUTIONS:
            layout = {"strides": (2, 2), "padding": same_padding((side, side), (3, 3), (2, 2))}
            graph.linear("conv", name, weights[f"{name}/kernel"], weights[f"{name}/bias"], "elu", **layout)
            side = (side + 1) // 2
        graph.add("flatten", "flatten")
        graph.add("lstm", "lstm", weights={part: weights[f"lstm/{part}"] for part in LSTM_PARTS})
        for head in ("scores", "value"):
            graph.linear("dense", head, weights[f"{head}/kernel"], weights[f"{head}/bias"], inputs=["lstm"])
        return graph

    def variables(self) -> dict[str, Tensor]:
        return {**self.adam.variables(), "memories": self._memories}
