"""A user's code and all that it reads are found without a list, so that no figure outlives them."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, batch_of, commit, edit, finish, method_ref, run, small_agent

import atari_saliency
from atari_saliency.agents.references import AgentRef
from atari_saliency.core.code import path_digest
from atari_saliency.core.errors import InputError
from atari_saliency.core.own_code import own_files, resolve
from atari_saliency.jobs.scheduler import Scheduler
from atari_saliency.jobs.store import Store
from atari_saliency.jobs.workers import Workers
from atari_saliency.methods.references import MapsOfStates, ready_method

AGENT2 = AgentRef.of_folder(ROOT / "models/pretrained/agent2")


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes files into an empty working folder, whose modules are forgotten afterwards."""
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    monkeypatch.syspath_prepend(tmp_path / "study")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write_files(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        importlib.invalidate_caches()
        # These tests count as a user's code themselves, and what such code writes is no input.
        atari_saliency.core.own_code._written.clear()

    yield write_files
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__spec__")):
            del sys.modules[name]


def test_code_is_the_same_without_its_comments_docstrings_and_layout(write):
    plain = "def f(x):\n    return x + 1\n"
    same = '"""A module."""\r\n\r\ndef f( x ):  # why\r\n    """What."""\r\n    return (x + 1)\r\n'
    others = [plain.replace("1", value) for value in ("2", "1.0", "True", "'1'")]
    write({f"{number}.py": text for number, text in enumerate([plain, same, *others])})
    first, second, *rest = (path_digest(Path(f"{number}.py")) for number in range(6))
    assert first == second and len({first, *rest}) == 5


def test_every_way_to_reach_a_module_or_a_file_is_found_and_nothing_else(write, tmp_path, monkeypatch):
    entry = """
import importlib, sys
from pathlib import Path
import numpy, colorsys
from . import sibling
from loose.inner import name

sys.path.append("../library")
import outside

AT_IMPORT = (Path(__file__).parent / "beside.txt").read_text()

def method(agent, batch):
    if agent:
        import never_reached
    importlib.import_module("by" + "_name")
    with open("log.txt", "a") as log:
        log.write("called")
    return open("../up.txt").read() + open("log.txt").read() + (Path.home() / "home.txt").read_text()
"""
    found = ["pack/__init__.py", "pack/sibling.py", "pack/beside.txt", "never_reached.py", "../up.txt", "its.txt"]
    write(dict.fromkeys([*found, "unused.py", "pack/unused.py", "../library/outside.py", "../home/home.txt"], ""))
    write({"pack/entry.py": entry, "loose/inner.py": "name = 1", "by_name.py": "open('its.txt').close()"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    resolve("pack.entry:method")(None, None)
    expected = {*found, "pack/entry.py", "loose/inner.py", "by_name.py", "../library/outside.py", "~/home.txt"}
    assert own_files(["pack.entry:method"]).keys() == expected


def test_a_file_that_only_the_fitting_step_reads_renews_the_fit(write, tmp_path, monkeypatch):
    monkeypatch.setattr("atari_saliency.agents.reference_episodes.STEPS", 5)
    source = """
from atari_saliency import saliency_method

@saliency_method(fit=lambda agent, states: {"gain": float(open("gain.txt").read())})
def learner(agent, batch, fitted):
    return batch.previous * fitted["gain"]
"""
    write({"learning.py": source})

    def fitted(gain):
        write({"gain.txt": gain})
        # As in a new process, which has not yet seen the file opened.
        atari_saliency.core.own_code._read_by.clear()
        return Scheduler(Workers(), Store(tmp_path)).run(ready_method(AGENT2, method_ref("learning:learner")))

    assert [fitted(gain).fit.arrays["gain"] for gain in ("1", "2", "3", "1")] == [1, 2, 3, 1]
    assert "gain.txt" in fitted("1").identity.files


def test_code_that_was_edited_since_its_probe_gives_no_result(write, agent2):
    write({"racing.py": "def method(agent, batch):\n    return batch.previous\n"})
    probed = finish(ready_method(AGENT2, method_ref("racing:method")))
    edit(Path("racing.py"), "batch.previous", "2 * batch.previous")
    importlib.reload(sys.modules["racing"])
    with pytest.raises(InputError, match=r"racing\.py was edited while"):
        Workers().submit(MapsOfStates(AGENT2, probed, batch_of(agent2)))


def test_the_api_measures_the_function_that_is_loaded_now(write):
    write({"reloaded.py": "def method(agent, batch):\n    return 1.0 * batch.observations.max(-1)\n"})
    agent = small_agent()

    def effective():
        ranking = atari_saliency.assess(
            agent, "reloaded:method", games=1, steps=20, plants=[], percentages=[5], fills=["grey"]
        )
        return ranking.table["reloaded:method"]["decisions_effective"]

    assert effective() == 1
    edit(Path("reloaded.py"), "1.0", "-1.0")
    assert effective() == 1, "until it is reloaded, the old function runs"
    importlib.reload(sys.modules["reloaded"])
    assert effective() == 0


PARAMS = """
assessment: {agents: [box], games: 6, steps: 40, states: 4, percentages: [1, 10], fills: [grey], plants: []}
verdict: {borrow: false}
methods: {mine: {method: "my_method:mine", assessment: {games: 6}}, random: {}}
agents: {box: {file: "box:scores", game: {rom: breakout, size: 20}, options: {input_max: 1}}}
"""
# Python never hears of a file that safetensors opens.
BOX = """
import numpy as np
from safetensors.numpy import load_file

WEIGHTS = np.load("seen.npy") * load_file("unseen.safetensors")["weights"]

def scores(x):
    return x.reshape(len(x), -1) @ WEIGHTS
"""


@pytest.mark.slow
@pytest.mark.long
def test_no_command_shows_a_figure_of_code_or_weights_that_have_changed(tmp_path):
    from safetensors.numpy import save_file

    run("atari-saliency", "init", tmp_path, cwd=ROOT)
    helper = tmp_path / "helper.py"
    helper.write_text("def bright(batch):\n    return 1.0 * batch.observations.max(-1)\n")
    (tmp_path / "my_method.py").write_text("import helper\ndef mine(agent, batch):\n    return helper.bright(batch)\n")
    (tmp_path / "box.py").write_text(BOX)
    (tmp_path / "params.yaml").write_text(PARAMS)
    weights = np.random.default_rng(0).normal(size=(4, 1600, 4)).astype(np.float32)
    np.save(tmp_path / "seen.npy", weights[0])
    save_file({"weights": weights[1]}, tmp_path / "unseen.safetensors")

    def mine(*command):
        run(*command, cwd=tmp_path)
        return json.loads((tmp_path / "metrics/verdict.json").read_text())["box"].get("mine", {}).get("decisions")

    first = mine("atari-saliency", "run")
    run("atari-saliency", "publish", "a_old", cwd=tmp_path)
    commit(tmp_path)
    edit(helper, "1.0", "-1.00")
    for command in (["compare", "HEAD"], ["figure"], ["figure", "--verdict", "docs/results/a_old/verdict.json"]):
        assert "helper.py has changed since" in run("atari-saliency", *command, cwd=tmp_path, check=False).stderr
    second = mine("dvc", "repro")
    assert first > second == 0
    run("atari-saliency", "publish", "b_new", cwd=tmp_path)

    edit(tmp_path / "params.yaml", "games: 6}}", "games: 0}}")
    edit(tmp_path / "params.yaml", "borrow: false", "borrow: true")
    assert mine("atari-saliency", "run") == second
    edit(helper, "-1.00", "2.000")
    assert mine("atari-saliency", "run") is None

    (tmp_path / "params.yaml").write_text(PARAMS)
    np.save(tmp_path / "seen.npy", weights[2])
    third = mine("atari-saliency", "run")
    save_file({"weights": weights[3]}, tmp_path / "unseen.safetensors")
    assert len({first, third, mine("dvc", "repro")}) == 3
