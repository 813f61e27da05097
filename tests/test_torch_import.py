"""Against the real Stable-Baselines3, PyTorch, Captum and ONNX Runtime."""

import zipfile

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from captum import attr
from helpers import FEW_SAMPLES, assert_close, batch_of, maps_of
from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv, WarpFrame
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack
from torch import nn

import atari_saliency
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.games.emulator import Game
from atari_saliency.games.spec import GameSpec
from atari_saliency.methods.names import BUILT_IN
from atari_saliency.methods.registry import find_method


def nature(stack=4, *head):
    torch.manual_seed(0)
    convolutions = [
        nn.Conv2d(stack, 32, 8, 4),
        nn.ReLU(),
        nn.Conv2d(32, 64, 4, 2),
        nn.ReLU(),
        nn.Conv2d(64, 64, 3),
        nn.ReLU(),
    ]
    return nn.Sequential(*convolutions, nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), *head)


def as_torch(batch):
    return torch.tensor(batch.observations).permute(0, 3, 1, 2) / 255


@pytest.fixture
def imported(cli, tmp_path):
    def call(file, *flags):
        assert (
            "Chance: "
            in cli("import", file, "--game", "breakout", "--games", 1, "--out", tmp_path / "agent", *flags).out
        )
        return atari_saliency.load_agent(tmp_path / "agent")

    return call


@pytest.mark.parametrize(("algorithm", "options"), [
    ("DQN", {}), ("DQN", {"net_arch": [8], "activation_fn": nn.LeakyReLU}), ("A2C", {}), ("PPO", {}),
    ("PPO", {"net_arch": {"pi": [8], "vf": [6, 5]}, "share_features_extractor": False}),
])  # fmt: skip
def test_stable_baselines3_zips_give_their_own_outputs(algorithm, options, tmp_path, imported):
    env = VecFrameStack(make_atari_env("BreakoutNoFrameskip-v4"), 4)
    more = {"buffer_size": 10} if algorithm == "DQN" else {}
    model = getattr(sb3, algorithm)("CnnPolicy", env, policy_kwargs=options, seed=0, **more)
    model.save(tmp_path / "model.zip")
    agent = imported(tmp_path / "model.zip")
    batch = batch_of(agent)
    ours, x = agent.outputs(batch.observations), model.policy.obs_to_tensor(batch.observations)[0]
    with torch.no_grad():
        if algorithm == "DQN":
            assert_close(ours.scores, model.q_net(x).numpy())
        else:
            logits = model.policy.get_distribution(x).distribution.logits.numpy()
            assert_close(torch.tensor(ours.scores).log_softmax(-1).numpy(), logits, 1e-6)
            assert_close(ours.value, model.policy.predict_values(x)[:, 0].numpy())
    assert (agent.spec.game.preprocess, agent.spec.action_rule) == (
        "sb3",
        "greedy" if algorithm == "DQN" else "sampled",
    )


@pytest.mark.parametrize("layout", ["dqn", "ppo", "ppo_lstm"])
def test_cleanrl_state_dicts_give_their_own_outputs(layout, tmp_path, imported):
    width = 128 if layout == "ppo_lstm" else 512
    parts = {"network": nature(4, nn.Linear(512, 4))}
    if layout != "dqn":
        parts = {
            "network": nature(4 if layout == "ppo" else 1),
            "actor": nn.Linear(width, 4),
            "critic": nn.Linear(width, 1),
        }
    model = nn.ModuleDict(parts | ({"lstm": nn.LSTM(512, 128)} if layout == "ppo_lstm" else {}))
    torch.save(model.state_dict(), tmp_path / "run.cleanrl_model")
    agent = imported(tmp_path / "run.cleanrl_model")
    batch = batch_of(agent)
    ours = agent.outputs(batch.observations, batch.memories)
    with torch.no_grad():
        top = model.network(as_torch(batch))
        if layout == "ppo_lstm":
            (top,), new = model.lstm(
                top[None], tuple(part.contiguous() for part in torch.tensor(batch.memories)[None].chunk(2, -1))
            )
            assert_close(ours.memories, torch.cat(new, -1)[0].numpy())
        assert_close(ours.scores, (top if layout == "dqn" else model.actor(top)).numpy())
        assert_close(ours.value, (top.max(-1).values if layout == "dqn" else model.critic(top)[:, 0]).numpy())


@pytest.mark.parametrize("library", ["sb3", "cleanrl", "cleanrl_legacy"])
@pytest.mark.parametrize("rom", ["Breakout", "SpaceInvaders"])
def test_observations_match_the_libraries_own_wrappers(library, rom):
    env = MaxAndSkipEnv(gymnasium.make(f"{rom}NoFrameskip-v4"))
    if library == "sb3":
        stacked = VecFrameStack(DummyVecEnv([lambda: WarpFrame(env)]), 4)
    else:
        wrappers = gymnasium.wrappers
        resized = wrappers.ResizeObservation(env, (84, 84))
        # Gymnasium's earlier grey wrapper called OpenCV, as WarpFrame does.
        legacy = wrappers.ReshapeObservation(WarpFrame(resized), (84, 84))
        grey = wrappers.GrayscaleObservation(resized) if library == "cleanrl" else legacy
        stacked = wrappers.FrameStackObservation(grey, 4)
    stacked.reset()
    game = Game(GameSpec(rom=rom, preprocess=library, max_pool=True))
    game.reset(0)
    env.unwrapped.ale.restoreState(game._ale.cloneState())
    for step, action in enumerate(np.random.default_rng(0).integers(4, size=80)):
        game.step(action)
        theirs = stacked.step([action])[0][0] if library == "sb3" else np.moveaxis(stacked.step(action)[0], 0, -1)
        assert step < 3 or np.array_equal(game.observation, theirs)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    network, file = nature(4, nn.Linear(512, 4)), tmp_path_factory.mktemp("twins") / "q.pt"
    torch.save(nn.ModuleDict({"network": network}).state_dict(), file)
    return network, atari_saliency.load_agent(file, "breakout")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_maps_match_captums(twins):
    network, agent = twins
    batch = batch_of(agent, count=2)
    x, target = as_torch(batch).requires_grad_(), batch.actions.tolist()
    coarse = attr.LayerGradCam(network, network[5]).attribute(x, target)
    theirs = {
        ("vanilla_gradients",): attr.Saliency(network).attribute(x, target),
        ("guided_backprop",): attr.GuidedBackprop(network).attribute(x, target).abs(),
        ("gradcam",): attr.LayerAttribution.interpolate(coarse, (84, 84), "bilinear") / 64,
        ("integrated_gradients", ("steps", 4)): attr.IntegratedGradients(network).attribute(
            x, target=target, n_steps=4, method="riemann_middle"
        ),
        ("occlusion", ("window", 30), ("stride", 20)): attr.Occlusion(network).attribute(
            x, (4, 30, 30), (4, 20, 20), target=target
        )
        / 4,
    }
    for (name, *settings), expected in theirs.items():
        assert_close(maps_of(name, agent, batch, **dict(settings)), expected.sum(1).detach().numpy(), 1e-3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["onnx", "onnx with a fixed batch", "callable"])
def test_black_boxes_give_the_same_maps_and_refuse_the_other_methods(kind, twins, tmp_path, imported):
    network, open_agent = twins
    if kind == "callable":
        box = atari_saliency.load_agent(lambda x: network(torch.tensor(x)).detach(), "breakout", frames_first=True)
    else:
        axes = {"x": {0: "batch"}} if kind == "onnx" else None
        torch.onnx.export(
            network,
            (torch.zeros(1, 4, 84, 84),),
            tmp_path / "q.onnx",
            input_names=["x"],
            dynamic_axes=axes,
            dynamo=False,
        )
        box = imported(tmp_path / "q.onnx", "--preprocess", "cleanrl", "--max-pool")
    batch = atari_saliency.record_states(open_agent, 1, steps=20)
    for name in BUILT_IN:
        settings = {
            **FEW_SAMPLES.get(name, {}),
            **({"stride": 20} if name in ("greydanus", "iyer", "sarfa", "advantage") else {}),
        }
        if find_method(name, settings).level == Level.OUTPUTS:
            assert_close(maps_of(name, box, batch, **settings), maps_of(name, open_agent, batch, **settings), 2e-2)
        else:
            with pytest.raises(InputError, match=f"{name} needs the agent's .* black box"):
                maps_of(name, box, batch, **settings)


class Unpickled:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.touch, ()


def test_bad_files_get_one_line_and_nothing_is_unpickled(tmp_path, refused):
    def importing(name):
        return refused("import", tmp_path / name, "--game", "breakout", "--out", tmp_path / "out")

    state = nn.ModuleDict({"network": nature(4, nn.Linear(512, 4))}).state_dict()
    torch.save({**state, "extra": Unpickled(tmp_path / "ran")}, tmp_path / "a.pt")
    assert "more than plain tensors" in importing("a.pt")
    torch.save({**state, "norm.weight": torch.ones(3)}, tmp_path / "a.pt")
    assert "unknown layer norm.weight" in importing("a.pt")
    torch.save({**state, "network.0.bias": torch.full((32,), torch.nan)}, tmp_path / "a.pt")
    assert "NaN" in importing("a.pt")
    for name in ("cut.pt", "cut.zip", "cut.onnx"):
        (tmp_path / name).write_bytes((tmp_path / "a.pt").read_bytes()[:4000])
        assert "is cut" in importing(name)
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    assert "no Stable-Baselines3 zip" in importing("other.zip")
    assert "there is no file" in importing("missing.pt")
    assert not (tmp_path / "ran").exists() and not (tmp_path / "out").exists()
