"""The decisions test, the states that it draws, and the games in which deletion means nothing."""

import json

import numpy as np
import pytest
from helpers import agent_of, batch_of, finish, loaded, numpy_layers, small_agent
from scipy import stats

import atari_saliency
from atari_saliency.agents.player import play
from atari_saliency.agents.reference_episodes import Surroundings
from atari_saliency.agents.sources import SampleStates, ShippedStates
from atari_saliency.agents.spec import Graph
from atari_saliency.core.seeds import derived_seed, draws
from atari_saliency.environments.actions import action_classes
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.rollout import Recorder
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.assessment import prepare_tests
from atari_saliency.evaluation.closed_loop.protocol import RecordingPlan
from atari_saliency.evaluation.closed_loop.recording import record
from atari_saliency.evaluation.decisions import Decisions
from atari_saliency.evaluation.results import AssessmentPlan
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

    for classes, expected in (([0, 1], change), ([0, 0], 0)):
        surroundings = Surroundings(batch.observations[0], np.ones((10, 10)), batch.observations)
        test = Decisions({"grey": GreyFill(0)}, (1, 2, 3, 50), agent.spec.head.calibrated(classes, 0), surroundings)
        changed = test.score(agent, batch, third_highest(agent, batch))["changed"]
        assert changed[0, 0] == pytest.approx([0, 0, expected, expected], abs=1e-6)


def jittered_motion(agent, batch):
    """It has no ties."""
    moved = np.abs(np.diff(batch.observations.astype(float))).sum(-1)
    return np.argsort(np.argsort(moved.reshape(len(batch), -1), kind="stable")).reshape(moved.shape)


@pytest.mark.slow
def test_decisions_under_each_fill_against_a_plain_count(agent2):
    from scipy.ndimage import gaussian_filter

    plan = {"games": 8, "percentages": [0.3, 3], "plants": [], "fills": ["usual", "donor", "grey", "blur"]}
    row = atari_saliency.assess(agent2, [jittered_motion], **plan).table["jittered_motion"]
    evaluation, _ = finish(prepare_tests(ShippedStates(loaded(agent2)), AssessmentPlan.parse(plan, "")))
    batch, practice = evaluation.groups[0], evaluation.reference
    moves = ["stay", "stay", "right", "left"]
    counts = dict.fromkeys(plan["fills"], 0)
    for state, order, seed in zip(batch.observations, jittered_motion(None, batch), batch.seeds, strict=True):
        pictures = {
            "usual": practice.usual,
            "donor": practice.resampled[draws(seed, "donor").integers(len(practice.resampled))],
            "grey": np.zeros_like(state),
            "blur": np.rint(gaussian_filter(state.astype(float), (3, 3, 0))),
        }
        before = moves[numpy_layers(agent2, state / 255)[agent2.network.graph.scores].argmax()]
        for fill, picture in pictures.items():
            for pixels in (21, 212):
                seen = np.where((order >= 84 * 84 - pixels)[..., None], picture, state)
                counts[fill] += before != moves[numpy_layers(agent2, seen / 255)[agent2.network.graph.scores].argmax()]
    assert row["fills"] == pytest.approx({fill: count / 128 for fill, count in counts.items()}, abs=1e-5)
    assert row["decisions"] == pytest.approx(sum(counts.values()) / 512, abs=1e-5)


def test_the_usual_picture_and_the_scenery_against_every_frame_of_practice():
    agent, recorder = small_agent(), Recorder()
    seeds = [derived_seed(0, "practice", index) for index in range(8)]
    episodes = map(recorder.states, play(agent, Rules(step_limit=100), seeds, recorder))
    frames = np.concatenate([states.observations[np.arange(len(states))][..., -1] for states in episodes])
    practice = finish(ShippedStates(loaded(agent)).reference())
    assert np.array_equal(practice.usual[..., 0], stats.mode(frames).mode)
    assert np.array_equal(practice.unusual == 0, np.ptp(frames, axis=0) == 0) and practice.unusual.any()
    assert not np.ptp([*practice.resampled, practice.usual], axis=0)[practice.unusual == 0].any()


@pytest.mark.slow
def test_a_map_of_scenery_wins_only_under_the_grey_fill(agent2):
    is_static = finish(ShippedStates(loaded(agent2)).reference()).unusual == 0

    def scenery(agent, batch):
        return np.where(is_static, 1e3 + atari_saliency.explain(agent, "deeplift_centred", batch), 0)

    real = atari_saliency.assess(agent2, [scenery, "verified_gradients"], games=8, plants=[]).table
    assert real["scenery"]["decisions"] <= real["random"]["decisions"] and real["scenery"]["scenery"] > 0.99
    assert real["verified_gradients"]["scenery"] < 0.05
    grey = atari_saliency.assess(agent2, [scenery], games=8, plants=[], fills=["grey"]).table
    assert grey["scenery"]["decisions"] > grey["random"]["decisions"] + 0.1


@pytest.mark.parametrize(
    ("game", "classes"),
    [
        ({"rom": "pong"}, [0, 0, 2, 3, 2, 3]),
        ({"rom": "space_invaders"}, [0, 1, 2, 3, 4, 5]),
        ({"rom": "breakout"}, [0, 1, 2, 3]),
        ({"rom": "breakout", "serve": "FIRE"}, [0, 0, 2, 3]),
    ],
)
def test_actions_are_alike_only_where_the_button_does_nothing(game, classes):
    assert action_classes(AtariSpec(**game), {}).tolist() == classes


@pytest.mark.slow
@pytest.mark.long
def test_a_verdict_opens_with_an_agent_that_cannot_play():
    answer = atari_saliency.assess(
        small_agent(6, rom="pong"), ["motion"], games=1, steps=20, plants=[], percentages=[10]
    )
    assert answer.answer.startswith("This agent is not shown to play better than a random policy")


def test_sampled_states_are_those_of_the_whole_game_with_its_memories(recurrent):
    states = SampleStates(loaded(recurrent), (4,), 150, 30).run()
    whole = finish(record(loaded(recurrent), Rules(), RecordingPlan(steps=150), [4], {})).states
    assert len(set(states.steps)) == 30 and states.steps.min() < 30 and states.steps.max() > 120
    assert np.array_equal(states.observations, whole.observations[states.steps])
    assert np.array_equal(states.memories, whole.memories[states.steps])
    assert np.array_equal(SampleStates(loaded(recurrent), (4,), 150, 10).run().steps, states.steps[:10])


@pytest.mark.slow
@pytest.mark.long
def test_a_game_whose_background_changes_is_refused_with_the_reason():
    def accelerate(x):
        return np.eye(9)[[1] * len(x)]

    agent = atari_saliency.load_agent(accelerate, "enduro", size=16, stack=1)
    late = atari_saliency.assess(agent, ["motion"], games=1, steps=1200, states=30, plants=[], percentages=[10])
    assert late.table["motion"]["decisions"] is None
    assert "background changes" in late.answer and "lower assessment.steps" in late.answer
    by_donor = atari_saliency.assess(agent, ["motion"], games=1, plants=[], percentages=[10], fills=["donor"])
    assert by_donor.table["motion"]["decisions"] == 0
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
    assert "the clipped return only counts steps" in ranking.answer


@pytest.mark.slow
@pytest.mark.long
def test_the_command_assesses_a_shipped_agent_and_takes_settings(cli, refused, tmp_path):
    flags = "--method", "integrated_gradients_centred", "--set", "steps=4", "--games", 12
    verdict = json.loads(cli("assess", "agent2", *flags, "--json", "--out", tmp_path / "my report.html").out)
    row = verdict["agent2"]["integrated_gradients_centred"]
    assert row["passes"] == 4 and 0.3 < row["trust_low"] < row["trust"] < row["trust_high"]
    lead = (row["decisions"] - verdict["agent2"]["random"]["decisions"]) / (
        1 - verdict["agent2"]["random"]["decisions"]
    )
    assert row["trust"] == pytest.approx(np.sqrt(lead * np.mean(list(row["plants"].values()))), rel=1e-4)
    assert "Use integrated_<wbr>gradients_<wbr>centred for this" in (tmp_path / "my report.html").read_text()
    assert "Use integrated_gradients_centred for this agent" in cli("assess", "agent2", *flags).out
    assert "the agent's mean return is" in " ".join(verdict["_meta"]["agents"]["agent2"]["answer"])
    assert "which method it is for" in refused("assess", "agent2", "--set", "masks=3")
    assert "did you mean 'rise'" in refused("assess", "agent2", "--method", "rize")
    assert "name a file that ends in .html" in refused("assess", "agent2", "--out", tmp_path)
