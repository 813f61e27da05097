"""The real stages under real DVC, at a tiny size, in a copy of this checkout."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import defaultdict

import numpy as np
import psutil
import pytest
from helpers import ROOT, commit, edit, environment, measured, run

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import read_csv
from atari_saliency.core.processes import is_alive
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.examples import Examples, ReportData
from atari_saliency.pipeline import publishing, running
from atari_saliency.pipeline.borrowing import Gathered, borrow
from atari_saliency.pipeline.comparing import Revision
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run
from atari_saliency.pipeline.yaml_files import parse_yaml

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pipeline")]

PARAMS = """
protocol: {percentages: [1, 10], games: 6, step_limit: 150, random_share: 0.2}
recording: {games: 1, steps: 30, spread: 4, clip: 2, random_games: 2}
verdict: {borrow: false}
assessment: {agents: [agent2], games: 8, plants: [plain], percentages: [1, 10]}
methods:
  rise:
    agents: [agent2]
    settings: {masks: 2}
    deletion: {games: 2, block: 1}
    assessment: {games: 0}
  lrp_epsilon:
    method: lrp
    agents: [agent2, pong]
    settings: {first_layer: epsilon}
    deletion:
      games: {pong: 1}
      closed_loop_checks: {pong: [insertion]}
  gradcam: {agents: []}
agents:
  agent2:
    file: models/pretrained/agent2
  unused: {file: models/pretrained/agent1}
  pong:
    mode: scratch
    game: {rom: Pong, size: 36}
    protocol: {games: 2, step_limit: 40}
    training: {steps: 200, parallel_games: 2, buffer: 100, learning_starts: 50, learning_rate: 1e-5,
      evaluation_games: 1, evaluation_steps: 20, score_games: 1}
"""


def repro(folder, *arguments, **variables):
    """The stages that really ran."""
    return re.findall(r"Running stage '(.+)'", run("dvc", "repro", *arguments, cwd=folder, **variables).stdout)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline") / "my study"
    run("atari-saliency", "init", folder, cwd=ROOT)
    shutil.rmtree(folder / "docs", ignore_errors=True)
    for part in ("atari_saliency", "models/assessments", "docs/results/papers"):
        shutil.copytree(ROOT / part, folder / part)
    (folder / "params.yaml").write_text(PARAMS)
    run("atari-saliency", "dag", cwd=folder)
    assert len(repro(folder, ATARI_SALIENCY_STORE=str(folder.parent / "store"))) == 15
    commit(folder)
    return folder


@pytest.fixture
def study(finished, tmp_path, monkeypatch):
    """A copy of the finished study, with an empty store."""
    monkeypatch.setenv("ATARI_SALIENCY_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "my study"))
    return tmp_path / "my study"


def test_the_dag_reaches_a_verdict_and_then_has_nothing_to_do(finished):
    verdict = json.loads((finished / "metrics/verdict.json").read_text())
    lrp, rise = verdict["agent2"]["lrp_epsilon"], verdict["agent2"]["rise"]
    assert lrp["auc_low"] < lrp["auc"] < lrp["auc_high"]
    assert (rise["indicative"], rise["games"], rise["samples"], rise["passes"]) == (True, 2, 2, 2)
    assert lrp["trust_low"] <= lrp["trust"] < lrp["trust_high"] and rise["trust"] is None
    assert verdict["agent2"]["gradcam"]["decisions"] > 0 and verdict["agent2"]["gradcam"]["games"] == 0
    assert verdict["pong"]["lrp_epsilon"]["auc"] is None
    assert verdict["_meta"]["agents"]["pong"]["protocol"]["step_limit"] == 40
    assert "does not clearly beat a random policy" in verdict["_meta"]["refusals"]["pong"]
    curve = read_csv(finished / "plots/deletion/agent2/lrp_epsilon.csv")
    assert list(curve[0])[:6] == ["percent", "score", "relative", "low", "high", "games"]
    assert sum(float(point["relative"]) for point in curve) / 2 == pytest.approx(lrp["auc"], abs=1e-5)
    assert (finished / "data/recordings/unused.npz").read_text().startswith("No method lists unused")
    assert repro(finished) == []
    heading, *lines = run("dvc", "metrics", "show", cwd=finished).stdout.splitlines()
    assert "agent2.trust" in heading and len(lines) == 4
    assert run("dvc", "plots", "show", cwd=finished).stderr == ""
    assert run("git", "status", "--porcelain", cwd=finished).stdout == ""


@pytest.mark.long
def test_a_pushed_study_needs_no_run_in_a_fresh_clone_and_survives_a_lost_lock(study, tmp_path):
    edit(study / "params.yaml", "agents: [agent2]\n", "agents: []\n")
    assert repro(study) == ["check", "verdict"]
    commit(study)
    remote = ("dvc", "remote", "add", "--local", "--default", "--force", "folder", tmp_path / "remote")
    run(*remote, cwd=study)
    run("dvc", "push", "--run-cache", cwd=study)
    run("git", "clone", "-q", study, tmp_path / "clone", cwd=tmp_path)
    run(*remote, cwd=tmp_path / "clone")
    run("dvc", "pull", "--run-cache", cwd=tmp_path / "clone")
    said = run("atari-saliency", "run", cwd=tmp_path / "clone").stdout
    assert measured(said) == [0] and "Running stage" not in said
    # As when a merge drops a co-author's entries.
    (tmp_path / "clone/dvc.lock").unlink()
    assert repro(tmp_path / "clone", "--pull") == ["verdict"]


def test_editing_every_docstring_and_comment_reruns_no_stage(study):
    for file in (study / "atari_saliency").rglob("*.py"):
        file.write_text("# A comment.\n" + re.sub(r'(?m)^( *)"""(?=[A-Z])', r'\1"""Edited. ', file.read_text()))
    assert repro(study) == ["check"]


@pytest.mark.long
def test_editing_a_colour_or_an_interval_reruns_the_verdict_alone(study):
    edit(study / "atari_saliency/reports/pictures.py", "(255, 176, 0)", "(255, 0, 0)")
    edit(study / "atari_saliency/core/statistics.py", "1 - alpha / 2", "1 - alpha / 4")
    edit(study / "atari_saliency/agents/importers/keras_model.py", "import numpy", "import os\nimport numpy")
    picture = (study / "plots/saliency/agent2/rise.png").read_bytes()
    assert repro(study) == ["check", "train_agent2", "train_unused", "verdict"]
    assert (study / "plots/saliency/agent2/rise.png").read_bytes() != picture
    changed = run("git", "status", "--porcelain", cwd=study).stdout
    assert "plots/deletion/agent2/lrp_epsilon.csv" in changed and "metrics/games" not in changed
    edit(study / "atari_saliency/core/runtime.py", "32 << 20", "33 << 20")
    repro(study, "check")
    assert {"train_pong", "deletion_rise@agent2"} <= json.loads(run("dvc", "status", "--json", cwd=study).stdout).keys()


@pytest.mark.long
def test_run_from_nothing_gives_the_bytes_of_plain_dvc_and_its_stages_need_no_tensorflow(study, tmp_path):
    """It trains again at another commit, on two workers, and is killed at seeded moments along the way."""
    lock = (study / "dvc.lock").read_text()
    for made in ("data", "models/agent2", "models/unused", "models/pong", ".dvc/cache", "metrics"):
        shutil.rmtree(study / made)
    (study / "dvc.lock").unlink()
    blocks = (tmp_path / "store/blocks").glob
    for count in np.random.default_rng(0).integers(1, 8, 2).cumsum():
        kill_when(study, ["atari-saliency", "run"], lambda count=count: len(list(blocks("*/[!.]*"))) >= count)
    kill_when(study, ["atari-saliency", "run"], (study / "metrics/verdict.json").exists)
    (spy := tmp_path / "spy").mkdir()
    (spy / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    said = run("atari-saliency", "run", cwd=study, PYTHONPATH=str(spy)).stdout
    assert set(measured(said)) == {0}
    assert parse_yaml((study / "dvc.lock").read_text(), "") == parse_yaml(lock, "")
    assert not list(study.rglob(".partial-*"))


def kill_when(folder, command, due):
    """Kill the command and all that it started, as a power cut would."""
    variables = environment(ATARI_SALIENCY_WORKERS="2")
    process = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, process_group=0)
    while not due():
        assert process.poll() is None
        time.sleep(0.01)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    wait_until_ended(children)
    # DVC takes a killed process for a live one until the system has collected it, and then gives this advice.
    (folder / ".dvc/tmp/rwlock").unlink(missing_ok=True)


@pytest.mark.long
def test_a_key_that_is_added_reaches_its_stages_without_a_new_dag(study, finished):
    shutil.copytree(finished.parent / "store", os.environ["ATARI_SALIENCY_STORE"])
    change = "+methods.rise.deletion.offline_checks=[stability]"
    said = run("dvc", "exp", "run", "-S", change, "-S", "methods.rise.deletion.games=3", cwd=study).stdout
    assert measured(said) == [3], "one more game at each of two percentages, and the check"
    assert json.loads((study / "metrics/verdict.json").read_text())["agent2"]["rise"]["stability"] is not None


def test_a_temporary_experiment_says_why_it_cannot_find_a_new_file(study):
    (study / "fresh.py").write_text("def flat(agent, batch):\n    return batch.previous\n")
    edit(study / "params.yaml", "gradcam: {", "flat: {method: 'fresh:flat', ")
    run("atari-saliency", "dag", cwd=study)
    assert "so `git add` yours" in run("dvc", "exp", "run", "--temp", cwd=study, check=False).stderr


def test_a_setting_reruns_its_own_stages_and_compare_refuses_stale_results(study, cli, refused):
    edit(study / "params.yaml", "masks: 2", "masks: 3")
    assert re.search(r"methods.rise.settings.masks +2 +3", run("dvc", "params", "diff", cwd=study).stdout)
    assert "stale" in refused("compare", "HEAD", "workspace")
    assert repro(study) == ["check", "saliency_rise@agent2", "deletion_rise@agent2", "verdict"]
    said = cli("compare", "HEAD", "workspace").out
    assert re.search(r"methods.rise.settings.masks +2 +3", said)
    assert "too few episodes to tell" in said and "12 are identical" in said
    run("git", "checkout", "params.yaml", cwd=study)
    assert repro(study, "deletion_rise") == [], "the earlier results must come back from the run cache"
    repro(study)
    edit(study / "params.yaml", "plants: [plain]", "plants: [plain], twin_states: 2")
    with pytest.raises(InputError, match=r"assessment\.twin_states = None, but params.yaml has 2"):
        Revision("workspace").results()


@pytest.mark.long
def test_run_carries_a_change_through_and_leaves_dvc_nothing_to_do(study, finished):
    shutil.copytree(finished.parent / "store", os.environ["ATARI_SALIENCY_STORE"])
    (mine := study / "data/maps/mine.npz").write_bytes(b"the user's own file")
    (study / "timings/agent2/lrp_epsilon.json").unlink()
    edit(study / "params.yaml", "masks: 2", "masks: 3")
    assert "Running stage" not in run("atari-saliency", "run", cwd=study).stdout
    assert json.loads((study / "metrics/verdict.json").read_text())["agent2"]["rise"]["samples"] == 3
    assert mine.exists()
    assert not (study / "timings/agent2/lrp_epsilon.json").exists(), "the stages of another method must not run"
    assert repro(study) == []
    edit(study / "stages/verdict.py", 'run_stage("verdict")', 'run_stage("verdict")\n    print("my own step")')
    assert "my own step" in run("atari-saliency", "run", cwd=study).stdout


@pytest.mark.long
def test_run_records_nothing_under_params_that_were_edited_meanwhile(study, finished, monkeypatch):
    shutil.copytree(finished.parent / "store", os.environ["ATARI_SALIENCY_STORE"])
    edit(study / "params.yaml", "masks: 2", "masks: 3")
    judge = running.WORKS["verdict"]

    def edit_and_judge(context):
        edit(study / "params.yaml", "masks: 3", "masks: 4")
        return judge(context)

    monkeypatch.setitem(running.WORKS, "verdict", edit_and_judge)
    assert running.run_study(Params.load()) == 0
    assert json.loads((study / "metrics/verdict.json").read_text())["agent2"]["rise"]["samples"] == 4


@pytest.mark.parametrize(("file", "text"), [("params.yaml", ""), ("params.yaml", "methods: [lrp]")])
def test_a_damaged_study_gets_one_line_from_every_command_that_reads_it(study, refused, file, text):
    (study / file).write_text(text)
    for command in (["compare", "HEAD"], ["publish", "mine"], ["figure"]):
        assert file in refused(*command) or "methods: must be a mapping" in refused(*command)
    assert not (study / "docs/results/mine").exists()


@pytest.mark.long
def test_a_temporary_experiment_says_how_to_name_an_agent_beside_the_study(study):
    shutil.copytree(study / "models/pretrained/agent1", study.parent / "runs")
    edit(study / "params.yaml", "models/pretrained/agent1", "../runs")
    run("atari-saliency", "dag", cwd=study)
    assert "give its absolute path" in run("dvc", "exp", "run", "--temp", "train_unused", cwd=study, check=False).stderr
    edit(study / "params.yaml", "../runs", str(study.parent / "runs"))
    run("atari-saliency", "dag", cwd=study)
    run("dvc", "exp", "run", "--temp", "train_unused", cwd=study)


def test_a_mistake_stops_the_pipeline_with_the_results_untouched(study):
    edit(study / "params.yaml", "masks: 2", "maks: 2")
    failed = run("dvc", "repro", cwd=study, check=False)
    assert failed.returncode and "did you mean 'masks'" in failed.stderr and "Traceback" not in failed.stderr
    assert run("git", "status", "--porcelain", cwd=study).stdout == " M params.yaml\n"


@pytest.mark.long
def test_a_killed_deletion_takes_its_workers_along_and_resumes_to_the_same_bytes(study, tmp_path):
    store, command = tmp_path / "store", ["dvc", "repro", "--force", "--single-item", "deletion_rise@agent2"]
    variables = {"ATARI_SALIENCY_STORE": str(store), "ATARI_SALIENCY_WORKERS": "2"}
    dvc = psutil.Popen(
        command, cwd=study, env=environment(**variables), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while dvc.poll() is None and not list(store.glob("blocks/DeletedEpisodes/[!.]*")):
        time.sleep(0.02)
    children = dvc.children(recursive=True)
    # Frozen workers finish no further block, so the stage is still waiting when it finds DVC gone.
    workers = [child for child in children if "--multiprocessing-fork" in child.cmdline()]
    for worker in workers:
        worker.suspend()
    dvc.kill()
    dvc.wait()
    wait_until_ended([child for child in children if "stages.deletion" in " ".join(child.cmdline())])
    for worker in workers:
        worker.resume()
    wait_until_ended(children)
    assert len(workers) == 2
    assert re.search("from the store: [1-9]", run(*command, cwd=study, **variables).stdout)
    assert run("git", "status", "--porcelain", cwd=study).stdout == ""


def wait_until_ended(processes):
    deadline = time.monotonic() + 60
    while any(is_alive(process.pid) for process in processes):
        assert time.monotonic() < deadline, "a process outlived its parent"
        time.sleep(0.1)


def test_published_rows_are_rebuilt_and_borrowed_where_the_protocol_matches(study, finished, cli):
    before = json.loads((study / "metrics/verdict.json").read_text())
    cli("publish", "mine")
    (published := study / "docs/results/mine/verdict.json").unlink()
    cli("report")
    rebuilt = json.loads(published.read_text())
    rebuilt["_meta"] |= json.loads(published.with_name("pairs.json").read_text())
    assert rebuilt == before
    page = (study / "docs/results/mine/README.md").read_text()
    assert "| lrp_epsilon |" in page and "Not run" not in page
    edit(study / "params.yaml", "agents: [agent2]\n", "agents: []\n")
    edit(study / "params.yaml", "gradcam: {", "gradcam: {assessment: {games: 0}, ")
    edit(study / "params.yaml", "borrow: false", "borrow: true")
    shutil.copytree(finished.parent / "store", os.environ["ATARI_SALIENCY_STORE"])
    assert repro(study) == ["check", "assess@agent2", "verdict"]
    after = json.loads((study / "metrics/verdict.json").read_text())["agent2"]
    assert after == {name: {**row, "borrowed": name != "lrp_epsilon"} for name, row in before["agent2"].items()}
    packed = study / "docs/results/mine/games/agent2/rise.json.gz"
    original = gzip.decompress(packed.read_bytes())
    for key, value in (
        ('"step_limit": 150', '"step_limit": 151'),
        ('"files": {}', '"files": {"a.py": "edited"}'),
        ('"rise": 1', '"rise": 0'),
        ('"closed_loop": 1', '"closed_loop": 0'),
    ):
        packed.write_bytes(gzip.compress(original.replace(key.encode(), value.encode())))
        examples = {"agent2": Examples.read(study / "data/assessments/agent2/examples.npz")}
        gathered = Gathered({}, defaultdict(ReportData, agent2=ReportData(examples["agent2"])))
        notes = borrow(Params.load(), gathered)
        assert [
            method for kind, agent, method in gathered.results if (kind, agent) == (ClosedLoopResult, "agent2")
        ] == ["lrp_epsilon"]
        assert ("Not borrowed: rise, since it was made with version 0" in "".join(notes)) == value.endswith(" 0")
        assert "gradcam" in gathered.report_data["agent2"].examples.maps


def test_a_row_is_stale_once_its_name_stands_for_another_method(study):
    edit(study / "params.yaml", "method: lrp", "method: vanilla_gradients")
    edit(study / "params.yaml", "{first_layer: epsilon}", "{}")
    assert publishing.publish(Params.load(), Run(study / "docs/results/b"))[0] == [
        ("agent2", "rise"),
        ("agent2", "gradcam"),
    ]


def test_a_study_that_went_on_elsewhere_needs_only_the_maps_of_its_earlier_rows(study, cli):
    cli("publish", "full")
    whole = (study / "docs/results/verdict.json").read_text()
    assert "not run" in (study / "docs/results/claims.md").read_text()
    for lost in ("data/rows/agent2/rise.json", "docs/results/full/maps.json"):
        (study / lost).unlink()
    assert "Published 3 rows" in cli("publish", "full").out
    assert (study / "docs/results/verdict.json").read_text() == whole
    timed = json.loads((study / "docs/results/full/maps.json").read_text())["seconds"]["agent2"]
    assert timed.keys() == json.loads(whole)["agent2"].keys()
    edit(study / "params.yaml", "masks: 2", "masks: 3")
    repro(study, "saliency_rise")
    edit(study / "params.yaml", "masks: 3", "masks: 2")
    clips = publishing.publish(Params.load(), Run(study / "docs/results/full")).shown
    assert list(clips) == ["pong"], "maps from other settings must not count"
