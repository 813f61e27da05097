"""Agents on state vectors, and actions of several discrete dimensions, against known answers."""

import json

import keras
import numpy as np
import pytest
import small_tasks
from helpers import assert_close, private_words, prose_of_page
from small_tasks import FEATURES, WEIGHTS, Buttons, Signs, Switches, linear, pressing, switching

import atari_saliency as sal
from atari_saliency.methods.registry import BUILT_IN


@pytest.fixture(scope="module")
def agent():
    return sal.load_agent(linear(), env=Signs, features=FEATURES)


@pytest.fixture(scope="module")
def audit(agent):
    return sal.audit(agent)


def keras_linear():
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2, use_bias=False)])
    model.set_weights([np.stack([-WEIGHTS, WEIGHTS], -1)])
    return model


@pytest.mark.parametrize("model", [linear, keras_linear])
def test_the_maps_of_a_linear_policy_are_its_weights(model):
    agent = sal.load_agent(model(), env=Signs)
    states = np.random.default_rng(0).normal(size=(6, 4))
    weights = np.sign(states @ WEIGHTS)[:, None] * WEIGHTS
    assert_close(abs(sal.explain(agent, "vanilla_gradients", states)), abs(weights))
    assert_close(sal.explain(agent, "integrated_gradients", states, baseline="grey"), weights * states)
    assert_close(sal.explain(agent, "occlusion", states, baseline="grey"), weights * states)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_method_explains_a_vector_or_says_what_it_needs(agent, name):
    states = sal.record_states(agent, 3)
    try:
        maps = sal.explain(
            agent, name, states, **({"first": "occlusion", "second": "smoothgrad"} if name == "fusion" else {})
        )
    except sal.InputError as error:
        assert any(word in str(error) for word in ("image", "convolution", "attention", "ReLU"))
    else:
        assert maps.shape == (3, 4) and np.isfinite(maps).all()


def test_the_audit_ranks_the_features_as_the_weights_do(audit):
    assert [(part, row["finding"]) for part, row in audit.table.items()] == [
        ("speed", "relies"),
        ("angle", "relies"),
        ("noise", "ignores"),
        ("clock", "ignores"),
    ]
    # Two normal sums that share a term change sign with the probability arccos(correlation) / pi.
    for part, correlation in (("speed", 1 / 5), ("angle", 4 / 5)):
        assert audit.table[part]["changes_low"] < np.arccos(correlation) / np.pi < audit.table[part]["changes_high"]
    assert audit.table["noise"]["changes"] == 0
    assert audit.returns["agent"] == 20


def test_assess_names_a_method_and_gives_the_controls_nothing(agent):
    ranking = sal.assess(agent, games=12)
    best = next(iter(ranking.table.values()))
    assert ranking.answer.startswith("Use ") and best["trust"] > 0.5
    assert all(row["trust"] < 0.1 for row in ranking.table.values() if row["control"])
    assert "pixel" not in repr(ranking)
    with pytest.raises(sal.InputError, match="is for images"):
        sal.rank(agent, "occlusion")


def test_a_chart_has_a_bar_for_each_feature_that_counts(agent):
    states = np.array([[1.0, 1.0, 1.0, 1.0]])
    maps = sal.explain(agent, "integrated_gradients", states, baseline="grey")
    pixels = np.asarray(sal.draw_maps(agent, states, {"gradients": maps}))
    orange, blue = ((pixels == colour).all(-1).sum() for colour in ((255, 176, 0), (64, 156, 255)))
    assert orange == 2 * blue > 0


def test_the_three_pages_show_a_vector(agent, audit, cli, opened, tmp_path):
    audit.save(tmp_path / "audit.html")
    flags = ["small_tasks:linear", "--env", "small_tasks:Signs", "--features", ",".join(FEATURES)]
    cli("watch", *flags, "--what-if", 3, "--delete", 25, "--out", tmp_path / "watch.html")
    cli("assess", *flags, "--games", 6, "--method", "occlusion", "--out", tmp_path / "report.html")
    expected = {"audit": "the feature speed", "watch": "25 % of features", "report": "occlusion"}
    for name, words in expected.items():
        with opened((tmp_path / f"{name}.html").as_uri()) as page:
            assert words in page.inner_text("body")
            assert private_words(prose_of_page(page)) == []
    sal.watch(agent, steps=(0, 3)).save(tmp_path / "film.mp4")
    cli("explain", *flags, "--method", "occlusion", "--count", 5, "--out", tmp_path / "maps.npy")
    assert np.load(tmp_path / "maps.npy").shape == (5, 4)


@pytest.mark.parametrize(
    "features, words", [(["a", "b"], "2 names"), (["a", "a", "b", "c"], "twice"), ({"joints": ["a"]}, "joints")]
)
def test_wrong_names_of_features_are_refused(features, words):
    with pytest.raises(sal.InputError, match=words):
        sal.load_agent(linear(), env=Signs, features=features)


@pytest.mark.parametrize("policy, env", [(switching, Switches), (pressing, Buttons)])
def test_each_dimension_of_an_action_follows_its_own_feature(policy, env, opened, tmp_path):
    agent = sal.load_agent(policy, env=env, features=FEATURES)
    audit = sal.audit(agent, games=16)
    assert audit.returns["agent"] == 40
    by_speed, by_angle = (list(audit.table[part]["by_dimension"].values()) for part in ("speed", "angle"))
    assert by_speed == [pytest.approx(0.5, abs=0.1), 0] and by_angle == [0, pytest.approx(0.5, abs=0.1)]
    assert audit.table["noise"]["finding"] == "ignores"
    maps = sal.explain(agent, "occlusion", sal.record_states(agent), baseline="grey")
    assert (maps[:, [0, 2]] > 0).all() and not maps[:, [1, 3]].any()
    episode = sal.watch(agent)
    assert episode.what_if(2, action=1 - episode.states.played[2]).outcome.score == 2 * 18 - 2
    episode.save(tmp_path / "episode.html")
    with opened((tmp_path / "episode.html").as_uri()) as page:
        assert "undefined" not in page.inner_text("body")


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("policy, env", [(switching, Switches), (pressing, Buttons)])
def test_maps_of_an_action_with_several_dimensions_earn_trust(policy, env):
    assert sal.assess(sal.load_agent(policy, env=env), ["occlusion"], games=8).table["occlusion"]["trust"] > 0.3


@pytest.mark.parametrize("env", [Signs, Switches, Buttons])
def test_a_zip_of_stable_baselines_plays_as_its_own_predict(env, cli, tmp_path):
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", env(), seed=0)
    model.save(tmp_path / "model.zip")
    states = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)
    flags = ["--env", f"{small_tasks.__name__}:{env.__name__}"]
    cli("import", tmp_path / "model.zip", *flags, "--out", tmp_path / "agent")
    agent = sal.load_agent(tmp_path / "agent")
    ours = agent.best_actions(states[:, None, :, None], agent.blank_memories(20))
    np.testing.assert_array_equal(ours, model.predict(states, deterministic=True)[0])
    assert len(json.loads(cli("audit", tmp_path / "agent", "--games", 5, "--json").out)["agent"]) == 4
