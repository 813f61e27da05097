"""Against the real Stable-Baselines3, PyTorch, Captum and ONNX Runtime."""

import argparse
import json
import zipfile

import gymnasium
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from captum import attr
from chase import spaces_only
from helpers import FEW_SAMPLES, FOR_ANY_NETWORK, assert_close, batch_of, maps_of
from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv, WarpFrame
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack
from torch import nn

import atari_saliency
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.loading import import_agent
from atari_saliency.methods.registry import find_method
from atari_saliency.pipeline.params import Params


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
def imported(tmp_path):
    """Through an agent folder."""

    def call(file, **settings):
        import_agent(file, "breakout", settings).save(tmp_path / "agent")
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


@pytest.mark.parametrize(("high", "dtype", "white"), [(1, np.float32, 1), (255, np.uint8, 255), (255, np.float32, 255)])
def test_a_policy_that_does_not_normalise_gets_what_its_environment_gave(high, dtype, white, tmp_path, imported):
    env = spaces_only(high, dtype, actions=18, shape=(2, 60, 48))
    model = sb3.DQN("CnnPolicy", env, buffer_size=1, policy_kwargs={"normalize_images": False})
    model.save(tmp_path / "model.zip")
    agent = imported(tmp_path / "model.zip")
    batch = batch_of(agent)
    assert_close(agent.outputs(batch.observations).scores, model.q_net(as_torch(batch) * white).detach().numpy())
    assert (agent.spec.game.layout.shape, agent.spec.game.all_actions) == ((60, 48, 2), True)


@pytest.mark.parametrize("options", [{}, {"n_quantiles": 7, "net_arch": [9]}])
def test_qr_dqn_gives_the_mean_of_its_quantiles(options, tmp_path, imported):
    model = sb3_contrib.QRDQN("CnnPolicy", spaces_only(), buffer_size=1, policy_kwargs=options)
    model.save(tmp_path / "model.zip")
    agent = imported(tmp_path / "model.zip")
    batch = batch_of(agent)
    expected = model.quantile_net(as_torch(batch) * 255).mean(1)
    assert_close(agent.outputs(batch.observations).scores, expected.detach().numpy())


@pytest.mark.parametrize(
    "options", [{"n_lstm_layers": 2}, {"shared_lstm": True, "enable_critic_lstm": False}, {"enable_critic_lstm": False}]
)
def test_recurrent_ppo_gives_its_own_outputs_step_after_step(options, tmp_path, imported):
    settings = {"lstm_hidden_size": 8, **options}
    model = sb3_contrib.RecurrentPPO("CnnLstmPolicy", spaces_only(), n_steps=2, batch_size=2, policy_kwargs=settings)
    model.save(tmp_path / "model.zip")
    agent = imported(tmp_path / "model.zip")
    theirs, ours = model._last_lstm_states, None
    for state in batch_of(agent).chunks(1):
        with torch.no_grad():
            action, value, log_probability, theirs = model.policy(as_torch(state) * 255, theirs, torch.zeros(1))
        scores, our_value, ours = agent.outputs(state.observations, ours)
        assert torch.tensor(scores).log_softmax(-1)[0, action].item() == pytest.approx(log_probability.item(), abs=1e-6)
        assert_close(our_value, value[0].numpy())
    assert agent.spec.forget_at_lost_life


def test_a_zip_of_2021_with_its_shared_layers_and_old_keys_gives_its_own_outputs(tmp_path, imported):
    """Version 1.0 had one feature extractor, `shared_net`, and Gym's `shape`."""
    cnn, shared, actor, critic = nature(), nn.Linear(512, 6), nn.Linear(6, 4), nn.Linear(6, 1)
    extractor = nn.ModuleDict({"cnn": cnn[:6], "linear": nn.Sequential(cnn[7])})
    mlp = nn.ModuleDict({"shared_net": nn.Sequential(shared)})
    parts = {"features_extractor": extractor, "mlp_extractor": mlp, "action_net": actor, "value_net": critic}
    torch.save(nn.ModuleDict(parts).state_dict(), tmp_path / "policy.pth", _use_new_zipfile_serialization=False)
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        archive.write(tmp_path / "policy.pth", "policy.pth")
        archive.writestr("data", json.dumps({"policy_kwargs": {}, "observation_space": {"shape": [4, 84, 84]}}))
    agent = imported(tmp_path / "old.zip")
    batch = batch_of(agent)
    assert_close(agent.outputs(batch.observations).scores, actor(shared(cnn(as_torch(batch))).tanh()).detach().numpy())


def test_c51_gives_expected_returns_from_a_wrapped_checkpoint_with_prefixed_keys(tmp_path, imported, capsys):
    network, atoms = nature(4, nn.Linear(512, 4 * 11)), torch.linspace(-3, 10, 11)
    nn.init.normal_(network[9].weight)
    state = {f"module._orig_mod.network.{key}": item for key, item in network.state_dict().items()}
    state["module._orig_mod.atoms"] = atoms
    stale = {key: 0 * item for key, item in state.items()}
    saved = {"target": stale, "model_weights": state, "args": argparse.Namespace(seed=1), "best": np.float64(3)}
    torch.save(saved, tmp_path / "c51.pth.tar")
    agent = imported(tmp_path / "c51.pth.tar")
    assert agent.spec.game.preprocess == "cleanrl_legacy" and "Gymnasium 0.29" in capsys.readouterr().err
    batch = batch_of(agent)
    x = as_torch(batch).requires_grad_()
    q = (network(x).view(3, 4, 11).softmax(2) * atoms).sum(2)
    assert_close(agent.outputs(batch.observations).scores, q.detach().numpy())
    assert_close(agent.as_torch()(x).detach().numpy(), q.detach().numpy())
    q[range(3), batch.actions].sum().backward()
    assert_close(maps_of("vanilla_gradients", agent, batch), x.grad.abs().sum(1).numpy(), 1e-3)
    change = agent.outputs(batch.observations).scores - agent.outputs(0 * batch.observations).scores
    assert_close(maps_of("deeplift", agent, batch).sum((1, 2)), change[range(3), batch.actions], 1e-2)
    assert np.ptp(maps_of("lrp", agent, batch)) > 0


def test_input_max_holds_for_a_state_dict(twins, tmp_path, imported):
    torch.save(nn.ModuleDict({"network": twins[0]}).state_dict(), tmp_path / "q.pt")
    agent = imported(tmp_path / "q.pt", input_max=255)
    batch = batch_of(agent)
    assert_close(agent.outputs(batch.observations).scores, twins[0](as_torch(batch) * 255).detach().numpy())


class Exported(nn.Module):
    """Scales by itself, masks its actions, and returns its value before its probabilities."""

    def __init__(self):
        super().__init__()
        self.logits = nn.Sequential(nn.Conv2d(4, 3, 8, 4), nn.ReLU(), nn.Flatten(), nn.Linear(1200, 4))

    def forward(self, mask, x):
        logits = self.logits(x * (1 / 255)) + (mask - 1) * 1e9
        return logits.mean(1), logits.softmax(1)


@pytest.mark.filterwarnings("ignore")
def test_an_onnx_file_is_read_whole_with_its_second_file_its_scaling_its_mask_and_its_logits(tmp_path, imported):
    import onnx

    model, file = Exported().eval(), tmp_path / "q.onnx"
    torch.onnx.export(model, (torch.ones(2, 4), torch.zeros(2, 4, 84, 84)), file, dynamo=False)
    onnx.save(onnx.load(file), file, save_as_external_data=True, location="q.onnx.data")
    params = Params({"agents": {"mine": {"file": str(file), "game": {"rom": "breakout"}}}})
    assert params.agent_sources("mine") == [file, tmp_path / "q.onnx.data"]
    imported(file)
    (tmp_path / "q.onnx.data").unlink()
    agent = atari_saliency.load_agent(tmp_path / "agent")
    batch = batch_of(agent)
    ours, logits = agent.outputs(batch.observations), model.logits(as_torch(batch)).detach().numpy()
    assert_close(ours.scores, logits)
    assert_close(ours.value, logits.mean(1))
    with pytest.raises(InputError, match=r"q\.onnx\.data, which is missing"):
        atari_saliency.load_agent(file, "breakout")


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
    game = AtariSpec(rom=rom, preprocess=library, max_pool=True).open()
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
        box = imported(tmp_path / "q.onnx", preprocess="cleanrl_legacy", max_pool=True)
    batch = atari_saliency.record_states(open_agent, 1, steps=20)
    for name in FOR_ANY_NETWORK:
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
    for is_archive in (False, True):
        stored = {**state, "extra": Unpickled(tmp_path / "ran")}
        torch.save(stored, tmp_path / "a.pt", _use_new_zipfile_serialization=is_archive)
        assert atari_saliency.load_agent(tmp_path / "a.pt", "breakout").spec.actions == 4
    torch.save(nature(), tmp_path / "a.pt")
    assert "holds a whole Python object" in importing("a.pt")
    torch.save(nn.Linear(3, 3).state_dict(), tmp_path / "a.pt")
    assert "not laid out as CleanRL's" in importing("a.pt")
    torch.save({"actor_one": state, "actor_two": state}, tmp_path / "a.pt")
    assert "several networks that fit (actor_one, actor_two)" in importing("a.pt")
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
