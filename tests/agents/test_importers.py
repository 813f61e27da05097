"""Importers never guess: a model is read as its own library runs it, or refused with advice that works."""

import collections
import warnings

import gymnasium
import keras
import numpy as np
import onnxruntime
import pytest
import torch
from captum import attr
from chase import Chase, Follower
from helpers import assert_close, batch_of, maps_of
from onnxruntime.quantization import QuantType, quantize_dynamic
from random_networks import tried
from torch import nn

import atari_saliency
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.environments.background import random_frames
from atari_saliency.loading import import_agent
from atari_saliency.methods.registry import assessed_by_default

VIEW = {"size": 16, "stack": 2, "fill": 0}
STATES = np.random.default_rng(0).integers(256, size=(3, 16, 16, 2), dtype=np.uint8)
FRAMES = torch.tensor(STATES).permute(0, 3, 1, 2) / 255


def plain(channels=2, last=None):
    return nn.Sequential(nn.Conv2d(channels, 3, 4, 4), nn.ReLU(), nn.Flatten(), last or nn.Linear(48, 4))


def load(model, **settings):
    return atari_saliency.load_agent(model, "breakout", **{**VIEW, **settings})


def assert_is(agent, module, white=1):
    assert_close(agent.outputs(STATES).scores, module(white * FRAMES).detach().numpy())


def exported(module, inputs, path, **options):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module, inputs, path, dynamo=False, **options)
    return path


class Wrapping(nn.Module):
    def __init__(self, function, network=None):
        super().__init__()
        self.function, self.network = function, network or plain()

    def forward(self, x):
        return self.function(self.network, x)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(12), 74, 192, 1504])
def test_a_random_network_is_imported_with_its_librarys_outputs_and_gradients(seed):
    assert " at " in tried(seed)


def test_a_rewrite_is_held_to_the_gaps_between_actions_and_to_the_gradients():
    high = plain()
    high[-1].bias.data += 200
    high[1] = nn.ELU(0.9)
    assert "other scores" in load(high).limit
    assert "other gradients" in load(Wrapping(lambda network, x: network(0.5 * x + 0.5 * x.detach()))).limit


@pytest.mark.parametrize("kind", ["callable", "onnx"])
@pytest.mark.parametrize("ending", [nn.Softmax(1), nn.LogSoftmax(1)])
def test_a_confident_black_box_samples_and_its_maps_are_those_of_its_logits(kind, ending, tmp_path):
    network = plain()
    network[-1].bias.data[2] = 18
    policy = nn.Sequential(network, ending)
    if kind == "onnx":
        agent = load(exported(policy, (FRAMES[:1],), tmp_path / "policy.onnx"))
    else:
        agent = load(lambda x: policy(torch.tensor(x)), frames_first=True)
    batch = batch_of(agent, STATES)
    assert agent.spec.action_rule == "sampled"
    assert np.ptp(maps_of("occlusion", agent, batch)) > 1e-3
    expected = maps_of("occlusion", load(network), batch, output="centred")
    assert_close(maps_of("occlusion", agent, batch, output="centred"), expected, 1e-2)


@pytest.mark.parametrize("function", [
    lambda network, x: 20 + network(x) - network(x).mean(),
    lambda network, x: network((x - x.mean()) / x.std()),
    lambda network, x: network[-1](network[:2](x).view(1, -1)),
])  # fmt: skip
def test_a_model_that_is_right_only_for_one_state_is_run_so(function):
    module = Wrapping(function)
    expected = torch.cat([module(state[None]) for state in FRAMES]).detach().numpy()
    for agent in (load(module), load(lambda x: module(torch.tensor(x)), frames_first=True)):
        np.testing.assert_allclose(agent.outputs(STATES).scores, expected, atol=1e-4)


class ConvLstm(nn.Module):
    def __init__(self, begins_by_itself=False):
        super().__init__()
        self.begins_by_itself = begins_by_itself
        self.features, self.gates, self.head = nn.Conv2d(2, 3, 4, 4), nn.Conv2d(8, 20, 3, padding=1), nn.Linear(80, 4)

    def forward(self, x, state):
        x = self.features(x).relu()
        hidden, cell = (torch.zeros(2, len(x), 5, 4, 4)) if state is None and self.begins_by_itself else state
        admit, keep, emit, candidate = self.gates(torch.cat([x, hidden], 1)).chunk(4, 1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        hidden = emit.sigmoid() * cell.tanh()
        return self.head(hidden.flatten(1)), (hidden, cell)


class InADict(ConvLstm):
    def forward(self, x, state=None):
        scores, (hidden, cell) = super().forward(x, state and (state["hidden"], state["cell"]))
        return scores, {"hidden": hidden, "cell": cell}


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.lstm = plain(last=nn.Linear(48, 7)), nn.LSTM(7, 5, 2)
        self.head = nn.Linear(5, 4)

    def forward(self, x, hidden, cell):
        top, (hidden, cell) = self.lstm(self.body(x)[None], (hidden, cell))
        return self.head(top[0]), hidden, cell


def assert_remembers(agent, step):
    ours, theirs = None, None
    for _ in range(3):
        scores, _, ours = agent.outputs(STATES, ours)
        expected, theirs = step(theirs)
        assert_close(scores, expected.detach().numpy())


@pytest.mark.parametrize("module", [ConvLstm(), ConvLstm(True), InADict(True)])
def test_a_memory_with_a_shape_is_found(module):
    agent = load(module)
    zeros = None if module.begins_by_itself else tuple(torch.zeros(2, 3, 5, 4, 4))
    assert (agent.spec.memory, agent.level) == (160, Level.OPERATIONS)
    assert_remembers(agent, lambda state: module(FRAMES, state or zeros))


@pytest.mark.parametrize("is_free", [False, True])
def test_an_onnx_file_keeps_the_batch_on_the_second_axis_of_its_memories(is_free, tmp_path):
    module = Layers()
    names = {"input_names": ["x", "h", "c"], "dynamic_axes": {"x": [0], "h": [1], "c": [1]} if is_free else None}
    agent = load(exported(module, (FRAMES[:1], *torch.zeros(2, 2, 1, 5)), tmp_path / "q.onnx", **names))

    def step(state):
        scores, *new = module(FRAMES, *(state or torch.zeros(2, 2, 3, 5)))
        return scores, new

    assert_remembers(agent, step)


def test_a_callable_gets_memories_of_the_shapes_that_the_user_gives():
    module = ConvLstm()
    agent = load(
        lambda x, *state: module(torch.tensor(x), tuple(map(torch.tensor, state))),
        frames_first=True,
        memory=[[5, 4, 4], [5, 4, 4]],
    )
    assert_remembers(agent, lambda state: module(FRAMES, state or tuple(torch.zeros(2, 3, 5, 4, 4))))


def test_quantised_weights_are_not_taken_for_a_division_by_255(tmp_path):
    quantize_dynamic(
        exported(plain(), (FRAMES[:1],), tmp_path / "q.onnx"), tmp_path / "small.onnx", weight_type=QuantType.QUInt8
    )
    session = onnxruntime.InferenceSession(tmp_path / "small.onnx")
    expected = session.run(None, {session.get_inputs()[0].name: FRAMES[:1].numpy()})[0]
    assert_close(load(tmp_path / "small.onnx").outputs(STATES[:1]).scores, expected, 1e-2)


def dividing():
    torch.manual_seed(1)
    return Wrapping(lambda network, x: network(x / 255))


def scripted():
    return torch.jit.trace(dividing(), FRAMES)


def test_torchscript_is_loaded_as_advised_with_its_own_division_and_only_the_methods_that_it_allows(tmp_path):
    scripted().save(tmp_path / "q.pt")
    with pytest.raises(InputError, match=r"TorchScript.*name a module:function"):
        load(tmp_path / "q.pt")
    agent = load("test_importers:scripted")
    assert_is(agent, dividing(), 255)
    assert agent.level == Level.GRADIENTS and "gradcam" not in assessed_by_default(agent.access)


@pytest.mark.parametrize("lagging", ["target_net", "model_old", "q_targ"])
@pytest.mark.parametrize("name", ["run.pt", "lr0.001"])
def test_a_checkpoint_gives_its_playing_network_beside_anything_else(lagging, name, tmp_path):
    network = plain()
    extras = {"scores": collections.deque([1.0], 9), "losses": collections.defaultdict(list, a=[1]), "seen": {1}}
    torch.save({"model": network.state_dict(), lagging: plain().state_dict(), **extras}, tmp_path / name)
    assert_is(load(plain(last=nn.LazyLinear(4)), checkpoint=tmp_path / name), network)


def test_a_file_is_known_by_its_contents_where_its_name_says_nothing(tmp_path):
    module = plain()
    assert_is(load(exported(module, (FRAMES[:1],), tmp_path / "lr0.1")), module)
    model = keras.Sequential([keras.Input((16, 16, 2)), keras.layers.Flatten(), keras.layers.Dense(4)])
    model.save(tmp_path / "q.keras")
    agent = load((tmp_path / "q.keras").rename(tmp_path / "lr0.2"))
    assert_close(agent.outputs(STATES).scores, model(STATES / 255))


def cleanrl_file(folder):
    convolutions = [nn.Conv2d(4, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3)]
    layers = [part for layer in convolutions for part in (layer, nn.ReLU())]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(3136, 8), nn.ReLU(), nn.Linear(8, 4))
    torch.save(nn.ModuleDict({"network": network}).state_dict(), folder / "q.cleanrl_model")
    return folder / "q.cleanrl_model"


def test_a_crop_takes_the_place_of_a_librarys_preprocessing_and_envpools_name_has_its_own_view(tmp_path):
    cropped = atari_saliency.load_agent(cleanrl_file(tmp_path), "breakout", crop=(34, 194), resize="nearest").spec.game
    same = cropped.model_copy(update={"preprocess": None})
    assert np.array_equal(random_frames(cropped, 3), random_frames(same, 3)) and cropped.crop == (34, 194)
    envpool = atari_saliency.load_agent(cleanrl_file(tmp_path), "Breakout-v5").spec.game
    assert (envpool.sticky, envpool.preprocess, envpool.resize, envpool.max_pool) == (0, None, "area", True)


def test_skiing_has_nine_legal_actions():
    theirs = gymnasium.make("ALE/Skiing-v5", full_action_space=True).unwrapped.get_action_meanings()
    agent = atari_saliency.load_agent(lambda x: x.mean((1, 2, 3))[:, None] + np.arange(9), "skiing", all_actions=True)
    assert list(agent.spec.game.action_names) == theirs


@pytest.mark.parametrize("kind", [attr.LRP, attr.IntegratedGradients])
def test_captums_maps_of_the_torch_form_are_those_of_the_module_and_may_keep_their_gradients(kind):
    module = nn.Sequential(nn.Conv2d(2, 3, 3, 2, 1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(3, 4, 4))
    original = Wrapping(lambda network, x: network(x).flatten(1), module)

    def method(agent, batch):
        return kind(agent.as_torch()).attribute(FRAMES.clone().requires_grad_(), target=1).sum(1)

    theirs = kind(original).attribute(FRAMES.clone().requires_grad_(), target=1).sum(1).detach().numpy()
    assert_close(atari_saliency.explain(load(original), method, STATES), theirs, 1e-3)


class AroundItsMemory(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.cell, self.head = plain(last=nn.Linear(48, 7)), nn.GRUCell(7, 5), nn.Linear(12, 4)

    def forward(self, x, memory):
        features = self.body(x)
        memory = self.cell(features, memory)
        return self.head(torch.cat([features, memory], 1)), memory


def test_deeplift_adds_up_where_the_head_reads_both_features_and_memory():
    agent = load(AroundItsMemory())
    batch = batch_of(agent)
    rise = agent.scores(batch.observations, batch.memories) - agent.scores(0 * batch.observations, batch.memories)
    assert_close(maps_of("deeplift", agent, batch).sum((1, 2)), rise[range(3), batch.actions], 1e-2)


class Locked(nn.Sequential):
    def __init__(self):
        super().__init__(*plain())
        self.log = (line for line in ())


class Starting(AroundItsMemory):
    def forward(self, x, memory=None):
        return super().forward(x, torch.ones(len(x), 5) if memory is None else memory)


class StartingInside(AroundItsMemory):
    def forward(self, x, memory):
        scores, memory = super().forward(x, memory + 1)
        return scores, memory - 1


def noisy(x, noise=1):
    return x.mean((1, 2, 3))[:, None] + np.arange(4) + noise * np.random.default_rng().normal(size=4)


def with_goal(x, goal):
    return noisy(x, 0) + goal[:, :1]


def saved(folder, **networks):
    torch.save({name: network.state_dict() for name, network in networks.items()}, folder / "run.pt")
    return folder / "run.pt"


def renamed():
    return nn.Sequential(collections.OrderedDict(zip("abcd", plain(), strict=True)))


def two_networks(folder):
    return saved(folder, actor=plain(), other=plain())


def weights_only(folder):
    model = keras.Sequential([keras.Input((16, 16, 2)), keras.layers.Flatten(), keras.layers.Dense(4)])
    model.save_weights(folder / "q.weights.h5")
    return folder / "q.weights.h5"


def built_keras():
    return keras.Sequential([keras.Input((16, 16, 2)), keras.layers.Flatten(), keras.layers.Dense(4)])


class Subclassed(keras.Model):
    def call(self, x):
        return keras.ops.mean(x, (1, 2))[:, :1] * keras.ops.arange(4.0)


def with_its_input(model):
    frames = keras.Input((16, 16, 2))
    return keras.Model(frames, model(frames))


def in_chase(model, **settings):
    return atari_saliency.load_agent(model, env=Chase, **settings)


def channels_first():
    return nn.Sequential(nn.Conv2d(3, 1, 40), nn.Flatten(), nn.Linear(1, 4))


def onnx_of(module, shape, folder):
    return exported(module, (torch.zeros(1, *shape),), folder / "q.onnx")


ADVICE = {
    "as `env`, or set `stack` to 3": (
        lambda _: atari_saliency.load_agent(plain(3), "breakout", size=16),
        lambda _: load(plain(3), stack=3),
    ),
    "name one, as in --game breakout or, .*, or give the environment": (
        lambda _: atari_saliency.load_agent(Follower()),
        lambda _: in_chase(Follower()),
    ),
    "check `size` and `stack`": (lambda _: load(plain(), size=20), lambda _: load(plain())),
    "check `frames_first`": (
        lambda _: in_chase(channels_first()),
        lambda _: in_chase(channels_first(), frames_first=True, input_max=1),
    ),
    "set `frames_first` to true": (
        lambda folder: in_chase(onnx_of(channels_first(), (3, 40, 40), folder)),
        lambda folder: in_chase(onnx_of(channels_first(), (3, 40, 40), folder), frames_first=True),
    ),
    "leave size out": (
        lambda folder: load(onnx_of(plain(), (2, 16, 16), folder), size=20),
        lambda folder: atari_saliency.load_agent(onnx_of(plain(), (2, 16, 16), folder), "breakout"),
    ),
    "`frames_first` can only be false; leave it out": (
        lambda _: load(built_keras(), frames_first=True),
        lambda _: load(built_keras()),
    ),
    "`memory` can only be 0; leave it out": (lambda _: load(built_keras(), memory=5), lambda _: load(built_keras())),
    "`forget_at_lost_life` can only be false": (
        lambda _: load(plain(), forget_at_lost_life=True),
        lambda _: load(plain()),
    ),
    "`trusted` is for a file": (lambda _: load(plain(), trusted=True), lambda _: load(plain())),
    "`crop` would do nothing; leave one out": (
        lambda _: load(plain(), preprocess="sb3", crop=(9, 99)),
        lambda _: load(plain(), preprocess="sb3"),
    ),
    "leave `all_actions` out": (
        lambda _: load(plain(last=nn.Linear(48, 18)), all_actions=False),
        lambda _: load(plain(last=nn.Linear(48, 18))),
    ),
    "cannot be copied.*name a module:function": (lambda _: load(Locked()), lambda _: load("test_importers:Locked")),
    "give its `checkpoint`": (
        lambda _: load(plain(last=nn.LazyLinear(4))),
        lambda folder: load(plain(last=nn.LazyLinear(4)), checkpoint=saved(folder, model=plain())),
    ),
    "save the one to explain in a file of its own": (
        lambda folder: load(plain(), checkpoint=two_networks(folder)),
        lambda folder: load(plain(), checkpoint=saved(folder, actor=plain())),
    ),
    "give the module's layers the checkpoint's names": (
        lambda folder: load(plain(), checkpoint=saved(folder, model=renamed())),
        lambda folder: load(renamed(), checkpoint=saved(folder, model=renamed())),
    ),
    "write its network as a PyTorch class": (
        lambda folder: load(saved(folder, model=plain())),
        lambda folder: load("test_importers:plain", checkpoint=saved(folder, model=plain())),
    ),
    r"save it with torch.save\(model.state_dict\(\)": (
        lambda folder: torch.save(plain(), folder / "whole.pt") or load(plain(), checkpoint=folder / "whole.pt"),
        lambda folder: torch.save(plain().state_dict(), folder / "q.pt") or load(plain(), checkpoint=folder / "q.pt"),
    ),
    "add that start inside `forward`": (lambda _: load(Starting()), lambda _: load(StartingInside())),
    "turn off its dropout, noise or sampling": (lambda _: load(noisy), lambda _: load(lambda x: noisy(x, 0))),
    "give squeeze its axis": (
        lambda _: load(Wrapping(lambda network, x: network(x).squeeze().softmax(1))),
        lambda _: load(Wrapping(lambda network, x: network(x).squeeze(-1).softmax(1))),
    ),
    "wrap the model in a callable that supplies that input": (
        lambda _: load(with_goal, memory=7),
        lambda _: load(lambda x: with_goal(x, np.ones((len(x), 7)))),
    ),
    "return a dict with only the `policy`": (
        lambda _: load(lambda x: (noisy(x, 0), -noisy(x, 0))),
        lambda _: load(lambda x: {"policy": noisy(x, 0), "value": x.mean((1, 2, 3))}),
    ),
    "it must return a row of 4 Q-values": (
        lambda _: load(lambda x: noisy(x, 0).argmax(-1)),
        lambda _: load(lambda x: noisy(x, 0)),
    ),
    "name a module:function that loads and returns it": (
        lambda folder: load(weights_only(folder)),
        lambda _: load("test_importers:built_keras"),
    ),
    "call it on a keras.Input": (lambda _: load(Subclassed()), lambda _: load(with_its_input(Subclassed()))),
}


@pytest.mark.parametrize("advice", ADVICE)
def test_each_refusal_gives_advice_that_works_when_it_is_followed(advice, tmp_path):
    refused, followed = ADVICE[advice]
    with pytest.raises(InputError, match=advice):
        refused(tmp_path)
    agent = followed(tmp_path)
    assert np.isfinite(agent.outputs(np.zeros((2, *agent.spec.game.layout.shape), np.uint8)).scores).all()


def test_an_assumed_view_points_to_env():
    assert "as `env`" in import_agent(plain(), "breakout", VIEW).describe()
