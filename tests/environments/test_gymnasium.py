"""Agents in the user's own environments: colour, stacks, dicts and continuous actions."""

import json
import shutil
import sys
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import chase
import cv2
import gymnasium
import keras
import numpy as np
import pytest
import torch
from chase import RED, Chase, Follower, WithVectors
from gymnasium import spaces, wrappers
from helpers import FEW_SAMPLES, FOR_ANY_NETWORK, ROOT, assert_close, example, maps_of, run
from torch import nn

import atari_saliency
from atari_saliency.agents import storage
from atari_saliency.agents.player import play
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.environments.actions import action_classes
from atari_saliency.environments.gym.inspection import inspect_environment
from atari_saliency.environments.gym.shipped import door_key
from atari_saliency.environments.rollout import RANDOM_POLICY, rollout
from atari_saliency.environments.rules import Rules
from atari_saliency.methods.registry import CONTROLS

UNDISTURBED = Rules(random_share=0.0)


@pytest.fixture(scope="module")
def followers():
    return {steers: atari_saliency.load_agent(Follower(steers), env=partial(Chase, steers)) for steers in (False, True)}


@pytest.mark.slow
@pytest.mark.parametrize("steers", [False, True])
def test_maps_of_a_follower_lie_on_its_target_and_earn_trust_while_the_controls_earn_none(steers, followers):
    agent = followers[steers]
    states = atari_saliency.record_states(agent, 12, steps=40)
    maps = abs(atari_saliency.explain(agent, "integrated_gradients_centred", states))
    assert (maps * (states.observations == RED).all(-1)).sum() > 0.99 * maps.sum()
    methods = {"ig": ("integrated_gradients_centred", {"steps": 8}), **{name: name for name in CONTROLS}}
    ranking = atari_saliency.assess(agent, methods, games=12, states=4, plants=["plain"])
    assert ranking.table["ig"]["trust"] > 0.5
    assert [ranking.table[name]["trust"] for name in CONTROLS] == [0] * len(CONTROLS)
    assert ranking.answer.startswith("Use ig")


def turned(env, axes):
    space = spaces.Box(0, 255, tuple(env.observation_space.shape[axis] for axis in axes), np.uint8)
    return wrappers.TransformObservation(env, lambda picture: picture.transpose(axes), space)


def joined(env):
    """Stacked along the colours, as Stable-Baselines3 does it."""
    space = spaces.Box(0, 255, (40, 40, 6), np.uint8)
    return wrappers.TransformObservation(wrappers.FrameStackObservation(env, 2), np.dstack, space)


def grey(env, **options):
    return wrappers.GrayscaleObservation(env, **options)


def scaled(env, offset=0):
    """Its space is left as it was, as many wrappers leave it."""
    return wrappers.TransformObservation(env, lambda picture: picture / 255 - offset, env.observation_space)


WRAPPERS = {
    "plain": (lambda env: env, 1, 3),
    "channels first": (lambda env: turned(env, (2, 0, 1)), 1, 3),
    "grey": (grey, 1, 1),
    "three greys": (lambda env: wrappers.FrameStackObservation(grey(env), 3), 3, 1),
    "three greys with an axis": (lambda env: wrappers.FrameStackObservation(grey(env, keep_dim=True), 3), 3, 1),
    "a stack of colours": (lambda env: wrappers.FrameStackObservation(env, 2), 2, 3),
    "a stack of turned colours": (lambda env: wrappers.FrameStackObservation(turned(env, (2, 0, 1)), 2), 2, 3),
    "joined colours": (joined, 2, 3),
    "floats": (scaled, 1, 3),
    "centred floats": (lambda env: scaled(env, 0.5), 1, 3),
    "not square": (lambda env: wrappers.ResizeObservation(env, (24, 50)), 1, 3),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_model_gets_what_the_wrappers_give_and_frames_are_told_from_colours(name):
    wrap, frames, colours = WRAPPERS[name]
    env = wrap(Chase())
    observations = [env.reset(seed=3)[0], *(env.step(action)[0] for action in (0, 2, 2, 1))]
    weights = np.random.default_rng(0).normal(size=(observations[0].size, 4))

    def model(x):
        assert x.shape[1:] == observations[0].shape
        return x.reshape(len(x), -1) @ weights

    agent = atari_saliency.load_agent(model, env=lambda: wrap(Chase()))
    layout = agent.spec.game.layout
    assert (layout.frames, layout.colours) == (frames, colours)
    with closing(agent.spec.game.open()) as game:
        game.reset(3)
        for action in (0, 2, 2, 1):
            game.step(action)
        assert_close(agent.outputs(game.observation[None]).scores, model(np.array(observations[-1:])))
        by_ours = atari_saliency.explain(agent, "edges", game.observation[None])
    assert np.array_equal(atari_saliency.explain(agent, "edges", observations)[-1:], by_ours)


@pytest.mark.parametrize("name", ["a stack of colours", "centred floats", "channels first"])
def test_a_module_is_rewritten_with_its_own_gradients_whatever_the_form(name):
    wrap = WRAPPERS[name][0]
    observation = np.array(wrap(Chase()).reset(seed=0)[0], np.float32)
    module = nn.Sequential(nn.Flatten(), nn.Linear(observation.size, 8), nn.Tanh(), nn.Linear(8, 4))
    module[1].weight.data /= 1 + observation.max()
    agent = atari_saliency.load_agent(module, env=lambda: wrap(Chase()))
    x = torch.tensor(observation[None], requires_grad=True)
    (gradient,) = torch.autograd.grad(module(x).max(), x)
    form = agent.spec.game.observation
    expected = abs(form.in_our_order(gradient.numpy())).sum(-1) * np.ptp(form.levels)
    assert agent.level == Level.LAYERS
    assert_close(atari_saliency.explain(agent, "vanilla_gradients", [observation]), expected)


class ReadsTheClock(Follower):
    def __init__(self):
        super().__init__()
        self.both = nn.Sequential(nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 4))

    def forward(self, observation):
        return self.both(torch.cat([super().forward(observation["view"]), observation["clock"]], 1))


def keras_with_clock():
    inputs = {"view": keras.Input((40, 40, 3), name="view"), "clock": keras.Input((2,), name="clock")}
    features = keras.layers.Flatten()(keras.layers.Conv2D(2, 8, 4, activation="relu")(inputs["view"] / 255))
    return keras.Model(inputs, keras.layers.Dense(4)(keras.layers.Concatenate()([features, inputs["clock"]])))


@pytest.mark.parametrize("build", [ReadsTheClock, keras_with_clock])
def test_the_vectors_of_a_dict_reach_the_model_unchanged_in_play_and_under_every_kind_of_map(build):
    model = build()
    agent = atari_saliency.load_agent(model, env=lambda: WithVectors(Chase()))
    states = atari_saliency.record_states(agent, 4, steps=40, random_actions=False)
    assert agent.level == Level.LAYERS, agent.limit
    assert_close(states.memories[:, 0], states.steps / 40)
    given = {"view": states.observations.astype(np.float32), "clock": states.memories}
    with torch.no_grad():
        theirs = model({key: torch.tensor(item) for key, item in given.items()} if build is ReadsTheClock else given)
    assert_close(agent.outputs(states.observations, states.memories).scores, np.asarray(theirs))
    for method in ("deeplift", "guided_backprop", "occlusion", "verified_gradients"):
        maps = atari_saliency.explain(agent, method, states)
        assert np.ptp(maps) > 0
        assert_close(atari_saliency.explain(agent, method, given), maps)
    with pytest.raises(InputError, match="reads several entries"):
        atari_saliency.explain(agent, "lrp", states.observations)


@pytest.mark.parametrize("name", FOR_ANY_NETWORK)
def test_every_method_maps_a_steering_agent_in_colour_or_says_that_it_has_no_meaning(name, followers):
    agent = followers[True]
    states = agent.once(atari_saliency.record_states, 2, 20)
    if name in ("sarfa", "advantage", "greydanus"):
        with pytest.raises(InputError, match="continuous actions"):
            maps_of(name, agent, states)
    else:
        maps = maps_of(name, agent, states, **(FEW_SAMPLES | {"lrp": {"first_layer": "epsilon"}}).get(name, {}))
        assert maps.shape == (2, 40, 40) and np.ptp(maps) > 0


def test_the_manuals_method_explains_both_kinds_of_action(followers):
    exec(example("own-methods.md", "my_method.py"), names := {})
    for steers, agent in followers.items():
        states = atari_saliency.record_states(agent, 3, steps=30)
        x = torch.tensor(states.observations, dtype=torch.float32, requires_grad=True)
        scores = Follower(steers)(x)
        if steers:
            away = scores.detach().clamp(-2, 2) - torch.tensor(agent.spec.usual_action)
            output = scores * away / away.norm(dim=1, keepdim=True)
        else:
            output = scores.max(1).values
        (gradient,) = torch.autograd.grad(output.sum(), x)
        found = atari_saliency.explain(agent, names["gradient_times_input"], states)
        assert_close(found, (x * gradient).sum(-1).detach().numpy())


def test_an_own_method_that_takes_actions_for_indices_never_gets_continuous_ones(followers):
    def chosen_score(agent, batch):
        scores = agent.outputs(batch.observations).scores[np.arange(len(batch)), batch.actions]
        return scores[:, None, None] * batch.observations[..., 0]

    states = {steers: atari_saliency.record_states(agent, 2, 20) for steers, agent in followers.items()}
    assert np.ptp(atari_saliency.explain(followers[False], chosen_score, states[False])) > 0
    with pytest.raises(InputError, match=r"does not declare `continuous=True`.*output_weights"):
        atari_saliency.explain(followers[True], chosen_score, states[True])


def test_a_continuous_map_explains_the_way_from_the_usual_action_or_one_dimension(followers):
    agent = followers[True]
    states = atari_saliency.record_states(agent, 3, steps=30)
    x = torch.tensor(states.observations, dtype=torch.float32, requires_grad=True)
    actions = Follower(True)(x)
    away = actions.detach().clamp(-2, 2) - torch.tensor(agent.spec.usual_action)
    outputs = {"best": (actions * away / away.norm(dim=1, keepdim=True)).sum(), 1: actions[:, 1].sum()}
    outputs["action_0"] = actions[:, 0].sum()
    for target, output in outputs.items():
        (gradient,) = torch.autograd.grad(output, x, retain_graph=True)
        found = atari_saliency.explain(agent, "vanilla_gradients", states, target=target)
        assert_close(found, 255 * gradient.abs().sum(-1).numpy())
    with pytest.raises(InputError, match="gives none"):
        atari_saliency.explain(agent, "vanilla_gradients", states, target="value")


def test_a_continuous_change_is_the_distance_moved_within_the_bounds_capped_at_that_of_unrelated_states(followers):
    before = np.array([[0, 0], [0, 0], [2.5, 0]], np.float32)
    after = np.array([[0.6, 0.8], [2, 2], [9, 0]], np.float32)
    change = followers[True].spec.head.calibrated(range(2), spread=2 / 4)
    assert_close(change.change(before, after), [0.5, 1, 0])


@pytest.mark.parametrize(("ending", "played"), [
    (lambda mean: torch.distributions.Normal(mean, 1), lambda mean: mean),
    (lambda mean: (torch.distributions.Independent(torch.distributions.Normal(mean, 1), 1), mean[:, :1]), lambda m: m),
    (lambda mean: {"action": mean.tanh(), "log_std": -mean}, torch.tanh),
    (
        lambda mean: torch.distributions.TransformedDistribution(
            torch.distributions.Normal(mean, 1), torch.distributions.TanhTransform()
        ),
        torch.tanh,
    ),
])  # fmt: skip
def test_a_distribution_is_played_without_its_noise(ending, played):
    class Ending(Follower):
        def forward(self, pictures):
            return ending(super().forward(pictures))

    agent = atari_saliency.load_agent(Ending(True), env=chase.continuous)
    picture = Chase().reset(seed=0)[0][None]
    assert agent.level == Level.LAYERS, agent.limit
    assert_close(agent.outputs(picture).scores, played(Follower(True)(torch.tensor(picture))).detach().numpy())


def test_scores_are_not_clipped_and_closed_loop_deletion_ranks_a_steering_agent(followers):
    agent = followers[True]
    (game,) = play(agent, UNDISTURBED, [0])
    assert game.clipped_return == game.episode_return and game.episode_return % 1 > 0
    ranking = atari_saliency.rank(agent, ["deeplift", "random"], games=6, percentages=[1], step_limit=40)
    assert ranking.table["deeplift"]["auc"] < 0.4 < ranking.table["random"]["auc"]
    assert "clipped" not in repr(ranking)


class Hiding(Chase):
    """Its state cannot be copied, as that of a compiled world cannot."""

    def __init__(self):
        super().__init__()
        self.handle = (item for item in ())


@pytest.mark.parametrize(("make", "copies"), [(Chase, True), (Hiding, False), (door_key, True)])
def test_a_snapshot_goes_on_alike_in_the_same_and_in_another_environment(make, copies):
    spec, _ = inspect_environment(make)
    assert spec.copies == copies
    game, other = spec.open(), spec.open()
    game.reset(5)
    for action in (0, 2, 1):
        game.step(action)
    start = game.snapshot()

    def course(each):
        return [(each.step(action), each.observation.tobytes()) for action in (2, 0, 2, 3) * 3]

    first = course(game)
    for each in (game, other):
        each.restore(start)
        assert course(each) == first


def test_actions_that_always_do_the_same_are_one_and_those_that_matter_once_are_not():
    def doubled():
        return wrappers.TransformAction(Chase(), lambda action: action % 4, spaces.Discrete(5))

    assert action_classes(
        inspect_environment(doubled)[0], [SimpleNamespace(seed=0, actions=np.array([0, 1, 2]))]
    ).tolist() == [0, 1, 2, 3, 0]
    agent = atari_saliency.load_agent("ppo_door_key")
    course = atari_saliency.record_states(agent, 100, steps=100, random_actions=False).played
    assert action_classes(agent.spec.game, [SimpleNamespace(seed=0, actions=np.array(course))]).tolist() == list(
        range(7)
    )


class Unseeded(Chase):
    def _place(self):
        return np.random.default_rng().uniform(3, 36, 2)


def with_actions(space):
    return wrappers.TransformAction(Chase(), lambda action: 0, space)


class Halves(Follower):
    def forward(self, pictures):
        return super().forward(pictures), -super().forward(pictures)


@pytest.mark.parametrize(("model", "settings", "message"), [
    (Follower(), {"env": "CartPole-v1"}, r"fails on observations of shape \(11, 4\)"),
    (Follower(), {"env": "MiniGrid-Empty-5x5-v0"}, "mission as a list of texts"),
    (Follower(), {"env": "Nowhere-v0"}, "knows no Nowhere-v0"),
    (Follower(), {"env": Chase()}, "a function without arguments"),
    (Follower(), {"env": lambda: gymnasium.make_vec("CartPole-v1")}, "must give one gymnasium.Env"),
    (Follower(), {"env": lambda: with_actions(spaces.Tuple([spaces.Discrete(2)]))}, "Tuple.*wrap the"),
    (Follower(), {"env": lambda: grey(Chase())}, r"fails on observations of shape \(11, 40, 40\)"),
    (Follower(), {"env": chase.continuous}, "rates 4 actions, but Chase has an action of 2 dimensions"),
    (Halves(True), {"env": chase.continuous}, "several of the model's outputs could be its action"),
    (Follower(True), {"env": chase.continuous, "action_rule": "sampled"}, "without noise"),
    (Follower(), {"env": Chase, "stack": 4}, "leave `stack` out"),
    (Follower(), {"env": Chase, "game": "pong"}, "leave `game` out"),
    (Follower(), {"env": lambda: wrappers.NormalizeObservation(Chase())}, "no statistics yet"),
])  # fmt: skip
def test_what_cannot_work_is_refused_in_one_line(model, settings, message):
    with pytest.raises(InputError, match=message):
        atari_saliency.load_agent(model, **settings)


@pytest.mark.parametrize(("name", "module", "advice"), [
    ("CarRacing-v3", "Box2D", "pip install box2d pygame-ce"),
    ("MiniGrid-Empty-5x5-v0", "minigrid", "pip install minigrid"),
])  # fmt: skip
def test_a_missing_extra_is_named(name, module, advice, monkeypatch):
    for loaded in [each for each in sys.modules if each.startswith("gymnasium.envs.box2d")]:
        monkeypatch.delitem(sys.modules, loaded)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=advice):
        atari_saliency.load_agent(Follower(), env=name)


def test_a_study_names_the_missing_extra_of_an_agents_folder_before_any_stage(tmp_path, monkeypatch, cli, refused):
    cli("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    agents = "agents: {walker: {file: models/pretrained/ppo_door_key}}"
    (tmp_path / "params.yaml").write_text(f"{agents}\nmethods: {{random: {{agents: [walker]}}}}")
    cli("dag")
    monkeypatch.setitem(sys.modules, "minigrid.wrappers", None)
    assert "agents.walker: MiniGrid needs the package minigrid" in refused("run")
    assert not (tmp_path / "models/walker").exists()


def test_an_environment_that_does_not_repeat_itself_says_what_still_works(capsys):
    agent = atari_saliency.load_agent(Follower(), env=Unseeded)
    assert "does not repeat itself by seed" in capsys.readouterr().err
    assert atari_saliency.explain(agent, "lrp", atari_saliency.record_states(agent, 2, 10)).shape == (2, 40, 40)
    with pytest.raises(InputError, match="explain, assess, play and watch work"):
        atari_saliency.rank(agent, ["lrp"])


@pytest.mark.parametrize(("name", "steps"), [("ppo_door_key", 100), ("cloned_car_racing", 150)])
def test_a_shipped_agent_is_small_and_beats_chance_on_fresh_seeds(name, steps):
    folder = ROOT / "models/pretrained" / name
    assert sum(file.stat().st_size for file in folder.iterdir()) < 3e6
    assert (ROOT / storage.read_card(folder)["recipe"]).is_file()
    agent = atari_saliency.load_agent(name)
    rules = UNDISTURBED.model_copy(update={"step_limit": steps})
    own = [game.episode_return for game in play(agent, rules, [8, 9])]
    assert min(own) > max(game.episode_return for game in rollout(RANDOM_POLICY, agent.spec.game, rules, [8, 9])) + 0.5


STUDY = """
assessment: {agents: [mine], games: 5, states: 2, plants: [plain]}
protocol: {games: 5, percentages: [1], step_limit: 40}
recording: {games: 1, spread: 4, clip: 4, random_games: 5}
methods:
  deeplift: {agents: [mine]}
  sarfa: {}
  random: {agents: [mine]}
agents:
  mine: {file: "chase:steering", env: "chase:continuous"}
"""


@pytest.mark.long
@pytest.mark.slow
def test_a_study_with_an_env_runs_on_workers_and_reruns_when_its_module_changes(tmp_path):
    run("atari-saliency", "init", "study", cwd=tmp_path)
    study = tmp_path / "study"
    shutil.copy(chase.__file__, study)
    (study / "params.yaml").write_text(STUDY)
    done = run("atari-saliency", "run", cwd=study, ATARI_SALIENCY_WORKERS="2")
    assert "no meaning for continuous actions: sarfa" in done.stdout + done.stderr
    rows = json.loads((study / "metrics/verdict.json").read_text())["mine"]
    assert rows["deeplift"]["trust"] > 0.5 and rows["deeplift"]["auc"] < rows["random"]["auc"]
    page = (study / "plots/report.html").read_text()
    assert "clipped" not in page.partition("<script")[0]
    assert json.loads(run("dvc", "status", "--json", cwd=study).stdout).keys() == {"check"}
    (study / "chase.py").write_text((study / "chase.py").read_text().replace("0.25 *", "0.5 *"))
    assert "train_mine" in run("dvc", "status", cwd=study).stdout


@pytest.mark.slow
@pytest.mark.long
def test_pong_gets_the_same_decisions_in_gymnasiums_wrappers_as_on_our_own_path():
    own = atari_saliency.load_agent("dqn_pong")

    def as_the_agent_sees(screen):
        return cv2.resize(screen[slice(*own.spec.game.crop)], (84, 84), interpolation=cv2.INTER_AREA)

    def make():
        env = gymnasium.make("ALE/Pong-v5", frameskip=1, repeat_action_probability=0, obs_type="grayscale")
        env = gymnasium.wrappers.AtariPreprocessing(env, noop_max=15, screen_size=(160, 210))
        space = gymnasium.spaces.Box(0, 255, (84, 84), np.uint8)
        return gymnasium.wrappers.FrameStackObservation(
            gymnasium.wrappers.TransformObservation(env, as_the_agent_sees, space), 4
        )

    def model(x):
        return own.scores(np.ascontiguousarray(np.moveaxis(x, 1, -1).round(), np.uint8), own.blank_memories(len(x)))

    ours, theirs = (
        atari_saliency.assess(agent, ["motion", "edges"], games=12, steps=400, states=6, plants=[]).table
        for agent in (own, atari_saliency.load_agent(model, env=make))
    )
    for name, row in ours.items():
        assert row["decisions_low"] < theirs[name]["decisions_high"]
        assert theirs[name]["decisions_low"] < row["decisions_high"]
    assert theirs["motion"]["decisions_low"] > theirs["random"]["decisions_high"]
