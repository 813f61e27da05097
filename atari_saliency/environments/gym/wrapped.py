"""The user's wrapped environment behind one interface, whether it is Gymnasium's or Stable-Baselines3's vector of one.

Its normalisers stop learning, and rewards bypass them. One that changes the image is taken off, to become the agent's
first step. Where it has a Monitor, the rewards are those that the Monitor sees, as in Stable-Baselines3's evaluation.
"""

import math
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.environments.described import MASKS
from atari_saliency.environments.gym.layers import Layers, is_vector, layers_of
from atari_saliency.environments.gym.making import blamed_on_the_environment, make
from atari_saliency.environments.reading_entries import entries_of, image_keys

SEEDS = 2**31
"""Many environments hand their seed to a generator that takes no larger ones."""
DRAWN_BY_PYGAME = ("gymnasium.envs.box2d", "gymnasium.envs.classic_control")


class Normaliser(NamedTuple):
    """Computes clip((image - mean) / deviation, -limit, limit), with arrays in the environment's own shape."""

    mean: np.ndarray
    deviation: np.ndarray
    limit: float | None


class Answer(NamedTuple):
    """What a reset or a step of the user's environment gave."""

    observation: Any
    reward: float
    over: bool
    restarted: bool
    """The wrappers ended the episode at a lost life, and began the next."""
    lives: int | None


def _refuse_foreign(environment: Any) -> None:
    import gymnasium

    kind = type(environment).__name__
    if hasattr(environment, "possible_agents"):
        raise InputError("`env` has several players; name the model's own as `player`, such as agent_0")
    if not isinstance(environment, gymnasium.Env) and not is_vector(environment):
        raise InputError(
            f"`env` gives a {kind}; it must give one gymnasium.Env, or a Stable-Baselines3 DummyVecEnv around one"
        )
    if is_vector(environment) and (environment.num_envs != 1 or is_vector(list(layers_of(environment))[-1])):
        environment.close()
        raise InputError("`env` must give one environment in this process; build it with n_envs=1 and a DummyVecEnv")


def _normaliser(layer: Any, statistics: Any, limit: float | None) -> Normaliser:
    if statistics.count < 1:
        raise InputError(
            f"the environment's {type(layer).__name__} has no statistics yet; load those that were saved with the "
            "agent, as VecNormalize.load does"
        )
    return Normaliser(statistics.mean, np.sqrt(statistics.var + layer.epsilon), limit)


def _kinds(layer: Any) -> set[str]:
    return {kind.__name__ for kind in type(layer).__mro__}


def _tapped(environment: Any) -> Any:
    """Put a RewardTap inside the outermost Monitor, if there is one. CleanRL's Atari scripts have Gymnasium's."""
    from atari_saliency.environments.gym.reward_tap import RewardTap

    layers = list(layers_of(environment))
    is_atari = hasattr(layers[-1], "ale")
    for layer in layers:
        if "VecMonitor" in _kinds(layer) and not is_atari:
            return None
        if "Monitor" in _kinds(layer) or (is_atari and "RecordEpisodeStatistics" in _kinds(layer)):
            layer.env = RewardTap(layer.env)
            return layer.env
    return None


class Wrapped:
    """The user's environment, with one interface whether it is Gymnasium's or a VecEnv."""

    def __init__(self, label: str) -> None:
        self._outer = make(label)
        _refuse_foreign(self._outer)
        self._is_vector = is_vector(self._outer)
        self.observation_space = self._outer.observation_space
        self.action_space = self._outer.action_space
        self.normaliser: Normaliser | None = None
        self._tap = _tapped(self._outer)
        self._ends_at_a_lost_life = False
        self.layers = Layers(self._outer)
        self.inner = self.layers.inner
        self.ale = self.layers.ale
        for layer in self.layers.all:
            self._settle(layer)

    def _settle(self, layer: Any) -> None:
        kinds = _kinds(layer)
        found = None
        if "AtariPreprocessing" in kinds and layer.terminal_on_life_loss:
            # Its reset would begin a new episode.
            layer.terminal_on_life_loss = False
            self._ends_at_a_lost_life = True
        elif "NormalizeReward" in kinds:
            layer.step = layer.env.step
        elif "NormalizeObservation" in kinds and not image_keys(layer.observation_space):
            _normaliser(layer, layer.obs_rms, None)
            layer.update_running_mean = False
        elif "NormalizeObservation" in kinds:
            found = _normaliser(layer, layer.obs_rms, None)
            layer.observation = np.asarray
        elif "VecNormalize" in kinds:
            layer.training = layer.norm_reward = False
            found = self._taken_from(layer)
        outside = self.layers.all[: self.layers.all.index(layer)]
        is_changed = any(hasattr(type(each), "observation") for each in outside)
        if found and (self.normaliser or is_changed or found.mean.shape != self._image_shape):
            raise InputError(
                f"the image is changed again after {type(layer).__name__}; make that the outermost wrapper, or "
                "normalise inside the model"
            )
        self.normaliser = found or self.normaliser

    @property
    def _image_shape(self) -> tuple[int, ...]:
        keys = image_keys(self.observation_space)
        return entries_of(self.observation_space)[keys[0]].shape if keys else ()

    def _taken_from(self, layer: Any) -> Normaliser | None:
        if not layer.norm_obs:
            return None
        if not (keys := image_keys(layer.observation_space)):
            # Vectors stay normalised by the wrapper, whose statistics must be there all the same.
            for statistics in layer.obs_rms.values() if isinstance(layer.obs_rms, Mapping) else [layer.obs_rms]:
                _normaliser(layer, statistics, None)
            return None
        if (key := keys[0]) and key not in layer.norm_obs_keys:
            return None
        if key:
            layer.norm_obs_keys = [other for other in layer.norm_obs_keys if other != key]
        layer.norm_obs = bool(key)
        return _normaliser(layer, layer.obs_rms[key] if key else layer.obs_rms, float(layer.clip_obs))

    @property
    def has_masks(self) -> bool:
        """Whether any layer says which actions are allowed."""
        return any(hasattr(layer, MASKS) for layer in self.layers.all if not is_vector(layer))

    def masks(self) -> np.ndarray:
        """Say for each action whether it is allowed now. The outermost wrapper that has an opinion decides."""
        layer = next(layer for layer in self.layers.all if not is_vector(layer) and hasattr(layer, MASKS))
        with blamed_on_the_environment(f"in {MASKS}()"):
            return np.array(getattr(layer, MASKS)(), bool).ravel()

    def reset(self, seed: int) -> Any:
        """Start an episode, and return its first observation."""
        if self._tap:
            self._tap.take()
        with blamed_on_the_environment(f"at the reset with seed {seed % SEEDS}"):
            if self._is_vector:
                self._outer.seed(seed % SEEDS)
                return _only(self._outer.reset())
            observation, _ = self._outer.reset(seed=seed % SEEDS)
            return observation

    def step(self, action: Any, when: str) -> Answer:
        """`when` is for errors, as in "at step 3 of seed 0"."""
        with blamed_on_the_environment(when):
            answer = self._step(action)
        if not math.isfinite(answer.reward):
            raise InputError(f"the environment's reward is {answer.reward} {when}; have it give a finite number")
        return answer

    def _step(self, action: Any) -> Answer:
        lives_before = self.ale.lives() if self._ends_at_a_lost_life else 0
        if self._is_vector:
            observations, (reward,), (ended,), (info,) = self._outer.step(np.array([action]))
            observation, is_cut = _only(observations), info.get("TimeLimit.truncated", False)
        else:
            observation, reward, ended, is_cut, info = self._outer.step(action)
        lives = int(info["lives"]) if "lives" in info else None
        goes_on = bool(ended and not is_cut and lives and self._is_mid_game(info))
        if goes_on and not self._is_vector:
            observation = self._outer.reset()[0]
        over = bool(ended or is_cut) and not goes_on
        if over and self._is_vector:
            observation = info.get("terminal_observation", observation)
        reward = self._tap.take() if self._tap else np.asarray(reward, float).item()
        restarted = goes_on or (not over and (lives or 0) < lives_before)
        return Answer(observation, reward, over, restarted, lives)

    def _is_mid_game(self, info: Mapping[str, Any]) -> bool:
        """A vector has been reset already. If its wrappers only ended a life, the emulator's clock runs on."""
        if self.ale is None:
            return False
        if self._is_vector:
            return self.ale.getEpisodeFrameNumber() >= info["episode_frame_number"]
        is_kept = any(hasattr(layer, "was_real_done") for layer in self.layers.all)
        return is_kept and not self.ale.game_over()

    def screen(self, is_asked_for: bool = False) -> np.ndarray | None:
        """Return the screen as a person would see it, or None if the environment renders none.

        With `is_asked_for`, one of Gymnasium's own small environments renders even if it was not made to.
        """
        inner = self.inner
        if self.ale is not None:
            return self.ale.getScreenRGB()
        if inner.render_mode == "rgb_array":
            return inner.render()
        if not (is_asked_for and type(inner).__module__.startswith(DRAWN_BY_PYGAME) and find_spec("pygame")):
            return None
        # The mode is set for the moment alone, since with it the steps of some environments do more.
        mode, inner.render_mode = inner.render_mode, "rgb_array"
        try:
            return inner.render()
        finally:
            inner.render_mode = mode

    def bookmark(self) -> Any:
        """Return a copy of every layer's attributes, and of the emulator's state."""
        return self.layers.copied(self.layers.states()), self.layers.emulator_state()

    def return_to(self, bookmark: Any) -> None:
        """Put the environment back as it was at a bookmark."""
        states, of_emulator = bookmark
        self.layers.install(self.layers.copied(states))
        self.layers.restore_emulator(of_emulator)

    def close(self) -> None:
        """Close the user's environment."""
        self._outer.close()


def _only(observations: Any) -> Any:
    """Return the one environment's part of a VecEnv's observations."""
    return (
        {key: part[0] for key, part in observations.items()} if isinstance(observations, Mapping) else observations[0]
    )
