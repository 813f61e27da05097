"""What a map explains, and the probes that four methods share."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    FEW_SAMPLES,
    FOR_ANY_NETWORK,
    assert_close,
    batch_of,
    finite_differences,
    maps_of,
    numpy_layers,
    small_agent,
)

import atari_saliency
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import tf
from atari_saliency.methods.registry import find_method

AIMED = [name for name in FOR_ANY_NETWORK if find_method(name).traits.targets != "none"]


@pytest.fixture(scope="module")
def agent():
    return small_agent(cell="gru")


@pytest.mark.parametrize("name", AIMED)
def test_a_method_explains_the_played_or_a_named_action_as_it_would_the_best(name, agent):
    batch = replace(batch_of(agent, count=2), actions=np.array([0, 0]), played=np.array([3, 1]))
    settings = FEW_SAMPLES.get(name, {})
    played = maps_of(name, agent, batch, **settings, target="played")
    assert np.array_equal(played, maps_of(name, agent, replace(batch, actions=batch.played), **settings))
    assert np.array_equal(played[0], maps_of(name, agent, batch, **settings, target="left")[0])
    assert not np.array_equal(played, maps_of(name, agent, batch, **settings))


@pytest.mark.parametrize("level", [Level.LAYERS, Level.GRADIENTS])
def test_the_value_is_the_critics_and_its_passes_count(level, agent):
    agent = agent if level == Level.LAYERS else Agent(agent.spec, agent.call, level)
    batch, reference = batch_of(agent, count=1), small_agent(cell="gru")
    gradient = finite_differences(
        lambda x: numpy_layers(reference, x, batch.memories[0])["value"][0], batch.observations[0] / 255
    )
    passes = agent.passes
    assert_close(maps_of("vanilla_gradients", agent, batch, target="value")[0], abs(gradient).sum(-1), 1e-3)
    assert agent.passes == passes + 1


@pytest.mark.parametrize("name", ["lrp", "gradcam", "guided_backprop"])
def test_without_a_critic_the_value_is_the_highest_q_value(name):
    agent = small_agent()
    batch = batch_of(agent)
    assert_close(maps_of(name, agent, batch, target="value"), maps_of(name, agent, batch))


@pytest.mark.parametrize("name", ["deeplift", "integrated_gradients"])
def test_contributions_to_the_highest_q_value_add_up_when_another_action_wins_on_a_blank_screen(name):
    agent = small_agent(bias=0.3)
    batch = batch_of(agent, count=8)
    clean, blank = agent.outputs(batch.observations), agent.outputs(0 * batch.observations)
    assert (clean.scores.argmax(-1) != blank.scores.argmax(-1)).any()
    settings = {"steps": 500} if name == "integrated_gradients" else {}
    assert_close(maps_of(name, agent, batch, target="value", **settings).sum((1, 2)), clean.value - blank.value, 2e-2)


def test_recorded_states_know_what_a_sampling_agent_played(recurrent):
    states = atari_saliency.record_states(recurrent, 20, steps=40)
    assert (states.played != states.actions).any()
    with pytest.raises(InputError, match="needs the actions that were played"):
        atari_saliency.explain(recurrent, "lrp", states.observations, target="played")
    with pytest.raises(InputError, match=r"breakout has no action UP.* best, played, value, NOOP, FIRE"):
        atari_saliency.explain(recurrent, "lrp", states, target="up")


def test_the_four_blur_methods_ask_once_and_each_is_charged_in_full():
    asked = []
    inner = small_agent(cell="lstm")

    def listening(x, memories):
        return inner.call(x, memories)

    agent, batch = Agent(inner.spec, listening, Level.OUTPUTS), batch_of(inner, count=2)
    for name in ("greydanus", "iyer", "sarfa", "advantage"):
        before = inner.passes, agent.passes
        shared = maps_of(name, agent, batch)
        asked.append((inner.passes - before[0], agent.passes - before[1]))
        assert np.array_equal(shared, maps_of(name, Agent(inner.spec, listening, Level.OUTPUTS), batch))
    assert asked == [(22, 20), (2, 20), (2, 20), (2, 20)], "a live model is asked once a state whether it has changed"
    assert not np.array_equal(maps_of("advantage", agent, replace(batch, memories=-batch.memories)), shared)
    assert not np.array_equal(maps_of("advantage", agent, batch, radius=2.0), shared)


@pytest.mark.parametrize(("name", "settings"), [
    ("rise", {"masks": 70}), ("lime_quickshift", {"samples": 20}), ("hsic", {"samples": 20}),
    ("object_shapley", {"samples": 20}), ("occlusion", {}),
])  # fmt: skip
def test_a_centred_form_reuses_its_siblings_answers_until_the_model_changes(name, settings):
    inner = small_agent()
    gain = tf.Variable(1.0)

    def scaled_call(x, memories):
        scores, value, memories = inner.call(x, memories)
        return gain * scores, value, memories

    def fresh():
        return Agent(inner.spec, scaled_call, Level.OUTPUTS)

    agent, batch = fresh(), batch_of(inner, count=2)
    maps_of(name, agent, batch, **settings)
    cost, asked = agent.passes, inner.passes
    centred = maps_of(name, agent, batch, output="centred", **settings)
    assert (agent.passes, inner.passes) == (2 * cost, asked + len(batch))
    assert np.array_equal(centred, maps_of(name, fresh(), batch, output="centred", **settings))
    other_seeds = replace(batch, seeds=batch.seeds + 1)
    assert np.array_equal(
        maps_of(name, agent, other_seeds, **settings), maps_of(name, fresh(), other_seeds, **settings)
    )
    gain.assign(-2.0)
    assert np.array_equal(maps_of(name, agent, batch, **settings), maps_of(name, fresh(), batch, **settings))
