import numpy as np
import pytest
from helpers import (
    agent_of,
    assert_close,
    batch_of,
    finite_differences,
    maps_of,
    numpy_convolution,
    numpy_layers,
    small_agent,
)

from atari_saliency.agents.engines.tensorflow_engine import TENSORFLOW
from atari_saliency.agents.engines.torch_engine import TorchEngine
from atari_saliency.agents.spec import Graph, Layer
from atari_saliency.core.errors import InputError
from atari_saliency.methods import gradients
from atari_saliency.methods.path_integrals import recorded_background


def gradient(agent, batch, objective, x=None):
    x = batch.observations[0] / 255 if x is None else x
    return finite_differences(lambda x: objective(numpy_layers(agent, x, batch.memories[0])["scores"]), x)


@pytest.mark.parametrize("network", [{}, {"cell": "lstm", "activation": "elu", "centre": True}, {"cell": "gru"}])
@pytest.mark.parametrize("output", ["score", "centred"])
def test_gradients_against_finite_differences(network, output):
    agent = small_agent(**network)
    batch = batch_of(agent, count=1)
    expected = gradient(agent, batch, lambda q: q[batch.actions[0]] - (output == "centred") * q.mean())
    assert_close(maps_of("vanilla_gradients", agent, batch, output=output)[0], np.abs(expected).sum(-1))


@pytest.mark.parametrize(("size", "kernel", "stride", "padding"), [
    (12, 8, 4, (0, 0, 0, 0)), (14, 8, 4, (0, 0, 0, 0)), (10, 3, 2, (0, 1, 0, 1)), (10, 3, 2, (1, 1, 1, 1)),
    (11, 5, 3, (2, 0, 1, 2)), (9, 1, 2, (0, 0, 0, 0)), (7, 3, 1, (1, 1, 1, 1)),
])  # fmt: skip
@pytest.mark.parametrize("engine", [TENSORFLOW, TorchEngine("cpu")])
def test_the_tiled_backward_convolution_is_the_plain_ones_transpose(engine, size, kernel, stride, padding):
    layer, random = (
        Layer(name="c", kind="conv", inputs=(), strides=(stride, stride), padding=padding),
        np.random.default_rng(0),
    )
    weights, x = random.normal(size=(kernel, kernel, 2, 3)), np.zeros((size, size, 2))
    s = random.normal(size=numpy_convolution(x, weights, layer).shape)
    expected = finite_differences(lambda x: (numpy_convolution(x, weights, layer) * s).sum(), x)
    found = engine.convolve_back(
        *map(engine.tensor, (s[None].astype("f"), weights.astype("f"))), layer.strides, layer.padding, (1, *x.shape)
    )
    assert_close(engine.array(found)[0], expected)


@pytest.mark.parametrize("objective", ["output", "thesis_loss"])
def test_smoothgrad_is_the_mean_over_clipped_noisy_copies(objective):
    agent = small_agent()
    batch = batch_of(agent, count=1)
    x, action = batch.observations[0] / 255, batch.actions[0]
    wanted = np.eye(4)[action] * numpy_layers(agent, x)["scores"]
    target = (lambda q: q[action]) if objective == "output" else (lambda q: ((q - wanted) ** 2).sum())
    copies = gradients.noisy_copies(x[None].astype("f"), gradients.noise_offsets(7, 3, x.size)[None], 0.15).clip(0, 1)
    expected = np.mean([np.abs(gradient(agent, batch, target, copy.astype(float))).sum(-1) for copy in copies], 0)
    assert_close(maps_of("smoothgrad", agent, batch, copies=3, objective=objective)[0], expected)


def test_smoothgrads_noise_is_normal_and_independent_between_copies():
    noise = gradients.noisy_copies(np.zeros((1, 28224), "f"), gradients.noise_offsets(0, 50, 28224)[None], 0.15)
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.15), abs=1e-3)
    assert noise.mean(0).std() == pytest.approx(0.15 / np.sqrt(50), rel=0.03)


def worked_agent():
    """On 8x8 frames, two 2x2 feature maps: a quadrant's mean m, and relu(0.5 - m)."""
    graph = Graph(scores="scores")
    kernel = np.stack([np.full((4, 4, 1), 1 / 16), np.full((4, 4, 1), -1 / 16)], -1)
    graph.linear("conv", "conv", kernel, [0, 0.5], "relu", strides=(4, 4))
    graph.add("flatten", "flatten")
    graph.linear("dense", "scores", np.transpose([[8, -1, 0, -1, 0, -1, 0, -1], [1, 0, 1, 0, 1, 0, 1, 0]]), [0, 0])
    agent = agent_of(graph, 8, 1, 2)
    return agent, batch_of(agent, np.kron([[255, 0], [51, 0]], np.ones((4, 4))).astype(np.uint8)[None, ..., None])


def test_gradcam_against_worked_values():
    agent, batch = worked_agent()
    # The mean gradients are 8 / 4 and -1, so the coarse map is (2 m - relu(0.5 - m)) / 2.
    found = maps_of("gradcam", agent, batch)[0]
    assert found[::7, ::7] == pytest.approx(np.array([[1, -0.25], [0.05, -0.25]]), abs=1e-6)
    assert found[0] == pytest.approx(1 - 1.25 * np.array([0, 0, 1, 3, 5, 7, 8, 8]) / 8)
    assert maps_of("gradcam", agent, batch, relu=True)[0, ::7, ::7] == pytest.approx(
        np.array([[1, 0], [0.05, 0]]), abs=1e-6
    )
    # The loss sees only the other action, whose score is 1.2: its gradient is 2.4 on the first feature map.
    loss = maps_of("gradcam", agent, batch, objective="thesis_loss")[0]
    assert loss[::7, ::7] == pytest.approx(np.array([[1.2, 0], [0.24, 0]]), abs=1e-6)


def test_guided_gradcam_against_worked_values():
    agent, batch = worked_agent()
    # Vanilla gradients are 8/16 on the first quadrant and 1/16 elsewhere, which normalises to 1 and 0.
    expected = (maps_of("gradcam", agent, batch)[0] + 0.25) / 1.25 * np.kron([[1, 0], [0, 0]], np.ones((4, 4)))
    assert_close(maps_of("guided_gradcam", agent, batch)[0], expected)
    assert maps_of("guided_backprop", agent, batch)[0, ::7, ::7] == pytest.approx(np.array([[0.5, 0], [0, 0]]))


def test_integrated_gradients_add_up_to_the_change_from_the_fill():
    agent = small_agent(activation="tanh", fill=87)
    batch = batch_of(agent)
    change = agent.outputs(batch.observations).scores - agent.outputs(np.full_like(batch.observations, 87)).scores
    assert_close(maps_of("integrated_gradients", agent, batch).sum((1, 2)), change[range(3), batch.actions], 1e-3)


def test_gradient_shap_adds_up_to_the_change_from_its_recorded_background():
    agent = small_agent(activation="tanh", size=48)
    batch, background = batch_of(agent, count=1), recorded_background(agent, 5, 40)
    assert len(np.unique(background, axis=0)) > 1
    change = agent.outputs(batch.observations).scores[0] - agent.outputs(background).scores.mean(0)
    found = maps_of("gradient_shap", agent, batch, samples=4000, background=5, background_steps=40)
    assert found.sum() == pytest.approx(change[batch.actions[0]], abs=0.03)


def test_gradcam_refuses_a_network_without_a_convolution():
    graph = Graph(scores="scores")
    graph.add("flatten", "flatten")
    graph.linear("dense", "scores", np.ones((64, 2)), [0, 0])
    agent = agent_of(graph, 8, 1, 2)
    with pytest.raises(InputError, match="needs a convolution"):
        maps_of("gradcam", agent, batch_of(agent))
