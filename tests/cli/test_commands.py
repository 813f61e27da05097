"""What every command and function owes its user: the right agent, no lost file, an early refusal, and one line."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, run, small_agent
from simulated import judged, row

import atari_saliency
from atari_saliency.agents.storage import read_card
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import write_json
from atari_saliency.reports.verdict.json_file import verdict_json

SHIPPED = ROOT / "models/pretrained"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_name_means_the_studys_own_agent_and_a_path_never_a_shipped_one(monkeypatch, capsys):
    def loaded(name):
        checksum = atari_saliency.load_agent(name).checksum
        return next(folder.name for folder in SHIPPED.iterdir() if read_card(folder)["checksum"] == checksum)

    Path("dqn_pong").mkdir()
    for path in ("./dqn_pong/", "./dqn_pong", Path("dqn_pong")):
        with pytest.raises(InputError, match=r"holds no agent\.json"):
            loaded(path)
    assert loaded("dqn_pong") == "dqn_pong" and "./dqn_pong holds no agent" in capsys.readouterr().err
    with pytest.raises(InputError, match="there is no file"):
        atari_saliency.load_agent("./agent2", "breakout")

    shutil.copytree(ROOT / "stages", "stages")
    Path("params.yaml").write_text("agents: {agent2: {mode: scratch}, agent1: {mode: shipped}}")
    with pytest.raises(InputError, match="has not been made yet; run `dvc repro train_agent2`"):
        loaded("agent2")
    for place in ("models/agent2", "models/pretrained/agent1", "models/pretrained/dqn_qbert"):
        shutil.copytree(SHIPPED / "dqn_pong", place)
    monkeypatch.chdir("dqn_pong")
    assert [loaded(name) for name in ("agent2", "Agent1", "dqn_qbert", "a3c_breakout")] == [
        *["dqn_pong"] * 3,
        "a3c_breakout",
    ]


def test_no_command_replaces_a_file_that_was_not_named(cli, refused):
    write_json(Path("metrics/verdict.json"), verdict_json(judged({"agent": {"lrp": row("lrp", 0.2)}})))
    shutil.copy(ROOT / "presets/quick.yaml", "params.yaml")
    mine = [Path(name) for name in ("paper.tex", "paper.pdf", "game.html", "dvc.yaml", "docs/results/a/README.md")]
    for file in mine:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    assert cli("figure", "--out", "paper.svg").out == "Wrote paper.svg.\n"
    for command in (["figure", "--out", "paper"], ["watch", "agent2"], ["dag"]):
        assert "move or delete it first" in refused(*command)
    assert "choose another name" in refused("publish", "a")
    assert "is a folder" in refused("figure", "--out", ".")
    assert {file.read_text() for file in mine} == {"mine"}
    for _ in range(2):
        assert "ranking.svg, ranking.pdf and ranking.tex" in cli("figure").out


def test_explain_replaces_none_of_its_inputs_and_writes_only_npy(refused):
    shutil.copytree(SHIPPED / "agent2", "agent")
    np.save("states.npy", np.zeros((1, 84, 84, 4), np.uint8))
    np.save("agent/extra.npy", np.zeros(1))
    Path("link.npy").symlink_to("states.npy")
    explain = partial(refused, "explain", "agent", "--method", "motion", "--states", "states.npy", "--out")
    assert "ends in .npy" in explain("agent/weights.safetensors") and "ends in .npy" in explain("maps.png")
    for out in ("states.npy", "link.npy", "agent/extra.npy"):
        assert "one of this command's inputs" in explain(out)
    assert read_card(Path("agent"))


def test_an_output_that_cannot_be_written_is_refused_before_the_agent_is_even_loaded(refused):
    Path("file").touch()
    for command in (["watch"], ["assess"], ["import"], ["explain", "--method", "motion", "--states", "none.npy"]):
        out = "file/maps.npy" if command[0] == "explain" else "file/page.html"
        assert f"cannot write {out}" in refused(*command, "no_such_agent", "--out", out)


@pytest.mark.parametrize("workers", ["1", "2"])
@pytest.mark.slow
@pytest.mark.long
def test_what_a_method_prints_stays_out_of_json(workers):
    body = "os.write(1, b'b'); print('c'); return batch.previous"
    Path("chatty.py").write_text(f"import os\nprint('a')\ndef f(agent, batch):\n    {body}\n")
    command = "atari-saliency", "assess", "agent2", "--games", 8, "--method", "chatty:f", "--json"
    assert "chatty:f" in json.loads(run(*command, cwd=".", ATARI_SALIENCY_WORKERS=workers).stdout)["agent2"]


@pytest.mark.slow
def test_a_command_whose_jobs_are_all_stored_never_loads_tensorflow():
    command = sys.executable, "-m", "atari_saliency", "audit", "agent1", "--games", 5, "--steps", 30, "--only", "paddle"
    first = run(*command, cwd=".", ATARI_SALIENCY_WORKERS="1")
    Path("tensorflow.py").write_text("raise ImportError")
    assert run(*command, cwd=".", ATARI_SALIENCY_WORKERS="1").stdout == first.stdout


@pytest.mark.parametrize("error", ["KeyboardInterrupt", "ImportError('numpy failed') from KeyboardInterrupt()"])
def test_ctrl_c_during_a_stages_imports_gives_one_line(error):
    Path("numpy.py").write_text(f"raise {error}")
    done = run(sys.executable, "-c", "from atari_saliency import run_stage; run_stage('check')", cwd=".", check=False)
    assert (done.returncode, done.stderr) == (130, "interrupted\n")


@atari_saliency.saliency_method("gradients", samples="sign")
def motion(agent, batch, sign: int = 1):
    return sign * batch.observations.max(-1).astype(float)


class Explainer:
    def __call__(self, agent, batch, sign: int = 1):
        return motion(agent, batch, sign)


@pytest.mark.parametrize(
    ("methods", "name", "effective"),
    [
        (motion, "motion", 1),
        ([partial(motion, sign=-1)], "motion", 0),
        (Explainer(), "Explainer", 1),
        ({"mine": motion}, "mine", 1),
        ({"mine": (Explainer().__call__, {"sign": np.int64(-1)})}, "mine", 0),
        ({"random": motion}, "random", 1),
        ((each for each in [motion]), "motion", 1),
    ],
)
def test_any_callable_is_a_method_and_none_is_taken_for_a_control(methods, name, effective):
    settings = {"games": np.int64(1), "steps": 9, "plants": [], "fills": ["grey"], "percentages": np.array([5.0])}
    table = atari_saliency.assess(small_agent(), methods, **settings).table
    assert (table[name]["decisions_effective"], table[name]["control"]) == (effective, False)
    assert [row["method"] for row in table.values() if row["control"]] == ["random"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda agent: atari_saliency.record_states(agent, seed=-1), "seed: must be greater"),
        (lambda agent: atari_saliency.assess(agent, "motion", seed=2**70), "seed: must be less"),
        (lambda agent: atari_saliency.rank(agent, "motion", seed="one"), "seed: must be a valid integer"),
        (lambda agent: atari_saliency.watch(agent, seed=1.5), "seed: must be a valid integer"),
        (lambda agent: atari_saliency.assess(agent, "motion", games=10_000, states=100), "above the limit"),
        (lambda agent: atari_saliency.assess(agent, [3]), "is no saliency method"),
        (lambda agent: atari_saliency.assess(agent, {"mine": ("lrp", 3)}), "cannot read the method 'mine'"),
        (lambda agent: atari_saliency.assess(len, "motion"), "pass it to `load_agent`"),
        (lambda agent: atari_saliency.load_agent(None), "is no agent"),
    ],
)
def test_bad_arguments_raise_input_errors(call, words, agent2):
    with pytest.raises(InputError, match=words):
        call(agent2)


def test_a_long_game_gets_maps_and_screens_for_a_bounded_number_of_steps(monkeypatch):
    for module in ("reports.episode.watched", "reports.episode.page"):
        monkeypatch.setattr(f"atari_saliency.{module}.MOST_SHOWN_STEPS", 40)
    game = atari_saliency.watch(small_agent(), "motion")
    assert len(game.maps["motion"]) == 40 < 100 < len(game.viewing.episode)
    assert "Only 40 steps get maps at a time, so these end at step 39" in repr(game)
    game.save("game.html")
    assert Path("game.html").read_text().count("data:image/png") == 2 + 2, "two strips of screens, and two of maps"
