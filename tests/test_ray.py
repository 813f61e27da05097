"""A real Ray cluster of two nodes on loopback."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT

from atari_saliency.evaluation.trials.closed_loop import play_baseline
from atari_saliency.experiments.deletion import Deletion
from atari_saliency.evaluation.trials.experiment import MethodSpec
from atari_saliency.results.protocol import DeletionPlan
from atari_saliency.results.protocol import Protocol
from atari_saliency.results.protocol import RecordingPlan
from atari_saliency.results.recording import Maps
from atari_saliency.experiments.recording import record
from atari_saliency.results.rows import Row
from atari_saliency.evaluation.workers import open_workers
from atari_saliency.methods.registry import find_method

# LRP, except that the first worker to reach its 30th call on a cluster kills itself, in the middle of a block.
FATAL_METHOD = """
import os, signal
from atari_saliency.methods.lrp import lrp

calls = 0

def fatal(agent, batch, log: str = ""):
    global calls
    calls += 1
    if log and calls == 30:
        try:
            os.mkdir(f"{log}/killed")
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            pass
    return lrp(agent, batch)
"""


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    # Without a cluster config in the home folder, Ray asks the clouds' metadata addresses where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback; read at import
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    nodes.add_node(**node)
    yield nodes
    ray.shutdown()
    nodes.shutdown()


def test_a_cluster_that_loses_a_worker_gives_the_local_curve(cluster, agent2, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [Path("models/agent"), Path("fatal_method.py")]
    shutil.copytree(ROOT / "models/pretrained/agent2", files[0])
    files[1].write_text(FATAL_METHOD)
    protocol = Protocol(games=4, step_limit=80, percentages=(0.3, 2.0, 10.0))
    games = [g for test in ("undeleted", "chance") for g in play_baseline(agent2, protocol, test, protocol.seeds, {})]
    recording = record(agent2, protocol, RecordingPlan(steps=20, spread=4), [0], {})
    maps = Maps(find_method("lrp")(agent2, recording.batch(recording.spread)), recording.spread, 1, "")

    def row(**settings):
        method, plan = MethodSpec("fatal_method:fatal", settings), DeletionPlan(games=4, block=1)
        with open_workers(files) as workers:
            deletion = Deletion(files[0], method, protocol, plan, {})
            return workers.count, deletion.row(workers, agent2.spec.game, Row({}, games), recording, maps)[0]

    _, local = row()
    monkeypatch.setenv("ATARI_SALIENCY_RAY_ADDRESS", cluster.address)
    count, remote = row(log=str(tmp_path))
    assert count == 2
    assert (tmp_path / "killed").exists()
    assert remote.games == local.games
    assert remote.curve() == local.curve()
