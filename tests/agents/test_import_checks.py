"""What an import finds out by itself, and the games that foreign agents were trained on."""

from collections import namedtuple

import gymnasium
import numpy as np
import pytest
from helpers import FEW_SAMPLES, FOR_ANY_NETWORK, assert_close, batch_of, finish, loaded, maps_of, small_agent

import atari_saliency
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import AgentSpec, Graph, Level
from atari_saliency.core.errors import InputError
from atari_saliency.environments.atari.settings import implied_by_name
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.closed_loop.protocol import RecordingPlan
from atari_saliency.evaluation.closed_loop.recording import record
from atari_saliency.loading import import_agent

Named = namedtuple("Named", "critic logits")


def logits(x):
    return 40 * x[:, :8].mean((1, 2)) + [0, 0, 5, 0]


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum(-1, keepdims=True)


@pytest.mark.parametrize("model", [
    lambda x: logits(x).tolist(),
    lambda x: [logits(x), x.mean((1, 2, 3))],
    lambda x: {"value": x.mean((1, 2, 3))[:, None], "action": logits(x).argmax(-1), "q": logits(x)[:, None]},
    lambda x: Named(x.mean((1, 2, 3)), logits(x)),
    lambda x: (softmax(logits(x)), logits(x), None),
    lambda x: softmax(logits(x)),
])  # fmt: skip
def test_a_callable_gives_its_policy_however_it_returns_it(model):
    agent = atari_saliency.load_agent(model, "breakout")
    x = batch_of(agent).observations
    assert_close(softmax(agent.outputs(x).scores), softmax(logits(x / 255)))


@pytest.mark.parametrize(("model", "settings", "message"), [
    (lambda x: logits(x) + np.random.default_rng().normal(size=4), {}, "different answers"),
    (lambda x: logits(x).argmax(-1), {}, "a row of 4 Q-values or logits"),
    (lambda x: (logits(x), -logits(x)), {}, "several of the model's outputs could be its action values or logits"),
    (lambda x, goal: logits(x), {"memory": 7}, "no action mask, and no hidden state"),
    (lambda x: logits(x)[:, :3], {}, "rates 3 actions, but breakout has 4 actions, or 18"),
    (logits, {"checkpoint": "a.pt"}, "is for a PyTorch module"),
    (logits, {"size": (3, 84)}, r"game\.size\.0: must be greater"),
    (logits, {"frames_per_step": (4, 2)}, "fewest first"),
])  # fmt: skip
def test_what_cannot_be_read_is_refused_with_its_reason(model, settings, message):
    with pytest.raises(InputError, match=message):
        atari_saliency.load_agent(model, "breakout", **settings)


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.slow
@pytest.mark.full_import_checks
def test_short_games_find_the_range_that_a_black_box_was_trained_on(white, agent2, capsys):
    atari_saliency.load_agent(lambda x: agent2.outputs(x / np.float32(white)).scores, "breakout")
    said = capsys.readouterr().err
    assert f"inputs in [0, {white}], " in said
    assert ("255 was chosen" if white == 255 else "255 plays worse") in said


@pytest.mark.parametrize(
    "name", ["ALE/Breakout-v5", "BreakoutNoFrameskip-v4", "PongNoFrameskip-v0", "Pong-v0", "Pong-v4"]
)
def test_a_versioned_name_means_what_ale_registers(name):
    registered, game = gymnasium.spec(name).kwargs, AtariSpec(**implied_by_name(name))
    skip = registered["frameskip"]
    assert game.sticky == registered["repeat_action_probability"]
    assert game.frames_per_step == (4 if skip == 1 else (skip[0], skip[1] - 1) if isinstance(skip, tuple) else skip)


def test_a_versioned_name_is_announced_and_gives_way_to_the_users_own_setting():
    assert "sticky actions (0.25)" in import_agent(logits, "ALE/Breakout-v5", {}).describe()
    assert atari_saliency.load_agent(logits, "ALE/Breakout-v5", sticky=0.0).spec.game.sticky == 0


def test_a_random_frame_skip_draws_each_count_by_seed():
    def frames_of_steps(seed):
        game, counts = AtariSpec(rom="pong", frames_per_step=(2, 4)).open(), []
        game.reset(seed)
        for _ in range(60):
            before = game._ale.getEpisodeFrameNumber()
            game.step(0)
            counts.append(game._ale.getEpisodeFrameNumber() - before)
        return counts

    assert set(frames_of_steps(0)) == {2, 3, 4}
    assert frames_of_steps(0) == frames_of_steps(0) != frames_of_steps(1)


def test_the_full_action_set_is_ales_own():
    env = gymnasium.make("ALE/Breakout-v5", full_action_space=True).unwrapped
    full, minimal = AtariSpec(rom="breakout", all_actions=True).open(), AtariSpec(rom="breakout").open()
    assert list(full.spec.action_names) == env.get_action_meanings()
    for game, left in ((full, 4), (minimal, 3)):
        game.reset(0)
        for _ in range(5):
            game.step(left)
    assert np.array_equal(full.editable(), minimal.editable())


@pytest.mark.parametrize("forgets", [False, True])
def test_a_memory_is_cleared_at_each_lost_life_if_the_agent_was_trained_so(forgets):
    agent = small_agent(cell="lstm", forget_at_lost_life=forgets)
    recording = finish(record(loaded(agent), Rules(), RecordingPlan(games=1, steps=2000), [0], {})).states
    lives = recording.ram[:, 57].astype(int)
    cleared = np.flatnonzero(~recording.memories.any(-1)).tolist()
    assert cleared == [0, *(np.flatnonzero(np.diff(lives) < 0) + 1 if forgets else [])]
    assert lives.min() == 1


@pytest.mark.parametrize("name", FOR_ANY_NETWORK)
def test_every_method_works_on_frames_that_are_not_square_with_and_without_its_shortcuts(name, oblong):
    batch = batch_of(oblong, count=1)
    batch.observations[:, 20:23] = 0  # so that the noise makes two objects
    maps = maps_of(name, oblong, batch, **FEW_SAMPLES.get(name, {}))
    assert maps.shape == (1, 45, 32) and np.ptp(maps) > 0
    if name in ("rise", "sarfa", "occlusion", "hsic"):
        plain = Agent(oblong.spec, oblong.call, Level.OUTPUTS)
        assert_close(maps, maps_of(name, plain, batch, **FEW_SAMPLES.get(name, {})), 1e-2)


@pytest.fixture(scope="module")
def oblong():
    random, graph = np.random.default_rng(0), Graph(scores="scores")
    graph.linear("conv", "conv", random.normal(0, 0.1, (8, 8, 2, 3)), np.ones(3), "relu", strides=(4, 4))
    graph.add("flatten", "flatten")
    graph.linear("dense", "scores", random.normal(0, 0.1, (10 * 7 * 3, 4)), np.zeros(4))
    return Agent.from_graph(AgentSpec(game=AtariSpec(rom="breakout", size=(45, 32), stack=2), actions=4), graph)
