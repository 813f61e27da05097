"""Several images, vectors and a text in one observation, chunks of actions, and policies that draw noise."""

import gymnasium
import numpy as np
import pytest
import torch
from small_tasks import Cameras, Steering, diffusing, episodes_of

import atari_saliency as sal

ENTRIES = ["front", "depth", "joints", "command"]


@pytest.fixture(scope="module")
def agent():
    return sal.load_agent(Steering(), env=Cameras)


def test_each_entry_reaches_the_model_unchanged():
    seen = []

    def policy(observation):
        seen.append(observation)
        return np.zeros((len(observation["front"]), 2))

    agent = sal.load_agent(policy, env=Cameras)
    states = sal.record_states(agent, 12, seed=5, random_actions=False)
    agent.outputs(states.observations[:1], states.memories[:1])
    given, _ = Cameras().reset(seed=5)
    for entry in ENTRIES:
        np.testing.assert_array_equal(seen[-1][entry][0], given[entry])
    assert seen[-1]["depth"].dtype == np.float32 and seen[-1]["command"][0] == given["command"]


def test_the_audit_leads_with_the_entries_and_finds_what_each_dimension_reads(agent, opened, tmp_path):
    audit = sal.audit(agent)
    table = audit.table
    assert list(table)[:4] == ENTRIES
    assert [table[entry]["finding"] for entry in ENTRIES] == ["relies", "ignores", "ignores", "relies"]
    assert [part for part, row in table.items() if row["changes"]] == ["front", "command", "front: top left"]
    assert {"depth: bottom right", "joints[2]"} <= table.keys()
    assert table["front"]["by_dimension"]["ACTION_1"] == 0 < table["front"]["by_dimension"]["ACTION_0"]
    assert table["command"]["by_dimension"]["ACTION_0"] == 0 < table["command"]["by_dimension"]["ACTION_1"]
    audit.save(tmp_path / "audit.json")
    again = sal.load_audit(tmp_path / "audit.json")
    assert again.table == table
    again.save(tmp_path / "audit.html")
    with opened((tmp_path / "audit.html").as_uri()) as page:
        assert page.locator("figure.regions").count() == 2
        assert "By dimension of the action" in page.inner_text("body")


@pytest.mark.parametrize("method", ["vanilla_gradients", "integrated_gradients", "deeplift", "occlusion"])
def test_maps_come_by_entry_and_mark_only_what_is_read(agent, method):
    states = sal.record_states(agent, 4, seed=3)
    maps = sal.explain(agent, method, states)
    assert {entry: each.shape for entry, each in maps.items()} == {
        "front": (4, 12, 12),
        "depth": (4, 9, 15),
        "joints": (4, 3),
    }
    assert maps["front"][:, :4, :4].all() and not maps["depth"].any() and not maps["joints"].any()
    assert sal.draw_maps(agent, states, {method: maps}).height > 500


def test_a_further_entry_has_the_gradient_that_pytorch_gives():
    class Mixed(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Sequential(torch.nn.Linear(9 * 15 + 3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))

        def forward(self, observation):
            return self.head(torch.cat([observation["depth"].flatten(1) / 8, observation["joints"]], -1))

    model = Mixed()
    agent = sal.load_agent(model, env=Cameras)
    observation, _ = Cameras().reset(seed=1)
    maps = sal.explain(agent, "vanilla_gradients", [observation], target="ACTION_1")
    given = {key: torch.tensor(observation[key][None], requires_grad=True) for key in ("depth", "joints")}
    model(given)[0, 1].backward()
    for entry, tensor in given.items():
        np.testing.assert_allclose(abs(maps[entry]), tensor.grad.abs(), rtol=1e-4, atol=1e-8)
    ranking = sal.assess(agent, ["integrated_gradients"], entry="depth", games=6, percentages=[2, 10], plants=[])
    assert "entry depth" in repr(ranking)
    assert ranking.table["integrated_gradients"]["decisions"] > ranking.table["random"]["decisions"]


def test_a_method_for_images_leaves_out_the_vector_and_says_so(agent, capsys):
    maps = sal.explain(agent, "rise", sal.record_states(agent, 2), masks=50)
    assert list(maps) == ["front", "depth"]
    assert "joints gets no map" in capsys.readouterr().err


def test_the_commands_show_every_entry(cli, refused, opened, tmp_path):
    flags = ["small_tasks:Steering", "--env", "small_tasks:Cameras", "--features", "joints=a,b,c"]
    cli("watch", *flags, "--what-if", 1, "--delete", 20, "--out", tmp_path / "episode.html")
    with opened((tmp_path / "episode.html").as_uri()) as page:
        captions = page.locator("#panels figcaption").all_inner_texts()
        assert [caption.partition(": ")[2] for caption in captions[1:]] == ENTRIES[:3]
    cli("watch", *flags, "--what-if", 1, "--delete", 20, "--out", tmp_path / "episode.mp4")
    explain = ["explain", *flags, "--method", "vanilla_gradients", "--count", 3, "--out"]
    cli(*explain, tmp_path / "maps.npz")
    assert np.load(tmp_path / "maps.npz")["depth"].shape == (3, 9, 15)
    assert ".npz" in refused(*explain, tmp_path / "maps.npy")


@pytest.mark.parametrize("chunk_steps", [None, 1, 2])
def test_as_many_steps_of_a_chunk_are_played_as_the_user_says(chunk_steps):
    played = []

    class Noting(gymnasium.ActionWrapper):
        def action(self, action):
            played.append(round(float(action[0]), 1))
            return action

    def counting(observation):
        return np.tile([[0.1, 0], [0.2, 0], [0.3, 0]], (len(observation["front"]), 1, 1))

    agent = sal.load_agent(counting, env=lambda: Noting(Cameras()), chunk_steps=chunk_steps)
    played.clear()
    sal.record_states(agent, random_actions=False)
    assert played == np.resize([0.1, 0.2, 0.3][:chunk_steps], 12).tolist()


@pytest.mark.parametrize("source", ["env", "data"])
def test_a_policy_that_draws_noise_changes_by_exactly_0_for_what_it_never_reads(source):
    given = Cameras if source == "env" else episodes_of(Cameras(), Cameras.best, 8)
    agent = sal.load_agent(diffusing(), **{source: given})
    table = sal.audit(agent, games=8, grid=0).table
    assert table["depth"]["changes"] == table["joints"]["changes"] == 0 and table["depth"]["differs"] == 1
    assert table["front"]["changes"] > 0.2
    states = sal.record_states(agent, 4, seed=3, random_actions=False)
    # Its noise is not taken away, since every state has its own.
    assert len(np.unique(states.actions[:, 1])) > 2
    maps = sal.explain(agent, "occlusion", states)
    assert maps["front"].any() and not maps["depth"].any()


def test_dropout_that_stays_on_is_no_noise_by_design():
    class Dropping(Steering):
        def forward(self, observation):
            return torch.nn.functional.dropout(super().forward(observation), 0.5, training=True)

    with pytest.raises(sal.InputError, match="dropout"):
        sal.load_agent(Dropping(), env=Cameras)
