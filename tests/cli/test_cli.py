import json
import shutil
import tracemalloc
import zipfile

import numpy as np
import pytest
from helpers import ROOT, assert_close, finish, loaded

import atari_saliency
from atari_saliency.agents import storage
from atari_saliency.core import files
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.closed_loop import pilot
from atari_saliency.evaluation.closed_loop.baselines import play_baselines
from atari_saliency.evaluation.closed_loop.protocol import Protocol


@pytest.fixture(scope="module")
def states(agent2):
    return atari_saliency.record_states(agent2, 4, steps=60).observations


@pytest.fixture
def explain(tmp_path, cli):
    def call(array, *flags, method="vanilla_gradients", save=np.save, suffix=".npy"):
        save(file := tmp_path / f"my states{suffix}", array)
        cli("explain", "agent2", "--method", method, "--states", file, "--out", tmp_path / "my maps.npy", *flags)
        return np.load(tmp_path / "my maps.npy")

    return call


@pytest.mark.parametrize(
    "form",
    [
        lambda s: np.moveaxis(s, -1, 1),
        lambda s: s.astype(np.int64),
        lambda s: s.astype(">u2"),
        np.asfortranarray,
        lambda s: s / 255,
        lambda s: (s / 255).astype(np.float16),
        lambda s: s.astype(np.float32),
    ],
)
def test_states_as_people_have_them_give_the_same_maps(form, states, explain):
    clean = explain(states)
    assert (clean.shape, clean.dtype) == ((4, 84, 84), np.float32)
    assert np.array_equal(explain(form(states)), clean)


def test_archives_single_stacks_and_other_spellings(states, explain):
    clean = explain(states, "--set", "masks=20", method="rise")
    assert np.array_equal(
        explain(states, "--set", "masks=2e1", method="RISE", save=np.savez_compressed, suffix=".npz"), clean
    )
    for single in (states[2], np.moveaxis(states[2], -1, 0)):
        assert_close(explain(single, "--set", "masks=20", method="rise"), clean[2:3])
    assert np.array_equal(explain(states, "--set", "epsilon=1e-9", method="LRP"), explain(states, method="lrp"))


@pytest.mark.parametrize(
    ("form", "words"),
    [
        (lambda s: np.where(s == 0, np.nan, s), "NaN"),
        (lambda s: s[:, :80], "shape (4, 80, 84, 4)"),
        (lambda s: s[:0], "0 states"),
        (lambda s: (s > 0).astype(float), "could mean 0 to 1 or 0 to 255"),
        (lambda s: s / 127.5 - 1, "run from -1"),
        (lambda s: s.astype(int) * 3, "give grey levels"),
        (lambda s: s > 0, "type bool"),
        (lambda s: np.array([{}]), "no plain NumPy"),
    ],
)
def test_bad_states_get_one_line_and_no_output(form, words, states, tmp_path, refused):
    np.save(tmp_path / "s.npy", form(states))
    assert words in refused(
        "explain", "agent2", "--method", "lrp", "--states", tmp_path / "s.npy", "--out", tmp_path / "m.npy"
    )
    assert [file.name for file in tmp_path.iterdir()] == ["s.npy"]


def test_cut_ambiguous_and_oversized_files_leave_an_earlier_output_alone(states, tmp_path, refused, monkeypatch):
    def explaining(name, *flags):
        return refused(
            "explain", "agent2", "--method", "rise", "--states", tmp_path / name, "--out", tmp_path / "m.npy", *flags
        )

    (tmp_path / "m.npy").write_text("earlier")
    np.save(tmp_path / "s.npy", states)
    np.savez(tmp_path / "two.npz", a=states, b=states)
    for whole in ("s.npy", "two.npz"):
        for length in (0, 40, 5000):
            (tmp_path / "cut").write_bytes((tmp_path / whole).read_bytes()[:length])
            assert "is cut" in explaining("cut")
    assert "name the one to explain" in explaining("two.npz")
    assert "has no value" in explaining("s.npy", "--set", "masks")
    assert "did you mean 'masks'" in explaining("s.npy", "--set", "mask=3")
    assert "carries its own environment" in explaining("s.npy", "--game", "pong")
    with zipfile.ZipFile(tmp_path / "large.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("states.npy", bytes(2000))
    monkeypatch.setattr(files, "LARGEST_UNPACKED", 1000)
    assert "unpacks to above the limit" in explaining("large.npz")
    monkeypatch.setattr(files, "LARGEST_FILE", 1000)
    assert "above the limit" in explaining("s.npy")
    assert (tmp_path / "m.npy").read_text() == "earlier"


def test_explaining_many_states_holds_no_more_than_a_chunk_of_maps(states, tmp_path, cli):
    np.save(tmp_path / "s.npy", np.tile(states, (500, 1, 1, 1)))
    arguments = "explain", "agent2", "--method", "motion", "--states", tmp_path / "s.npy", "--out", tmp_path / "m.npy"
    tracemalloc.start()
    cli(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    maps = np.load(tmp_path / "m.npy")
    assert np.array_equal(maps[-4:], maps[:4]) and maps.shape == (2000, 84, 84)
    assert peak < maps.nbytes / 2


def test_running_out_of_memory_gets_one_line(states, tmp_path, refused, monkeypatch):
    np.save(tmp_path / "s.npy", states)
    monkeypatch.setattr("atari_saliency.methods.controls.pairwise", lambda _: np.empty(1 << 58))
    said = refused(
        "explain", "agent2", "--method", "motion", "--states", tmp_path / "s.npy", "--out", tmp_path / "m.npy"
    )
    assert "out of memory" in said


@pytest.mark.slow
def test_play_prints_whole_games_as_json(cli, refused):
    played = json.loads(cli("play", "agent1", "--games", 3, "--seed", 5, "--json").out)
    assert played["distinct_games"] == len(played["scores"]) == len(played["steps"]) == 3
    assert np.mean(played["scores"]) > 10
    assert "did you mean 'agent" in refused("play", "agnet2")
    assert "must be from 1" in refused("play", "agent2", "--games", 0)


@pytest.mark.parametrize("name", [storage.WEIGHTS, storage.DESCRIPTION, storage.CARD])
def test_a_cut_agent_folder_is_refused(name, tmp_path, refused):
    shutil.copytree(ROOT / "models/pretrained/agent1", tmp_path / "copy")
    (tmp_path / "copy" / name).write_bytes((tmp_path / "copy" / name).read_bytes()[:-20])
    assert "restore the folder" in refused("play", tmp_path / "copy")


@pytest.mark.slow
def test_a_pilot_counts_the_same_rewards_as_the_baselines_do(agent2, monkeypatch, cli):
    monkeypatch.setattr(pilot, "STRETCHES", (10, 120))
    monkeypatch.setattr(pilot, "SEEDS", range(7, 12))
    short, long = finish(pilot.pilot(loaded(agent2), Rules(), episodes=20))
    played = finish(play_baselines(loaded(agent2), Protocol(games=5, seed=7, step_limit=120), {}, 0))
    leads = played.scores("undeleted", range(7, 12)) - played.scores("chance", range(7, 12))
    assert (short.undeleted, short.errors) == (0, 0)
    assert long.errors == pytest.approx(leads.mean() / leads.std(ddof=1) * 20**0.5)
    assert "Set step_limit to 120." in cli("pilot", "agent2", "--games", 200).out
