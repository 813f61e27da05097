"""A model of Stable-Baselines3 in its environment, played as that library's own evaluation plays it."""

import copy
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from atari_saliency.environments.described import MASKS
from atari_saliency.environments.gym.layers import is_vector, layers_of
from atari_saliency.environments.gym.making import blamed_on_the_environment, make
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.gym.wrapped import SEEDS


class LibraryLoop:
    """One episode. It uses none of our own conversions, so that it can serve as their test."""

    def __init__(self, model: Any, spec: GymSpec, seed: int) -> None:
        self._model = model
        self._is_masked = spec.has_action_masks
        made = make(spec.env)
        self._environment = made if is_vector(made) else DummyVecEnv([lambda: made])
        layers = list(layers_of(self._environment))
        for layer in layers:
            # An evaluation lets no normaliser learn, and takes the rewards as they are.
            if hasattr(layer, "norm_reward"):
                layer.training = layer.norm_reward = False
            elif hasattr(type(layer), "update_running_mean"):
                layer.update_running_mean = False
        kinds = {type(layer).__name__ for layer in layers}
        self._is_monitored = bool(kinds & {"Monitor", "VecMonitor"})
        self._has_true_rewards = "NormalizeReward" not in kinds
        self._state = None
        self._starts = np.ones(1, bool)
        self._earned = 0.0
        self._environment.seed(seed % SEEDS)
        self._observation = self._environment.reset()
        self.has_ended = False
        self.episode_return: float | None = None
        """As `evaluate_policy` reports it, once the episode has ended, unless the rewards are normalised."""

    @property
    def observation(self) -> Any:
        """The current observation, with a first axis for the one environment."""
        return self._observation

    def predict(self) -> np.ndarray:
        """Return the action that the library's own `predict` chooses."""
        masks = {MASKS: np.stack(self._environment.env_method(MASKS))} if self._is_masked else {}
        policy = getattr(self._model, "policy", self._model)
        was_training = policy.training
        actions, self._state = self._model.predict(
            copy.copy(self._observation), state=self._state, episode_start=self._starts, deterministic=True, **masks
        )
        policy.set_training_mode(was_training)
        return actions[0]

    def step(self, action: np.ndarray) -> None:
        """Play one action in the user's environment."""
        with blamed_on_the_environment("in Stable-Baselines3's own loop"):
            self._observation, (reward,), self._starts, (info,) = self._environment.step(np.array([action]))
        self._earned += float(reward)
        self.has_ended = bool(self._starts[0])
        if self.has_ended and self._has_true_rewards:
            self.episode_return = info.get("episode", {}).get("r") if self._is_monitored else self._earned

    def close(self) -> None:
        """Close the user's environment."""
        self._environment.close()
