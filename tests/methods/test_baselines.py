"""The setting `baseline`, the deconvnet, and GradCAM's layer, against networks whose maps can be worked out."""

import numpy as np
import pytest
from helpers import FEW_SAMPLES, agent_of, assert_close, batch_of, maps_of, numpy_layers, small_agent, surroundings_of

import atari_saliency
from atari_saliency.agents.reference_episodes import Surroundings
from atari_saliency.agents.spec import Graph
from atari_saliency.core.errors import InputError
from atari_saliency.methods.images import resized
from atari_saliency.methods.registry import BUILT_IN, find_method

WITH_BASELINE = [name for name in BUILT_IN if find_method(name).traits.baseline]


@pytest.fixture(scope="module")
def small():
    return small_agent()


@pytest.mark.parametrize("name", ["integrated_gradients", "deeplift"])
def test_a_linear_agents_map_is_its_weights_times_the_way_from_the_mean_baseline(name):
    kernel, graph = np.random.default_rng(0).normal(size=(10, 10, 2, 4)), Graph(scores="scores")
    graph.add("flatten", "flatten")
    graph.linear("dense", "scores", kernel.reshape(200, 4), np.zeros(4))
    agent = agent_of(graph, 10, 2, 4)
    batch = batch_of(agent)
    steps = {"steps": 6} if name == "integrated_gradients" else {}
    way = (batch.observations - surroundings_of(agent).states.mean(0)) / 255
    expected = (way * np.moveaxis(kernel[..., batch.actions], -1, 0)).sum(-1)
    assert_close(maps_of(name, agent, batch, baseline="states", **steps), expected)


@pytest.mark.parametrize("name", WITH_BASELINE)
def test_each_method_finds_nothing_in_its_own_baseline_and_something_in_another(name, small):
    batch = batch_of(small, count=1)
    state = batch.observations

    def map_from(baseline):
        method = find_method(name, {**FEW_SAMPLES.get(name, {}), "baseline": baseline})
        method.set_surroundings(Surroundings(state[0], np.zeros((12, 12)), 255 - state))
        method.fitted = method.learn(small, batch) if method.traits.fit else None
        return method(small, batch)

    assert np.abs(map_from("usual")).max() < 1e-4 * np.abs(map_from("states")).max() + 1e-12


def test_black_and_a_baseline_exclude_each_other():
    with pytest.raises(InputError, match="take out one of them"):
        find_method("rise", {"hide_with": "black", "baseline": "usual"})


def test_a_part_of_a_fusion_gets_the_usual_picture_too(agent2):
    states = atari_saliency.record_states(agent2, count=1, steps=30)
    usual = {"baseline": "usual"}
    alone = atari_saliency.explain(agent2, "deeplift", states, **usual)
    both = {"first": "deeplift", "second": "deeplift", "first_settings": usual, "second_settings": usual}
    assert atari_saliency.explain(agent2, "fusion", states, **both).argmax() == alone.argmax()
    assert not alone[:, 20:70, :3].any() and atari_saliency.explain(agent2, "deeplift", states)[:, 20:70, :3].any()


def test_the_deconvnet_passes_positive_gradients_through_silent_units():
    """Hidden units: x0 - x1 is silent and counts +2, x0 + x1 is active and counts -3, x1 is active and counts +5."""
    first, graph = np.zeros((100, 3)), Graph(scores="scores")
    first[:2] = [[1, 1, 0], [-1, 1, 1]]
    graph.add("flatten", "flatten")
    graph.linear("dense", "hidden", first, np.zeros(3), "relu")
    graph.linear("dense", "scores", np.array([[2.0, 0], [-3, 0], [5, 0]]), [9, 0])
    agent = agent_of(graph, 10, 1, 2)
    state = np.zeros((1, 10, 10, 1), np.uint8)
    state[0, 0, :2, 0] = 50, 200
    assert maps_of("deconvnet", agent, batch_of(agent, state))[0, 0, :3].tolist() == [2, 3, 0]
    assert maps_of("guided_backprop", agent, batch_of(agent, state))[0, 0, :3].tolist() == [0, 5, 0]


def test_gradcam_reads_the_layer_that_it_is_told_to(small):
    batch = batch_of(small, count=1)
    first = maps_of("gradcam", small, batch, layer=0)
    assert_close(maps_of("gradcam", small, batch, layer=-2), first)
    assert_close(maps_of("gradcam", small, batch, layer=1), maps_of("gradcam", small, batch))
    activations = next(
        own for name, own in numpy_layers(small, batch.observations[0] / 255).items() if name.startswith("conv1_")
    )
    channels = resized(np.moveaxis(activations, -1, 0).astype(np.float32), (12, 12)).reshape(5, -1).T
    assert_close(channels @ np.linalg.lstsq(channels, first.ravel())[0], first.ravel(), 1e-3)
    with pytest.raises(InputError, match="set `layer` to one from 0 to 1"):
        maps_of("gradcam", small, batch, layer=2)
