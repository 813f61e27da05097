"""What must hold for every method."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from helpers import FEW_SAMPLES, FOR_ANY_NETWORK, agent_of, assert_close, batch_of, maps_of, small_agent

from atari_saliency.agents.spec import Graph
from atari_saliency.core.errors import InputError
from atari_saliency.methods.interface import Method
from atari_saliency.methods.registry import CONTROLS, find_method

every_method = pytest.mark.parametrize("name", FOR_ANY_NETWORK)
PATCH = np.s_[48:60, 20:32]


def few(name, agent, batch):
    return maps_of(name, agent, batch, **FEW_SAMPLES.get(name, {}))


@pytest.fixture(scope="module")
def planted():
    """Its best action's score is the brightness of PATCH, and it reads nothing else."""
    graph, read = Graph(scores="scores"), np.zeros((21, 21, 4))
    read[12:15, 5:8, 2] = 1 / 9
    graph.linear("conv", "conv", np.full((4, 4, 4, 1), 1 / 64), [0.01], "relu", strides=(4, 4))
    graph.add("flatten", "flatten")
    graph.linear("dense", "scores", read.reshape(-1, 4), np.zeros(4))
    return agent_of(graph, 84, 4, 4)


@pytest.mark.parametrize("name", [name for name in FOR_ANY_NETWORK if name not in (*CONTROLS, "learned_mask")])
def test_a_method_peaks_on_the_only_patch_that_a_planted_network_reads(name, planted):
    image = np.zeros((1, 84, 84, 4), np.uint8)
    image[0][PATCH] = 150
    # GradCAM averages gradients over space, so it would rightly peak on a brighter decoy.
    image[0, 8:20, 56:68] = 100 if name == "gradcam" else 255
    settings = {
        "rise": {"masks": 1000},
        "fusion": {"second_settings": {"masks": 1000}},
        "extremal_perturbation": {"step": 4},  # so that no cell straddles the patch's edge
    }.get(name, {})
    found = maps_of(name, planted, batch_of(planted, image), **settings)[0]
    outside = found.copy()
    outside[PATCH] = -np.inf
    assert found[PATCH].max() > outside.max()


@pytest.fixture(
    scope="module", params=[{}, {"cell": "lstm", "stack": 1, "activation": "elu", "centre": True}], ids=["dqn", "lstm"]
)
def agent(request):
    return small_agent(**request.param)


@every_method
def test_a_map_is_the_same_alone_and_anywhere_in_a_batch(name, agent):
    batch = batch_of(agent, count=4)
    alone, order = [few(name, agent, state)[0] for state in batch.chunks(1)], np.array([3, 0, 2, 2, 1] * 7)
    together = few(name, agent, batch[order])
    assert together.dtype == np.float32
    assert_close(together, np.stack(alone)[order], 2e-2 if name == "fusion" else 1e-3)


@pytest.fixture(scope="module")
def dead():
    return small_agent(gain=0, bias=0)


@every_method
def test_a_dead_network_and_a_blank_screen_give_finite_maps(name, agent, dead):
    blank = np.zeros((2, *agent.spec.game.layout.shape), np.uint8)
    assert np.isfinite(few(name, agent, batch_of(agent, blank))).all()
    of_dead = few(name, dead, batch_of(dead))
    assert name in (*CONTROLS, "fusion", "learned_mask") or not of_dead.any()


@pytest.fixture(scope="module", params=[2, 18])
def unusual(request):
    return small_agent(actions=request.param, cell="lstm", stack=1, rom="seaquest")


@every_method
def test_two_and_eighteen_actions_work_and_no_probe_changes_the_memory(name, unusual):
    batch = batch_of(unusual)
    memories, before = batch.memories.copy(), unusual.outputs(batch.observations, batch.memories)
    maps = few(name, unusual, batch)
    assert maps.shape == (3, 12, 12)
    assert np.ptp(maps) > 0
    assert np.array_equal(batch.memories, memories)
    assert np.array_equal(unusual.outputs(batch.observations, batch.memories).memories, before.memories)
    if name not in (*CONTROLS, "learned_mask"):
        assert not np.allclose(maps, few(name, unusual, replace(batch, memories=-memories))), "it must use the memory"


def test_the_controls_never_ask_the_agent():
    agent, image = small_agent(fill=9), np.full((1, 12, 12, 2), 9, np.uint8)
    image[0, 2, 3], image[0, 5, 5, 0], image[0, 6, 6, 1] = 200, 60, 111
    batch, passes = batch_of(agent, image), agent.passes
    assert np.argwhere(maps_of("random_foreground", agent, batch)[0]).tolist() == [[2, 3], [5, 5], [6, 6]]
    motion = maps_of("motion", agent, batch)[0]
    assert (motion[5, 5], motion[6, 6], motion.sum()) == pytest.approx((0.2, 0.4, 0.6))
    assert not np.array_equal(
        maps_of("random", agent, batch), maps_of("random", agent, replace(batch, seeds=batch.seeds + 1))
    )
    assert agent.passes == passes


DEFINED_BY_PIXEL_VALUES = ("smoothgrad",)
"""It clips its noise at black. So do LRP's other rules for the first layer, which multiply by the pixels."""


@pytest.mark.parametrize("name", [name for name in FOR_ANY_NETWORK if name not in DEFINED_BY_PIXEL_VALUES])
def test_a_map_is_the_same_for_an_equivalent_agent_on_a_grey_background(name, monkeypatch):
    black, grey = small_agent(size=24), small_agent(size=24, fill=87)
    weights = grey.network.graph.weights
    weights["conv1/bias"] -= weights["conv1/kernel"].sum((0, 1, 2)) * np.float32(87 / 255)
    random = np.random.default_rng(0)
    sprites = (random.integers(40, 168, (2, 6, 6, 2)) * (random.random((2, 6, 6, 1)) < 0.3)).repeat(4, 1).repeat(4, 2)
    sprites = sprites.astype(np.uint8)
    monkeypatch.setattr(
        "helpers.fitted_on_noise",
        lambda agent, *_: find_method(name, FEW_SAMPLES[name]).learn(agent, batch_of(agent, sprites + agent.spec.fill)),
    )
    monkeypatch.setattr(
        "atari_saliency.methods.path_integrals.recorded_background",
        lambda agent, count, _: sprites[[0, 1] * 2] + agent.spec.fill,
    )
    on_black, on_grey = (few(name, agent, batch_of(agent, sprites + agent.spec.fill)) for agent in (black, grey))
    assert_close(on_grey, on_black, 5e-2 if name == "fusion" else 1e-2)


def test_hiding_with_black_stays_as_a_setting():
    grey, as_if_black = small_agent(fill=87), small_agent()
    batch = batch_of(grey)
    for name in ("rise", "lime_quickshift", "lime_felzenszwalb"):
        assert np.array_equal(
            maps_of(name, grey, batch, **FEW_SAMPLES[name], hide_with="black"), few(name, as_if_black, batch)
        )


def test_a_signed_method_can_be_ranked_by_absolute_value():
    agent = small_agent()
    signed = maps_of("lrp", agent, batch_of(agent))
    assert signed.min() < 0
    assert np.array_equal(maps_of("lrp", agent, batch_of(agent), absolute=True), np.abs(signed))
    assert (
        find_method("lrp", {"absolute": True}).plain
        != find_method("lrp", {"absolute": False}).plain
        == find_method("lrp").plain
    )


def test_passes_are_counted_as_they_happen():
    agent = small_agent()
    batch = batch_of(agent)
    before = agent.passes
    maps_of("rise", agent, batch, masks=50)
    maps_of("lrp", agent, batch)
    assert agent.passes - before == 3 * 51


@pytest.mark.parametrize(("name", "settings", "message"), [
    ("rise", {"mask": 3}, "did you mean 'masks'"),
    ("rise", {"masks": 0}, "rise.masks: must be greater"),
    ("rise", {"masks": 10**9}, "less than or equal to 1000000"),
    ("rise", {"masks": "many"}, "valid integer"),
    ("rise", {"masks": True}, "valid integer"),
    ("smoothgrad", {"sigma": float("nan")}, "finite"),
    ("gradcam", {"objective": "thesis_loss", "output": "centred"}, "no centred form"),
    ("fusion", {"second_settings": {"masks": -1}}, "second_settings.masks"),
    ("occlusion", {"stride": 9}, "unprobed"),
    ("sarfa", {"target": "value"}, "compares actions"),
    ("fusion", {"target": "value", "first_settings": {"output": "centred"}}, "compares actions"),
    ("random", {"target": "played"}, "unknown key"),
    ("lpr", {}, "did you mean 'lrp'"),
    ("no_such_module:f", {}, "cannot load"),
])  # fmt: skip
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(InputError, match=message):
        find_method(name, settings)


@pytest.mark.parametrize(("function", "message"), [
    (lambda agent, batch: batch.observations, "must return"),
    (lambda agent, batch: np.full((3, 12, 12), np.nan), "NaN"),
    (lambda agent, batch: batch.memories.fill(0), "read-only"),
])  # fmt: skip
def test_an_own_method_cannot_return_a_wrong_map_or_change_its_input(function, message):
    agent = small_agent(cell="gru")
    with pytest.raises(ValueError, match=message):
        Method("mine", function, {})(agent, batch_of(agent))


@pytest.mark.parametrize("name", ["guided_backprop", "extremal_perturbation"])
def test_an_agent_that_is_let_go_takes_its_weights_along(name):
    """A worker makes a twin for each plant of each agent, so whatever stays behind adds up to gigabytes."""
    agent = small_agent(size=24)
    few(name, agent, batch_of(agent, count=1))
    kernel = weakref.ref(agent.network.weights["conv1"]["kernel"])
    del agent
    while gc.collect():
        pass
    assert kernel() is None
