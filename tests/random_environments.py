"""Small environments in random wrappers, each held to Stable-Baselines3's own evaluation over whole episodes.

`python tests/random_environments.py 0 1000` runs a thousand.
"""

import copy
import sys
import warnings
from collections import Counter

import gymnasium
import numpy as np
import torch
from gymnasium import spaces, wrappers
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_masked
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor, VecNormalize, VecTransposeImage

import atari_saliency

SIDE = 10
IMAGES = {
    "bytes": (np.uint8, 0, 255, 256),
    "floats": (np.float32, 0, 255, 256),
    "shares": (np.float32, 0, 1, 256),
    "centred": (np.float32, -1, 1, 256),
    "codes": (np.int64, 0, 10, 11),
    "depth": (np.float32, 0, 10, 5000),
}
"""The type, the lowest and highest value, and the number of levels."""


class Late(gymnasium.Env):
    """It is dim, pays little and allows every action until a late step, where all of that changes."""

    def __init__(self, image, action_space, vector, late, length, truncates):
        self.kind, self.low, self.high, self.levels = IMAGES[image]
        self.observation_space = spaces.Box(self.low, self.high, (SIDE, SIDE, 3), self.kind)
        if vector:
            self.observation_space = spaces.Dict(image=self.observation_space, state=spaces.Box(0, 99, (2,), vector))
        self.action_space = copy.deepcopy(action_space)
        self.vector, self.late, self.length, self.truncates = vector, late, length, truncates

    def observe(self):
        levels = self.np_random.integers(self.levels if self.time >= self.late else 2, size=(SIDE, SIDE, 3))
        image = (self.low + (self.high - self.low) * levels / (self.levels - 1)).round(6).astype(self.kind)
        return {"image": image, "state": np.array([self.time, self.place % 7], self.vector)} if self.vector else image

    def action_masks(self):
        return (np.arange(self.action_space.n) + self.time) % 2 < 2 - (self.time >= self.late)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = self.place = 0
        return self.observe(), {}

    def step(self, action):
        pull = action.item() if isinstance(self.action_space, spaces.Discrete) else float(action.sum())
        self.place += pull > 0
        self.time += 1
        is_over = self.time >= self.length
        reward = (7.0 if self.time > self.late else 0.1) * (1 + pull)
        return self.observe(), reward, is_over and not self.truncates, is_over and self.truncates, {}


class Flat(BaseFeaturesExtractor):
    def __init__(self, space):
        entries = space.values() if isinstance(space, spaces.Dict) else [space]
        super().__init__(space, sum(int(np.prod(entry.shape)) for entry in entries))

    def forward(self, observation):
        entries = observation.values() if isinstance(observation, dict) else [observation]
        return torch.cat([entry.flatten(1) for entry in entries], 1)


def newest_first(env):
    stack = wrappers.FrameStackObservation(env, 3)
    return wrappers.TransformObservation(stack, lambda frames: frames[::-1].copy(), stack.observation_space)


def composed(seed):
    """The function that builds the environment, an algorithm for it, and both in words."""
    random = np.random.default_rng(seed)

    def one_of(*options):
        return options[random.integers(len(options))]

    image, vector = one_of(*IMAGES), one_of(None, None, np.int64, np.float32)
    box = spaces.Box(np.float32([-1, 2]), np.float32([3, 2.5]))
    actions = one_of(spaces.Discrete(3), spaces.Discrete(4), spaces.Discrete(3, start=-1), box)
    algorithm = one_of(PPO, SAC, TD3, RecurrentPPO) if actions is box else one_of(A2C, DQN, MaskablePPO, RecurrentPPO)
    late = int(random.integers(45, 70))
    base = image, actions, vector, late, late + int(random.integers(5, 30)), one_of(False, True)
    inner = {
        "limit": lambda env: wrappers.TimeLimit(env, late + 8),
        "monitor": Monitor,
        "statistics": lambda env: wrappers.RecordEpisodeStatistics(env, stats_key="own"),
        "clip": lambda env: wrappers.ClipReward(env, -1, 1),
        "shape": lambda env: wrappers.TransformReward(env, lambda reward: 2 * reward - 1),
    }
    if actions is box:
        inner["rescale"] = lambda env: wrappers.RescaleAction(env, np.float32(-1), np.float32(1))
    if not vector:
        inner |= one_of(
            {"stack": lambda env: wrappers.FrameStackObservation(env, 2)},
            {"newest first": newest_first},
            {"delay": lambda env: wrappers.DelayObservation(env, 2)},
            {"grey": lambda env: wrappers.GrayscaleObservation(env, True)} if image == "bytes" else {},
        )
    inner_names = [name for name in random.permutation(list(inner)) if random.random() < 0.4]
    if "monitor" in inner_names:
        # The library's own loop never ends if a time limit hides the episode's end from the Monitor.
        inner_names.sort(key=lambda name: name != "limit")
    outer = {}
    if not {"stack", "newest first"} & set(inner_names):
        outer["vector stack"] = lambda env: VecFrameStack(env, 2)
        outer |= {"transpose": VecTransposeImage} if image == "bytes" else {}
    outer |= {"vector monitor": VecMonitor, "normalise": normalised}
    outer_names = [name for name in outer if random.random() < 0.35]
    is_vector = bool(outer_names) or one_of(False, True)

    def make():
        env = Late(*base)
        for name in inner_names:
            env = inner[name](env)
        env = DummyVecEnv([lambda: env]) if is_vector else env
        for name in outer_names:
            env = outer[name](env)
        return env

    return make, algorithm, f"{algorithm.__name__} {base} {' '.join([*inner_names, *outer_names])}"


def normalised(env):
    env = VecNormalize(env, training=False, norm_reward=False, clip_obs=5)
    for statistics in env.obs_rms.values() if isinstance(env.obs_rms, dict) else [env.obs_rms]:
        statistics.update(np.random.default_rng(0).uniform(0, 20, (8, *statistics.mean.shape)))
    return env


def in_the_library(model, env, seed):
    """The actions and the return."""
    env = env if hasattr(env, "num_envs") else DummyVecEnv([lambda: env])
    env.seed(seed)
    played = []
    evaluate = evaluate_masked if isinstance(model, MaskablePPO) else evaluate_policy
    earned, _ = evaluate(model, env, 1, callback=lambda names, _: played.append(names["actions"][0]), warn=False)
    return np.array(played), earned


def check(seed):
    """Returns the refusal, if there is one."""
    make, algorithm, words = composed(seed)
    is_dict = isinstance(make().observation_space, spaces.Dict)
    policy = f"{'MultiInput' if is_dict else 'Mlp'}{'Lstm' if algorithm is RecurrentPPO else ''}Policy"
    small = {"buffer_size": 1} if algorithm in (SAC, TD3, DQN) else {"n_steps": 2}
    settings = {"net_arch": [8], "features_extractor_class": Flat}
    settings |= {"lstm_hidden_size": 4} if algorithm is RecurrentPPO else {}
    with warnings.catch_warnings(action="ignore"):
        model = algorithm(policy, make(), policy_kwargs=settings, seed=seed, **small)
        for parameter in model.policy.parameters():
            parameter.data += 0.02 * torch.randn_like(parameter)
        try:
            rule = {} if isinstance(model.action_space, spaces.Box) else {"action_rule": "greedy"}
            agent = atari_saliency.load_agent(model, env=make, **rule)
            states = atari_saliency.record_states(agent, 1000, steps=1000, seed=seed, random_actions=False)
        except atari_saliency.InputError as error:
            assert "\n" not in str(error) and "; " in str(error), words
            return f"{error} ({words})"
        played, earned = in_the_library(model, make(), seed)
    assert states.played.shape == played.shape, words
    np.testing.assert_allclose(states.played, played, atol=0.01, err_msg=words)
    np.testing.assert_allclose(states.rewards.sum(), earned, 1e-3, 0.02, err_msg=words)
    return None


if __name__ == "__main__":
    outcomes = Counter()
    for own_seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            refusal = check(own_seed)
        except AssertionError as failure:
            refusal = f"WRONG {' '.join(str(failure).split())[:400]}"
        outcomes["the same" if refusal is None else "wrong" if refusal.startswith("WRONG") else "refused"] += 1
        if refusal:
            print(own_seed, refusal, flush=True)
    print(dict(outcomes))
    sys.exit(bool(outcomes["wrong"]))
