import numpy as np
import pytest
from helpers import assert_close, batch_of, maps_of, numpy_convolution, numpy_layers, small_agent

RULES = ["ones", "epsilon", "zplus", "wsquare", "flat", "bounded"]


def stabilised(z):
    return z + np.where(z >= 0, 1e-9, -1e-9)


def as_matrix(shape, kernel, layer):
    return np.stack([numpy_convolution(unit.reshape(shape), kernel, layer).ravel() for unit in np.eye(np.prod(shape))])


def matrix_lrp(agent, batch, rule):
    """Every layer as a full matrix of contributions from each input to each output."""
    graph, outputs = agent.network.graph, numpy_layers(agent, batch.observations[0] / 255, batch.memories[0])
    relevance = np.eye(agent.spec.actions)[batch.actions[0]] * outputs["scores"]
    for layer in reversed(
        [layer for layer in graph.layers if f"{layer.name}/kernel" in graph.weights and layer.name != "value"]
    ):
        source, w = outputs[layer.inputs[0]], graph.weights[f"{layer.name}/kernel"].astype(float)
        a = source.reshape(-1, 1)
        if layer.name == "cell":
            to_signal = relevance * outputs["signal"] / stabilised(outputs["state"])
            relevance = (a * w[:, 14:21] / stabilised(outputs["candidate"])) @ to_signal
            continue
        if layer.kind == "conv":
            w = as_matrix(source.shape, w, layer)
        shares = a * w
        if layer.name == "conv1":
            low, high = (
                numpy_layers(agent, np.full(source.shape, end), batch.memories[0])[layer.inputs[0]].reshape(-1, 1)
                for end in (0, 1)
            )
            bounded = a * w - low * w.clip(min=0) - high * w.clip(max=0)
            shares = {
                "ones": w,
                "epsilon": shares,
                "zplus": shares.clip(min=0),
                "wsquare": w**2,
                "flat": 1.0 * (w != 0),
                "bounded": bounded,
            }[rule]
        bias = graph.weights[f"{layer.name}/bias"] if layer.kind == "dense" else 0
        relevance = shares / stabilised(shares.sum(0) + bias) @ relevance
    return relevance.reshape(batch.observations.shape[1:]).sum(-1)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("network", [{}, {"cell": "lstm", "activation": "elu", "centre": True}])
def test_lrp_against_the_matrix_form(rule, network):
    agent = small_agent(**network)
    batch = batch_of(agent, count=1)
    assert_close(maps_of("lrp", agent, batch, first_layer=rule)[0], matrix_lrp(agent, batch, rule), 1e-3)


def test_lrp_through_a_gru_against_the_matrix_form():
    agent = small_agent(cell="gru")
    batch = batch_of(agent, count=1)
    assert_close(maps_of("lrp", agent, batch)[0], matrix_lrp(agent, batch, "ones"), 1e-3)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("output", ["score", "centred"])
def test_without_biases_relevance_is_conserved(rule, output):
    agent = small_agent(bias=0)
    batch = batch_of(agent)
    scores = agent.outputs(batch.observations).scores
    expected = scores.max(-1) - (output == "centred") * scores.mean(-1)
    assert_close(maps_of("lrp", agent, batch, first_layer=rule, output=output).sum((1, 2)), expected, 1e-3)
