"""The newer rivals and our own method, each against something independent. Captum's are in test_torch_form.py."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from helpers import agent_of, assert_close, batch_of, finite_differences, maps_of, numpy_layers, small_agent

import atari_saliency
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.tensorflow_engine import TENSORFLOW
from atari_saliency.agents.spec import Graph, Level
from atari_saliency.methods.extremal_perturbation import smooth_masks
from atari_saliency.methods.hsic import dependence, half_shown
from atari_saliency.methods.object_shapley import find_objects
from atari_saliency.methods.registry import find_method

FIRST, SECOND, DECOY = np.s_[4:8, 4:8], np.s_[24:28, 20:24], np.s_[4:8, 24:28]


@pytest.mark.parametrize("options", [{"activation": "tanh"}, {"cell": "lstm", "activation": "elu"}, {"cell": "gru"}])
def test_deeplifts_contributions_add_up_to_the_change_from_a_blank_screen(options):
    agent = small_agent(fill=40, **options)
    batch = batch_of(agent)
    blank = np.full_like(batch.observations, 40)
    change = agent.scores(batch.observations, batch.memories) - agent.scores(blank, batch.memories)
    assert_close(maps_of("deeplift", agent, batch).sum((1, 2)), change[np.arange(3), batch.actions], 5e-3)


def test_layercam_weights_each_activation_by_its_own_positive_gradient():
    agent = small_agent()
    batch = batch_of(agent, count=1)
    weights = agent.network.graph.weights
    features = numpy_layers(agent, batch.observations[0] / 255)["conv2_relu"]

    def output(changed):
        hidden = np.maximum(changed.ravel() @ weights["hidden/kernel"] + weights["hidden/bias"], 0)
        return hidden @ weights["scores/kernel"][:, batch.actions[0]]

    coarse = (np.maximum(finite_differences(output, features), 0) * features).sum(-1)
    last = maps_of("layercam", agent, batch, layers="last")[0]
    assert_close(last[[0, 0, -1, -1], [0, -1, 0, -1]], coarse[[0, 0, -1, -1], [0, -1, 0, -1]], 1e-3)
    fused = maps_of("layercam", agent, batch)[0]
    assert (fused >= (last - coarse.min()) / np.ptp(coarse) - 1e-5).all() and fused.max() <= 1 + 1e-6


def test_hsic_is_the_trace_of_its_centred_kernel_matrices():
    shown = half_shown(0, 30, 4).astype(float)
    outputs = np.sin(3 * shown[:, 0] + shown[:, 1]) + 0.1 * np.random.default_rng(0).normal(size=30)
    distances = abs(outputs[:, None] - outputs)
    of_outputs = np.exp(-(distances**2) / (2 * np.median(distances[distances > 1e-4 * distances.max()]) ** 2))
    centring = np.eye(30) - 1 / 30
    traces = [np.trace((cell[:, None] == cell) @ centring @ of_outputs @ centring) / 29**2 for cell in shown.T]
    assert_close(dependence(shown, outputs), traces, 1e-9)
    assert (shown.sum(0) == 15).all()


def test_object_shapley_approaches_the_exact_values_of_four_objects():
    agent, image = small_agent(size=24, gain=2), np.zeros((24, 24, 2), np.uint8)
    places = [np.s_[2:5, 2:5], np.s_[2:4, 8:12], np.s_[7:12, 3:5], np.s_[16:20, 16:20]]
    for place, grey in zip(places, (250, 120, 200, 90), strict=True):
        image[place] = grey
    batch = batch_of(agent, image[None])

    def worth(members):
        kept = np.zeros_like(image)
        for member in members:
            kept[places[member]] = image[places[member]]
        return numpy_layers(agent, kept / 255)["scores"][batch.actions[0]]

    exact = [
        sum(
            (worth({*others, player}) - worth(others)) / (4 * comb(3, size))
            for size in range(4)
            for others in combinations(set(range(4)) - {player}, size)
        )
        for player in range(4)
    ]
    found = maps_of("object_shapley", agent, batch, samples=40_000)[0]
    assert_close([found[place].sum() for place in places], exact, 0.01)
    assert found.sum() == pytest.approx(worth(range(4)) - worth([]), abs=1e-4)


def test_a_sprite_of_many_greys_is_one_object_apart_from_the_wall_that_it_touches():
    stack = np.full((20, 20, 2), 87, np.uint8)
    stack[:, :3] = 140
    stack[5:7, 3:5, 0] = [[200, 90], [30, 250]]
    stack[7, 5, 1] = 255
    stack[15, 15] = 0
    objects = find_objects(stack, 87)
    assert np.bincount(objects.ravel()).tolist() == [334, 60, 5, 1]


def planted(wiring):
    """Action 2 wins by what it sees at FIRST and SECOND. DECOY lifts it and lowers it again."""
    graph, read = Graph(scores="scores"), np.zeros((32, 32, 1, 4))
    read[FIRST][..., :2] = 1 / 16
    if wiring == "redundant":
        read[SECOND][..., :2] = 1 / 16
    read[DECOY][..., 2:] = 1 / 16
    graph.add("flatten", "flatten")
    caps = [0, -0.15 if wiring != "plain" else -9, 0, 0]
    graph.linear("dense", "seen", read.reshape(-1, 4), caps, "relu")
    graph.linear("dense", "scores", np.outer([5, -5, 9, -9], [0, 0, 1, 0]), np.zeros(4))
    return agent_of(graph, 32, 1, 4)


def lit():
    image = np.zeros((1, 32, 32, 1), np.uint8)
    image[0][FIRST] = image[0][SECOND] = image[0][DECOY] = 200
    return image


@pytest.mark.parametrize("wiring", ["plain", "saturated", "redundant"])
def test_verified_gradients_find_causes_that_gradients_or_single_deletions_miss(wiring):
    agent = planted(wiring)
    batch = batch_of(agent, lit())
    found = maps_of("verified_gradients", agent, batch)[0]
    assert found[FIRST].min() > 0.3 * found.max() > 0
    assert found[DECOY].max() < 1e-5
    assert (found[SECOND].min() > 0.3 * found.max()) == (wiring == "redundant")
    if wiring != "plain":
        assert not maps_of("vanilla_gradients", agent, batch).any()
    if wiring == "redundant":
        assert abs(maps_of("occlusion", agent, batch)).max() < 1e-5


def test_verified_gradients_demote_what_integrated_gradients_credit_and_no_deletion_confirms():
    """SECOND lifts the action while the screen is dim, and DECOY switches it off as the screen brightens."""
    graph, read = Graph(scores="scores"), np.zeros((32, 32, 1, 3))
    read[FIRST][..., 0] = read[SECOND][..., 1] = read[DECOY][..., 2] = 1 / 16
    graph.add("flatten", "flatten")
    graph.linear("dense", "seen", read.reshape(-1, 3), [0, 0, -0.5], "relu")
    gate = [[1, 0], [0, 3], [0, -30]]
    graph.linear("dense", "gated", gate, [0, 0], "relu")
    graph.linear("dense", "scores", np.outer([1, 1], [0, 0, 1, 0]), np.zeros(4))
    agent = agent_of(graph, 32, 1, 4)
    batch = batch_of(agent, lit())
    integrated, verified = (maps_of(name, agent, batch)[0] for name in ("integrated_gradients", "verified_gradients"))
    assert integrated[SECOND].min() > integrated[FIRST].max()
    assert verified[SECOND].max() < 0.2 * verified[FIRST].min()


def test_verified_gradients_confirm_a_cause_whose_copy_got_no_window():
    """FIRST or SECOND alone gives 2, and DECOY adds 0.5. The two windows go to FIRST and DECOY."""
    graph, read = Graph(scores="scores"), np.zeros((32, 32, 1, 3))
    read[FIRST][..., :2] = 3 / 16
    read[SECOND][..., :2] = 0.6 / 16
    read[DECOY][..., 2] = 255 / 200 / 16
    graph.add("flatten", "flatten")
    graph.linear("dense", "seen", read.reshape(-1, 3), [0, -0.4, 0], "relu")
    graph.linear("dense", "scores", np.outer([5, -5, 0.5], [0, 0, 1, 0]), np.zeros(4))
    agent = agent_of(graph, 32, 1, 4)
    found = maps_of("verified_gradients", agent, batch_of(agent, lit()), windows=2)[0]
    assert found[FIRST].min() > 4 * found[DECOY].max() > 0


def test_verified_gradients_need_only_gradients_and_at_most_forty_passes(agent2):
    states = atari_saliency.record_states(agent2, 4, steps=100)
    shallow = Agent(agent2.spec, agent2.call, Level.GRADIENTS)
    maps = maps_of("verified_gradients", shallow, states)
    assert 4 * 20 < shallow.passes <= 4 * 40
    assert_close(maps, maps_of("verified_gradients", agent2, states))


@pytest.mark.parametrize("variant", ["preserve", "delete", "dual"])
def test_an_extremal_mask_covers_the_planted_patch_and_about_its_area(variant):
    agent = planted("plain")
    settings = {"variant": variant, "areas": [16 / 1024], "step": 1, "iterations": 60}
    found = maps_of("extremal_perturbation", agent, batch_of(agent, lit()), **settings)[0]
    assert found[FIRST].min() > 0.9
    assert found.sum() < 18


def test_a_smooth_mask_is_flat_on_a_cell_that_is_on_and_fades_beside_it():
    cells = np.zeros((1, 3, 3), np.float32)
    cells[0, 1, 1] = 1
    profile = smooth_masks(TENSORFLOW, cells, 4, (12, 11)).numpy()[0, 5]
    assert profile.shape == (11,)
    assert profile[4:8].min() > 0.99 > profile[3] > profile[2] > profile[0]


def test_a_learned_mask_keeps_the_sprite_that_the_agent_follows_and_drops_the_one_that_it_ignores():
    """The agent reads the newest frame alone: is its sprite left or right?"""
    graph, read = Graph(scores="scores"), np.zeros((24, 24, 2, 4))
    read[:, :12, 1, 3] = read[:, 12:, 1, 2] = 0.5
    graph.add("flatten", "flatten")
    graph.linear("dense", "scores", read.reshape(-1, 4), np.zeros(4))
    agent = agent_of(graph, 24, 2, 4)
    states = np.zeros((136, 24, 24, 2), np.uint8)
    for state, (down, left, right) in zip(states, np.random.default_rng(0).integers(8, size=(136, 3)), strict=True):
        state[down : down + 2, 3 * left : 3 * left + 2, 0] = 255
        state[12 + down : 14 + down, 3 * right : 3 * right + 2, 1] = 255
    method = find_method("learned_mask", {"steps": 150})
    method.fitted = method.learn(agent, batch_of(agent, states[8:]))
    found = method(agent, batch_of(agent, states[:8]))
    assert found[states[:8, ..., 1] > 0].mean() > 0.8
    assert found[states[:8, ..., 0] > 0].mean() < 0.2
