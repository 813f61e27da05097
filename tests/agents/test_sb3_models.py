"""Stable-Baselines3's models in their own environments, held to the library's `predict` and PyTorch's gradients."""

from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from chase import Chase, WithVectors
from helpers import assert_close
from sb3_contrib import QRDQN, TRPO, RecurrentPPO
from stable_baselines3 import DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.policies import ActorCriticCnnPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize, VecTransposeImage
from torch import nn

import atari_saliency
from atari_saliency.agents.player import play
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.environments.rules import Rules
from atari_saliency.loading import import_agent

SMALL = {"features_extractor_kwargs": {"features_dim": 8}, "net_arch": [8]}


def lopsided():
    """Bounds that a squashed action has to be stretched to."""
    return gymnasium.wrappers.RescaleAction(Chase(True), np.float32([0, -3]), np.float32([1, 5]))


def stacked(make=lopsided):
    return VecTransposeImage(VecFrameStack(DummyVecEnv([make]), 2))


def untrained(algorithm, env, policy="CnnPolicy", settings=SMALL, **more):
    small = {"buffer_size": 1} if algorithm in (SAC, TD3, DDPG, DQN, QRDQN) else {"n_steps": 2, "batch_size": 2}
    model = algorithm(policy, env, policy_kwargs=dict(settings), seed=0, **small, **more)
    for parameter in model.policy.parameters():
        # Untrained, its actions hardly depend on the picture.
        parameter.data += 0.05 * torch.randn_like(parameter)
    return model


def episode(model, env, seed=4):
    """What `predict` sees and plays."""
    env = env if hasattr(env, "num_envs") else DummyVecEnv([lambda: env])
    env.seed(seed)
    observation, state, done, seen, played = env.reset(), None, [False], [], []
    while not done[0]:
        seen.append(observation)
        action, state = model.predict(observation, state, deterministic=True)
        played.append(action[0])
        observation, _, done, _ = env.step(action)
    return seen, np.array(played)


def assert_plays_alike(agent, model, env):
    seen, played = episode(model, env)
    states = atari_saliency.record_states(agent, 1000, steps=1000, seed=4, random_actions=False)
    assert len(np.unique(played.round(4), axis=0)) > 1 or played.ndim == 1
    assert_close(states.played, played, 1e-3)
    return seen, states


def furthest_from_a_kink(model, seen):
    """The step whose ReLUs all get most clearly more or less than 0. Next to 0, rounding decides the gradient."""
    inputs, margins = [], []
    relus = [module for module in model.policy.modules() if isinstance(module, nn.ReLU)]
    hooks = [relu.register_forward_pre_hook(lambda _, given: inputs.append(given[0].abs().min())) for relu in relus]
    for observation in seen:
        model.predict(observation, deterministic=True)
        margins.append(min(inputs))
        inputs.clear()
    for hook in hooks:
        hook.remove()
    return int(np.argmax(margins))


def assert_same_gradients(agent, model, seen, states, per_level=lambda observation: 255):
    step = furthest_from_a_kink(model, seen)
    observation, _ = model.policy.obs_to_tensor(seen[step])
    x = observation["view"] if isinstance(observation, dict) else observation
    x = x.float().requires_grad_()
    action = model.policy._predict({**observation, "view": x} if isinstance(observation, dict) else x, True)[0, 1]
    space = model.action_space
    stretch = (space.high[1] - space.low[1]) / 2 if model.policy.squash_output else 1
    expected = (torch.autograd.grad(action * stretch, x)[0] * per_level(seen[step])).abs().sum(1).numpy()
    found = atari_saliency.explain(agent, "vanilla_gradients", states[step : step + 1], target=1)
    assert_close(found, expected, 1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "more"), [
    (SAC, {}), (TD3, {}), (DDPG, {}), (PPO, {}), (TRPO, {}), (SAC, {"use_sde": True}),
])  # fmt: skip
def test_a_continuous_model_plays_as_predict_does_and_has_its_gradients_as_a_file_and_live(algorithm, more, tmp_path):
    model = untrained(algorithm, stacked(), **more)
    model.save(tmp_path / "lr0.001")
    for source in (tmp_path / "lr0.001", model):
        agent = atari_saliency.load_agent(source, env=stacked)
        assert agent.level == Level.LAYERS, agent.limit
        assert agent.spec.has_value == (algorithm in (PPO, TRPO))
        assert_same_gradients(agent, model, *assert_plays_alike(agent, model, stacked()))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", [DQN, QRDQN, PPO, RecurrentPPO])
def test_a_discrete_model_plays_as_predict_does_also_from_its_folder(algorithm, tmp_path):
    model = untrained(algorithm, Chase(), "CnnLstmPolicy" if algorithm is RecurrentPPO else "CnnPolicy")
    model.save(tmp_path / "model.zip")
    import_agent(tmp_path / "model.zip", None, {"env": "chase:discrete", "action_rule": "greedy"}).save(
        tmp_path / "out"
    )
    agent = atari_saliency.load_agent(tmp_path / "out")
    assert agent.level >= (Level.CONVOLUTIONS if algorithm is RecurrentPPO else Level.LAYERS), agent.limit
    assert_plays_alike(agent, model, Chase())


@pytest.mark.slow
def test_a_dict_observation_goes_through_the_librarys_own_extractor():
    def make():
        return WithVectors(lopsided())

    model = untrained(SAC, make(), "MultiInputPolicy", {"features_extractor_kwargs": {"cnn_output_dim": 8}})
    agent = atari_saliency.load_agent(model, env=make)
    assert agent.level == Level.LAYERS, agent.limit
    assert_same_gradients(agent, model, *assert_plays_alike(agent, model, make()))


@pytest.mark.slow
def test_saved_statistics_become_the_agents_first_step_and_leave_its_rewards_alone(tmp_path):
    learning = VecNormalize(stacked(), clip_obs=3)
    learning.seed(0)
    learning.action_space.seed(0)
    learning.reset()
    for _ in range(100):
        learning.step([learning.action_space.sample()])
    learning.save(tmp_path / "statistics.pkl")
    model = untrained(PPO, learning, settings={**SMALL, "normalize_images": False})

    def make(training=True):
        env = VecNormalize.load(tmp_path / "statistics.pkl", stacked())
        env.training = training
        return env

    agent = atari_saliency.load_agent(model, env=make)
    seen, states = assert_plays_alike(agent, model, make(training=False))
    deviation = np.sqrt(learning.obs_rms.var + learning.epsilon)
    assert_same_gradients(agent, model, seen, states, lambda shown: torch.tensor(255 * (abs(shown) < 3) / deviation))
    assert agent.level == Level.LAYERS and set(states.rewards) <= {0, 0.25}
    with pytest.raises(InputError, match=r"from -3 to 3, but the environment gives .* from 0 to 255"):
        atari_saliency.load_agent(model, env=stacked)
    with pytest.raises(InputError, match="no statistics yet"):
        atari_saliency.load_agent(model, env=lambda: VecNormalize(stacked()))


class Own(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 8)
        self.layers = nn.Sequential(
            nn.Conv2d(space.shape[0], 2, 8, 8), nn.ReLU(), nn.AdaptiveAvgPool2d(5), nn.Flatten(), nn.Linear(50, 8)
        )

    def forward(self, x):
        return self.layers(x)


class OwnDefaults(ActorCriticCnnPolicy):
    def __init__(self, *spaces, **settings):
        super().__init__(*spaces, **{**settings, "activation_fn": nn.ReLU})


def atari(name="BreakoutNoFrameskip-v4"):
    return VecFrameStack(make_atari_env(name), 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "settings"), [("CnnPolicy", {"features_extractor_class": Own}), (OwnDefaults, SMALL)]
)
def test_a_file_with_code_of_its_own_is_refused_until_it_is_trusted(policy, settings, tmp_path):
    model = untrained(PPO, atari(), policy, settings)
    model.save(tmp_path / "own.zip")
    states = np.random.default_rng(0).integers(256, size=(2, 84, 84, 4), dtype=np.uint8)
    theirs = model.policy.get_distribution(model.policy.obs_to_tensor(states)[0]).distribution.probs
    for view in ({"game": "breakout"}, {"env": atari}):
        with pytest.raises(InputError, match=r"test_sb3_models.*set `trusted`"):
            atari_saliency.load_agent(tmp_path / "own.zip", **view)
        agent = atari_saliency.load_agent(tmp_path / "own.zip", trusted=True, **view)
        assert_close(torch.tensor(agent.outputs(states).scores).softmax(-1), theirs.detach().numpy())
    for live in (model, model.policy):
        game = atari_saliency.load_agent(live, "breakout").spec.game
        assert (game.preprocess, game.max_pool, game.crop) == ("sb3", True, None)


def test_a_zip_runs_no_code_unless_it_is_trusted(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    model = untrained(PPO, Chase())
    model.policy_kwargs["optimizer_kwargs"] = {"note": Trap()}
    model.save(tmp_path / "trap.zip")
    with pytest.raises(InputError, match="code of its own"):
        atari_saliency.load_agent(tmp_path / "trap.zip", env=Chase)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.slow
def test_what_only_the_environment_can_tell_is_refused_without_it_and_works_with_it(tmp_path):
    def colour():
        return VecFrameStack(
            DummyVecEnv([lambda: gymnasium.wrappers.ResizeObservation(gymnasium.make("Pong-v4"), (84, 84))]), 2
        )

    cases = [
        (colour, "pong", "may be colours"),
        (partial(atari, "ALE/Pong-v5"), "ALE/Pong-v5", "skips frames by itself"),
    ]
    for make, game, reason in cases:
        untrained(DQN, make()).save(tmp_path / "dqn.zip")
        with pytest.raises(InputError, match=f"{reason}.*as `env`"):
            atari_saliency.load_agent(tmp_path / "dqn.zip", game)
        assert atari_saliency.load_agent(tmp_path / "dqn.zip", env=make).spec.game.name == "pong"
    assert atari_saliency.load_agent(tmp_path / "dqn.zip", game, frames_per_step=16).spec.game.frames_per_step == 16


@pytest.mark.slow
@pytest.mark.parametrize("make", [atari, lambda: atari().envs[0]])
def test_a_game_goes_on_where_the_wrappers_end_an_episode_at_each_lost_life(make):
    agent = atari_saliency.load_agent(lambda x: np.tile([0.0, 1, 0, 0], (len(x), 1)), env=make)
    (game,) = play(agent, Rules(random_share=0.0), [0])
    lives = atari_saliency.record_states(agent, 1000, 1000, random_actions=False).lives
    assert game.end == "over" and sorted(set(lives)) == [1, 2, 3, 4, 5]
