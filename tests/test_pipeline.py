"""The real stages under real DVC, at a tiny size, in a copy of this checkout."""

import json
import re
import shutil
import subprocess
import time

import psutil
import pytest
from helpers import ROOT, environment, run

from atari_saliency.core.files import read_csv

pytestmark = pytest.mark.xdist_group("pipeline")

PARAMS = """
protocol: {percentages: [1, 10], games: 6, step_limit: 150, random_share: 0.2}
recording: {games: 1, steps: 30, spread: 4, clip: 2, random_games: 2}
verdict: {borrow: false}
methods:
  rise:
    agents: [agent2]
    settings: {masks: 2}
    deletion: {games: 2, block: 1}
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
  pong:
    mode: scratch
    game: {rom: Pong, size: 36}
    training: {steps: 200, parallel_games: 2, buffer: 100, learning_starts: 50, learning_rate: 1e-5,
      evaluation_games: 1, evaluation_steps: 20, score_games: 1}
"""


def repro(folder, *arguments):
    """The stages that really ran."""
    return re.findall(r"Running stage '(.+)'", run("dvc", "repro", *arguments, cwd=folder).stdout)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def commit(folder):
    run("git", "add", "-A", cwd=folder)
    run("git", "commit", "-qm", "results", cwd=folder)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline") / "my study"
    run("atari-saliency", "init", folder, cwd=ROOT)
    shutil.rmtree(folder / "docs", ignore_errors=True)
    shutil.copytree(ROOT / "atari_saliency", folder / "atari_saliency", ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "params.yaml").write_text(PARAMS)
    run("atari-saliency", "dag", cwd=folder)
    assert len(repro(folder)) == 12
    commit(folder)
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "my study")


def test_the_dag_reaches_a_verdict_and_then_has_nothing_to_do(finished):
    verdict = json.loads((finished / "metrics/verdict.json").read_text())
    lrp, rise = verdict["agent2"]["lrp_epsilon"], verdict["agent2"]["rise"]
    assert lrp["auc_low"] < lrp["auc"] < lrp["auc_high"]
    assert (rise["indicative"], rise["games"], rise["samples"], rise["passes"]) == (True, 2, 2, 2)
    assert verdict["pong"]["lrp_epsilon"]["auc"] is None
    assert "does not clearly beat chance" in verdict["_meta"]["refusals"]["pong"]
    curve = read_csv(finished / "plots/deletion/agent2/lrp_epsilon.csv")
    assert list(curve[0])[:6] == ["percent", "score", "relative", "low", "high", "games"]
    assert sum(float(point["relative"]) for point in curve) / 2 == pytest.approx(lrp["auc"], abs=1e-5)
    assert repro(finished) == []
    assert len(run("dvc", "metrics", "show", cwd=finished).stdout.splitlines()) == 3
    assert run("dvc", "plots", "show", cwd=finished).stderr == ""
    assert run("git", "status", "--porcelain", cwd=finished).stdout == ""


def test_a_pushed_study_needs_no_run_in_a_fresh_clone_and_survives_a_lost_lock(finished, tmp_path):
    remote = ("dvc", "remote", "add", "--local", "--default", "--force", "folder", tmp_path / "remote")
    run(*remote, cwd=finished)
    run("dvc", "push", "--run-cache", cwd=finished)
    run("git", "clone", "-q", finished, tmp_path / "clone", cwd=tmp_path)
    run(*remote, cwd=tmp_path / "clone")
    run("dvc", "pull", "--run-cache", cwd=tmp_path / "clone")
    assert repro(tmp_path / "clone") == []
    # As when a merge drops a co-author's entries.
    (tmp_path / "clone/dvc.lock").unlink()
    assert repro(tmp_path / "clone", "--pull") == ["verdict"]


def test_a_setting_reruns_its_own_stages_and_compare_refuses_stale_results(study):
    edit(study / "params.yaml", "masks: 2", "masks: 3")
    assert re.search(r"methods.rise.settings.masks +2 +3", run("dvc", "params", "diff", cwd=study).stdout)
    assert "stale" in run("atari-saliency", "compare", "HEAD", "workspace", cwd=study, check=False).stderr
    assert repro(study) == ["check", "saliency_rise@agent2", "deletion_rise@agent2", "verdict"]
    said = run("atari-saliency", "compare", "HEAD", "workspace", cwd=study).stdout
    assert re.search(r"methods.rise.settings.masks +2 +3", said)
    assert "too few games to tell" in said and "2 are identical" in said
    run("git", "checkout", "params.yaml", cwd=study)
    assert set(repro(study)) <= {"verdict"}, "the earlier results must come back from the run cache"


def test_a_mistake_stops_the_pipeline_with_the_results_untouched(study):
    edit(study / "params.yaml", "masks: 2", "maks: 2")
    failed = run("dvc", "repro", cwd=study, check=False)
    assert failed.returncode and "did you mean 'masks'" in failed.stderr and "Traceback" not in failed.stderr
    assert run("git", "status", "--porcelain", cwd=study).stdout == " M params.yaml\n"


def test_a_killed_deletion_takes_its_workers_along_and_resumes_to_the_same_bytes(study, tmp_path):
    store, command = tmp_path / "store", ["dvc", "repro", "--force", "--single-item", "deletion_rise@agent2"]
    variables = {"ATARI_SALIENCY_STORE": str(store), "ATARI_SALIENCY_WORKERS": "2"}
    dvc = psutil.Popen(
        command, cwd=study, env=environment(**variables), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while dvc.poll() is None and not list(store.glob("games/*/[!.]*.json")):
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
    assert "Resuming: " in run(*command, cwd=study, **variables).stdout
    assert run("git", "status", "--porcelain", cwd=study).stdout == ""
    assert not list(store.glob("games/*"))


def wait_until_ended(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(running, processes)):
        assert time.monotonic() < deadline, "a process outlived its parent"
        time.sleep(0.1)


def test_published_rows_are_rebuilt_and_borrowed_where_the_protocol_matches(study):
    before = json.loads((study / "metrics/verdict.json").read_text())
    run("atari-saliency", "publish", "mine", cwd=study)
    (published := study / "docs/results/mine/verdict.json").unlink()
    run("atari-saliency", "report", cwd=study)
    assert json.loads(published.read_text()) == before
    page = (study / "docs/results/mine/README.md").read_text()
    assert "| lrp_epsilon |" in page and "Not run" not in page
    edit(study / "params.yaml", "agents: [agent2]", "agents: []")
    edit(study / "params.yaml", "borrow: false", "borrow: true")
    assert repro(study) == ["check", "verdict"]
    after = json.loads((study / "metrics/verdict.json").read_text())["agent2"]
    assert after == {**before["agent2"], "rise": {**before["agent2"]["rise"], "borrowed": True}}
    for key, value in (('"step_limit": 150', '"step_limit": 151'), ('"agent_checksum": "', '"agent_checksum": "0')):
        edit(study / "docs/results/mine/games/agent2/rise.json", key, value)
        repro(study)
        assert "rise" not in json.loads((study / "metrics/verdict.json").read_text())["agent2"]
        edit(study / "docs/results/mine/games/agent2/rise.json", value, key)


def test_a_study_that_went_on_elsewhere_needs_only_the_maps_of_its_earlier_rows(study):
    run("atari-saliency", "publish", "full", cwd=study)
    whole = (study / "docs/results/verdict.json").read_text()
    assert "not run" in (study / "docs/results/claims.md").read_text()
    for lost in ("data/rows/agent2/rise.json", "docs/results/full/maps.json"):
        (study / lost).unlink()
    assert "Published 2 rows" in run("atari-saliency", "publish", "full", cwd=study).stdout
    assert (study / "docs/results/verdict.json").read_text() == whole
    timed = json.loads((study / "docs/results/full/maps.json").read_text())["seconds"]["agent2"]
    assert timed.keys() == json.loads(whole)["agent2"].keys()
    (study / "docs/results/full/maps.json").unlink()
    edit(study / "dvc.lock", "masks: 2", "masks: 3")
    run("atari-saliency", "publish", "full", cwd=study)
    stale = json.loads((study / "docs/results/verdict.json").read_text())
    assert stale["_meta"]["agents"]["agent2"]["agreement"] == [], "maps from other settings must not count"
