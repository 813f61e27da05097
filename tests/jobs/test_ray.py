"""A real Ray cluster of two nodes on loopback."""

import shutil
import socket
import sys
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import ray
from helpers import ROOT

from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import SampleStates
from atari_saliency.auditing.measuring import audit_agents
from atari_saliency.auditing.parts import AuditPlan
from atari_saliency.auditing.subjects import Subject
from atari_saliency.core.errors import InputError
from atari_saliency.evaluation.closed_loop.measuring import measure_agent
from atari_saliency.evaluation.closed_loop.protocol import DeletionPlan, Protocol
from atari_saliency.jobs.job import result_of
from atari_saliency.jobs.ray_workers import RayWorkers
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.methods.references import MethodRef
from atari_saliency.methods.registry import find_method

# LRP times a gain from a file, except that the first worker to reach its 30th call kills itself, in mid-block.
FATAL_METHOD = """
import os, signal
from atari_saliency.methods.lrp import lrp

calls = 0

def fatal(agent, batch, log: str = ""):
    global calls
    calls += 1
    if log and calls >= 30 and len(batch) == 1 and os.path.exists('.agents'):
        try:
            os.mkdir(f"{log}/killed")
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            pass
    return lrp(agent, batch) * float(open("../gain.txt").read())
"""


@pytest.fixture
def client_address(monkeypatch, tmp_path):
    # Without a cluster config in the home folder, Ray asks the clouds' metadata addresses where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback; read at import
    monkeypatch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")  # as docs/speed.md advises for a head node
    import ray
    from ray.cluster_utils import Cluster

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    node = {"num_cpus": 1, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    head = {**node, "include_dashboard": False, "ray_client_server_port": port}
    nodes = Cluster(initialize_head=True, head_node_args=head)
    nodes.add_node(**node)
    yield f"ray://127.0.0.1:{port}"
    ray.shutdown()
    nodes.shutdown()


@pytest.mark.slow
@pytest.mark.long
def test_a_cluster_that_loses_a_worker_gives_the_local_games_and_the_local_audit(client_address, tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    monkeypatch.syspath_prepend(tmp_path / "study")
    files = [Path("fatal_method.py"), Path("../gain.txt"), tmp_path / "shared.txt"]
    for file, text in zip(files, (FATAL_METHOD, "2", "on every node"), strict=True):
        file.write_text(text)
    agent = AgentRef.of_folder(shutil.copytree(ROOT / "models/pretrained/agent2", tmp_path / "agent"))
    protocol = Protocol(games=2, step_limit=80, percentages=(0.3, 10.0))

    def rows(scheduler, **settings):
        methods = {"own": MethodRef.of(find_method("fatal_method:fatal", settings), files[2:])}
        methods["motion"] = MethodRef.of(find_method("motion"))
        finished = scheduler.run(measure_agent(agent, protocol, methods, DeletionPlan(games=2, block=1)))
        return [(result.games, result.offline) for result in finished.values()]

    def audited(scheduler):
        plan = AuditPlan(games=5, steps=60, only=("ball", "frame t"))
        return scheduler.run(audit_agents({"agent2": Subject(agent)}, plan))["agent2"].result

    with open_scheduler(None) as scheduler:
        local, local_audit = rows(scheduler), audited(scheduler)
    monkeypatch.setenv("ATARI_SALIENCY_RAY_ADDRESS", client_address)
    monkeypatch.setenv("ATARI_SALIENCY_STORE", str(tmp_path / "empty"))
    with open_scheduler(None) as scheduler:
        assert rows(scheduler, log=str(tmp_path)) == local
        assert audited(scheduler) == local_audit
        assert scheduler.cores == 2
        assert (tmp_path / "killed").exists()
        files[2].write_text("no longer what was sent")
        with pytest.raises(InputError, match=r"shared\.txt is missing or differs on a node"):
            rows(scheduler)


@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (ConnectionAbortedError, "answers, but .* GRPC_ENABLE_FORK_SUPPORT=0"),
        (ConnectionError, "no Ray cluster answers"),
        (RuntimeError, "runs other versions"),
        (ray.exceptions.AuthenticationError, "rejects this client's token.*RAY_AUTH_TOKEN"),
        (ray.exceptions.RuntimeEnvSetupError, "cannot set up the library"),
    ],
)
def test_a_cluster_that_fails_to_serve_is_told_from_one_that_is_absent(failure, advice, monkeypatch):
    def connect(*_, **__):
        raise failure("Version mismatch, or other words of Ray's")

    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(init=connect, exceptions=ray.exceptions))
    with closing(RayWorkers("ray://127.0.0.1:1")) as workers, pytest.raises(InputError, match=advice):
        _ = workers.count


@pytest.mark.parametrize("is_raised_at_once", [False, True])
@pytest.mark.parametrize(
    ("failure", "advice"),
    [
        (ray.exceptions.RuntimeEnvSetupError("no space"), "cannot set up the library"),
        (ray.exceptions.ObjectStoreFullError("full"), "--object-store-memory"),
        (ConnectionError("the data channel is shut down"), "was lost.*run again"),
    ],
)
def test_a_cluster_that_fails_in_mid_run_gives_one_line(failure, advice, is_raised_at_once, monkeypatch):
    def submit(*_):
        if is_raised_at_once:
            raise failure
        future = Future()
        future.set_exception(failure)
        return SimpleNamespace(future=lambda: future)

    cluster = SimpleNamespace(
        init=lambda *_, **__: None,
        shutdown=lambda: None,
        cluster_resources=dict,
        put=id,
        remote=lambda **_: lambda _: SimpleNamespace(remote=submit),
        exceptions=ray.exceptions,
    )
    monkeypatch.setitem(sys.modules, "ray", cluster)
    monkeypatch.setenv("ATARI_SALIENCY_RAY_ADDRESS", "ray://127.0.0.1:1")
    block = SampleStates(AgentRef.of_folder(ROOT / "models/pretrained/agent2"), (77,), 3, 1)
    with open_scheduler(None) as scheduler, pytest.raises(InputError, match=advice):
        scheduler.run(result_of(block))


def test_a_growing_cluster_gets_more_blocks_and_a_lost_parcel_is_sent_again(monkeypatch, tmp_path):
    cores, sent = [2], []
    cluster = SimpleNamespace(
        init=lambda *_, **__: None,
        shutdown=lambda: None,
        cluster_resources=lambda: {"CPU": cores[0]},
        put=sent.append,
        exceptions=ray.exceptions,
    )
    lost = ray.exceptions.ObjectLostError("0" * 56, None, "")
    as_argument = ray.exceptions.RayTaskError("perform", "", lost)
    monkeypatch.setitem(sys.modules, "ray", cluster)
    monkeypatch.setattr("atari_saliency.jobs.ray_workers.SECONDS_BETWEEN_COUNTS", 0)
    (tmp_path / "file").write_text("")
    with closing(RayWorkers("ray://127.0.0.1:1")) as workers:
        first = workers.capacity
        cores[0] = 6
        assert workers.capacity == 3 * first
        for error, is_lost in ((ValueError(), False), (lost, True), (as_argument, True)):
            workers._bundle(tmp_path / "file", Path("file"))
            assert workers.is_lost_worker(error) == is_lost
    assert len(sent) == 2
