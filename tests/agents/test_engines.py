"""Both engines give the same maps, and the PyTorch engine keeps to its device and does without TensorFlow."""

import copy
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import FEW_SAMPLES, FOR_ANY_NETWORK, ROOT, assert_close, batch_of, maps_of, run, small_agent
from pretend_gpu import DEVICE, PretendGpu
from torch import nn
from torch_networks import Transformer, frames, loaded

import atari_saliency
from atari_saliency.agents import storage
from atari_saliency.agents.engines.interface import Placement
from atari_saliency.agents.references import AgentProbe, AgentRef, TimeAgent
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import SHIPPED_AGENTS
from atari_saliency.core.runtime import tf
from atari_saliency.evaluation.twins import detector
from atari_saliency.jobs.job import job_key
from atari_saliency.methods.registry import BUILT_IN, CONTROLS

ASKING = [name for name in BUILT_IN if name not in CONTROLS]


def few(name, agent, batch):
    return maps_of(name, agent, batch, **FEW_SAMPLES.get(name, {}))


def differs_by(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module", params=["agent2", "lstm"])
def on_both(request):
    is_shipped = request.param == "agent2"
    agent = atari_saliency.load_agent("agent2") if is_shipped else small_agent(cell="lstm", activation="elu")
    batch = atari_saliency.record_states(agent, 2, 100) if is_shipped else batch_of(agent)
    return agent, agent.placed(Placement(device="cpu")), batch


@pytest.mark.parametrize("name", [name for name in FOR_ANY_NETWORK if name in ASKING and name != "fusion"])
def test_both_engines_give_the_same_maps(name, on_both):
    *agents, batch = on_both
    expected, found = (few(name, agent, batch) for agent in agents)
    # A search magnifies rounding, wherever two pixels tie for a place among the highest.
    assert differs_by(found, expected) < (0.02 if name == "extremal_perturbation" else 1e-3)


@pytest.mark.parametrize("kind", ["module", "graph"])
def test_every_method_keeps_to_the_device(kind):
    on_cpu = loaded(Transformer("module")) if kind == "module" else small_agent(cell="gru", centre=True)
    batch = batch_of(on_cpu)
    names = ASKING if kind == "module" else [name for name in ASKING if name in FOR_ANY_NETWORK]
    expected = {name: few(name, on_cpu.placed(Placement(device="cpu")), batch) for name in names}
    with PretendGpu() as gpu:
        agent = (
            loaded(Transformer("module").to(DEVICE)) if kind == "module" else on_cpu.placed(Placement(device="meta"))
        )
        assert agent.engine.placement.device == "meta"
        for name in names:
            gpu.batches.clear()
            assert differs_by(few(name, agent, batch), expected[name]) < 0.01, name
            assert gpu.batches or name in ("learned_mask", "iyer", "sarfa", "advantage"), name


def test_the_pretended_gpu_catches_mixing_and_reading():
    with PretendGpu():
        there = torch.ones(3).to(DEVICE)
        assert (2 * there).cpu().tolist() == [2, 2, 2]
        with pytest.raises(RuntimeError, match="same device"):
            there + torch.ones(3)
        with pytest.raises((TypeError, RuntimeError)):
            there.numpy()


@pytest.mark.slow
def test_assess_audit_and_watch_keep_to_the_device(monkeypatch):
    monkeypatch.setattr(detector, "ROUND", 2)
    monkeypatch.setattr(detector, "MOST_ROUNDS", 2)
    monkeypatch.setattr("atari_saliency.watching.setbacks.BUDGET", 100)
    plan = {"games": 2, "steps": 10, "states": 2, "plants": ["plain"], "reference_games": 5, "reference_steps": 10}
    with PretendGpu():
        agent = loaded(Transformer(), device="meta")
        assert atari_saliency.assess(agent, ["deeplift"], **plan).table["deeplift"]["decisions"] > 0
        assert atari_saliency.audit(agent, games=5, steps=5, grid=0).table
        assert atari_saliency.watch(agent, "attention", steps=(0, 3)).maps


@pytest.mark.parametrize(("name", "settings"), [("rise", {"masks": 50}), ("integrated_gradients", {"steps": 50})])
def test_masks_and_paths_are_built_on_the_device_in_batches_that_span_states(name, settings):
    with PretendGpu() as gpu:
        agent = loaded(Transformer(), device="meta")
        batch = batch_of(agent, count=4)
        agent.batch_size()
        gpu.bytes_sent = 0
        maps_of(name, agent, batch, **settings)
    assert max(gpu.batches) == 200
    assert gpu.bytes_sent < 200 * batch.observations[0].size


@pytest.mark.parametrize("name", ["rise", "vanilla_gradients", "integrated_gradients", "verified_gradients"])
def test_running_out_of_memory_halves_the_batch(name):
    on_cpu = loaded(Transformer())
    batch = batch_of(on_cpu, count=20)
    expected = few(name, on_cpu, batch)
    with PretendGpu() as gpu:
        agent = on_cpu.placed(Placement(device="meta"))
        assert "attention" in agent.access.layers
        gpu.most_rows = 15
        assert differs_by(few(name, agent, batch), expected) < 0.01
        assert agent.batch_size() in (8, 16)
        gpu.most_rows = 0.5
        with pytest.raises(InputError, match="a single observation does not fit"):
            agent.outputs(batch.observations)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_a_live_model_keeps_its_precision_and_is_left_as_it_was(dtype, is_large, monkeypatch):
    monkeypatch.setattr("atari_saliency.agents.importers.torch_call.LARGE_MODEL", 0 if is_large else 1 << 30)
    module = Transformer("fused").to(dtype).train()
    before = copy.deepcopy(module.state_dict())
    agent = loaded(module)
    batch = batch_of(agent)
    assert_close(
        agent.outputs(batch.observations).scores, module(frames(batch).to(dtype)).float().detach().numpy(), 0.02
    )
    for name in ("deeplift", "lrp", "gradient_rollout", "gradcam", "guided_backprop"):
        assert few(name, agent, batch).std() > 0
    assert loaded(module, precision="float32").engine.placement.precision == "float32"
    assert module.training and all(each.requires_grad and each.grad is None for each in module.parameters())
    assert all(each.dtype == dtype and torch.equal(each, before[key]) for key, each in module.state_dict().items())
    assert (agent._call.module.token.data_ptr() == module.token.data_ptr()) == is_large


@pytest.mark.parametrize("make", [lambda: loaded(Transformer()), small_agent])
def test_a_lower_precision_takes_effect_and_moves_a_map_a_little(make):
    agent = make()
    batch = batch_of(agent)
    expected, found = (few("occlusion", each, batch) for each in (agent, agent.placed(Placement(precision="bfloat16"))))
    assert 1e-4 < differs_by(found, expected) < 0.2


def test_a_method_in_tensorflow_or_pytorch_differentiates_a_model_in_pytorch():
    module = Transformer()
    agent = loaded(module)
    batch = batch_of(agent)
    x = frames(batch).requires_grad_()
    (expected,) = torch.autograd.grad(module(x)[:, 1].sum(), x)
    assert_close(torch.autograd.grad(agent.as_torch()(x)[:, 1].sum(), x)[0].numpy(), expected.numpy())
    given = tf.constant(batch.observations / 255, tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(given)
        output = agent.call(given, tf.constant(batch.memories))[0][:, 1]
    assert_close(tape.gradient(output, given).numpy(), expected.permute(0, 2, 3, 1).numpy())
    found = agent.feature_maps(given, tf.constant(batch.memories), tf.ones((3, 4)))
    assert [tuple(each.activations.shape) for each in found] == [(3, 4, 3, 8)] * 3


def test_a_compiled_module_shows_its_operations():
    agent = loaded(torch.compile(nn.Sequential(Transformer())))
    assert few("attention", agent, batch_of(agent)).std() > 0


def test_the_device_and_the_precision_are_part_of_a_key(monkeypatch):
    keys = set()
    for variable, value in (("DEVICE", ""), ("DEVICE", "cpu"), ("PRECISION", "bfloat16")):
        monkeypatch.setenv(f"ATARI_SALIENCY_{variable}", value)
        keys.add(job_key(AgentProbe(reference := AgentRef.of_folder(SHIPPED_AGENTS / "agent2"))))
    assert len(keys) == 3
    assert reference.load().engine.placement == Placement(device="cpu", precision="bfloat16")
    assert reference.identity.model_dump()["placement"] == {"device": "cpu", "precision": "bfloat16"}


def test_a_large_model_on_a_gpu_is_loaded_by_one_process_only(monkeypatch):
    folder, gpu = SHIPPED_AGENTS / "vit_ms_pacman", Placement(device="cuda")
    assert not TimeAgent(AgentRef.of_folder(folder, placement=gpu)).stays_in_main_process
    monkeypatch.setattr(storage, "LARGE_MODEL", 0)
    assert TimeAgent(AgentRef.of_folder(folder, placement=gpu)).stays_in_main_process
    assert not TimeAgent(AgentRef.of_folder(folder)).stays_in_main_process


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        ("agent2", {"device": "cuda:99"}, "cannot use the device cuda:99"),
        ("agent2", {"precision": "half"}, "precision"),
        (lambda x: x.mean((1, 2)), {"game": "breakout", "precision": "float16"}, "chooses its own"),
    ],
)
def test_a_placement_that_cannot_take_effect_is_refused(source, settings, words):
    with pytest.raises(InputError, match=words):
        atari_saliency.load_agent(source, **settings)


def test_a_pass_whose_input_is_the_clean_one_is_skipped():
    agent = loaded(Transformer(), fill=0)
    batch = batch_of(agent, count=1)
    batch = replace(
        batch, observations=batch.observations * np.pad(np.ones((3, 3, 2), np.uint8), [(0, 21), (0, 21), (0, 0)])
    )
    for name in ("occlusion", "hsic"):
        before = agent.passes
        assert maps_of(name, agent, batch).any()
        assert agent.passes - before == 2


WITHOUT_TENSORFLOW = """
import sys
import atari_saliency as saliency
from atari_saliency.evaluation.twins import detector
from atari_saliency.watching import setbacks
from torch_networks import Transformer, loaded

detector.ROUND = 20
setbacks.BUDGET = 100
agent = loaded(Transformer())
plan = dict(games=2, steps=20, states=2, plants=["plain"], reference_games=5, reference_steps=20)
assert saliency.assess(agent, ["deeplift", "attention"], **plan).table["attention"]["decisions"] >= 0
assert saliency.audit(agent, games=5, steps=10, grid=0).table
assert saliency.watch(agent, "deeplift", steps=(0, 3)).maps
assert "tensorflow" not in sys.modules

sys.modules["tensorflow"] = None
for agent in (saliency.load_agent("agent2"), saliency.load_agent(lambda x: x.mean((1, 2)), "breakout", input_max=1)):
    assert saliency.explain(agent, "occlusion", saliency.record_states(agent, 2, 20)).any()
"""


@pytest.mark.slow
def test_a_model_in_pytorch_needs_no_tensorflow():
    run(sys.executable, "-c", WITHOUT_TENSORFLOW, cwd=ROOT, PYTHONPATH=str(ROOT / "tests"))
