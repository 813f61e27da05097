"""The decisions test, the states that it draws, and the games in which deletion means nothing."""

import json

import numpy as np
import pytest
from helpers import agent_of, batch_of, finish, loaded, method_ref, small_agent

import atari_saliency
from atari_saliency.agents.spec import Graph
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.states import sample_states
from atari_saliency.map_tests.closed_loop.protocol import RecordingPlan
from atari_saliency.map_tests.closed_loop.recorded_games import record
from atari_saliency.map_tests.decisions.measuring import DeleteAndAsk
from atari_saliency.methods.fills import GreyFill


@pytest.mark.parametrize(("rule", "change"), [("greedy", 1), ("sampled", 3 / 4 - 1 / 4)])
def test_the_change_against_a_worked_network(rule, change):
    """One white pixel turns the odds of the first action from 1 : 3 to 3 : 1."""
    kernel, graph = np.zeros((100, 2)), Graph(scores="scores")
    kernel[37, 0] = np.log(9)
    graph.add("flatten", "flatten")
    graph.linear("dense", "scores", kernel, [0, np.log(3)])
    agent = agent_of(graph, 10, 1, 2, action_rule=rule)
    batch = batch_of(agent, np.full((1, 10, 10, 1), 255, np.uint8))

    def third_highest(agent, batch):
        return np.roll(-np.arange(100), 35).reshape(1, 10, 10)

    found = DeleteAndAsk(loaded(agent), method_ref(third_highest), batch, GreyFill(0), (1, 2, 3, 50)).run()
    assert found.changed[0] == pytest.approx([0, 0, change, change], abs=1e-6)


def test_sampled_states_are_those_of_the_whole_game_with_its_memories(recurrent):
    states = sample_states(recurrent, [4], steps=150, per_game=30)
    whole = finish(record(loaded(recurrent), Rules(), RecordingPlan(steps=150), [4], {}))
    assert len(set(states.steps)) == 30 and states.steps.min() < 30 and states.steps.max() > 120
    assert np.array_equal(states.observations, whole.observations[states.steps])
    assert np.array_equal(states.memories, whole.memories[states.steps])
    assert np.array_equal(sample_states(recurrent, [4], 150, 10).steps, states.steps[:10])


@pytest.mark.slow
def test_a_game_whose_background_changes_is_refused_with_the_reason():
    def accelerate(x):
        return np.eye(9)[[1] * len(x)]

    agent = atari_saliency.load_agent(accelerate, "enduro", size=16, stack=1)
    late = atari_saliency.assess(agent, ["motion"], games=1, steps=1200, states=30, plants=[], percentages=[10])
    assert late.table["motion"]["decisions"] is None
    assert "background changes" in late.answer and "lower assessment.steps" in late.answer
    early = atari_saliency.assess(agent, ["motion"], games=1, steps=200, plants=[], percentages=[10])
    assert early.table["motion"]["decisions"] == 0
    assert (
        "background changes"
        in atari_saliency.rank(
            agent, ["motion"], games=2, step_limit=50, lead_in=1200, percentages=[10], seed=48
        ).answer
    )


def test_a_game_that_penalises_every_step_gets_no_auc():
    ranking = atari_saliency.rank(
        small_agent(actions=3, rom="skiing"), ["motion"], games=2, step_limit=30, percentages=[10]
    )
    assert "the clipped score only counts steps" in ranking.answer


@pytest.mark.slow
def test_the_command_assesses_a_shipped_agent_and_takes_settings(cli, refused, tmp_path):
    flags = "--method", "integrated_gradients_centred", "--set", "steps=4", "--games", 8
    verdict = json.loads(cli("assess", "agent2", *flags, "--json", "--out", tmp_path / "my report.html").out)
    row = verdict["agent2"]["integrated_gradients_centred"]
    assert row["passes"] == 4 and 0.3 < row["trust_low"] < row["trust"] < row["trust_high"]
    lead = (row["decisions"] - verdict["agent2"]["random"]["decisions"]) / (
        1 - verdict["agent2"]["random"]["decisions"]
    )
    assert row["trust"] == pytest.approx(np.sqrt(lead * np.mean(list(row["plants"].values()))), rel=1e-4)
    assert "Use integrated_gradients_centred for this agent" in (tmp_path / "my report.html").read_text()
    assert "Use integrated_gradients_centred for this agent" in cli("assess", "agent2", *flags).out
    assert "which method it is for" in refused("assess", "agent2", "--set", "masks=3")
    assert "did you mean 'rise'" in refused("assess", "agent2", "--method", "rize")
    assert "name a file that ends in .html" in refused("assess", "agent2", "--out", tmp_path)
