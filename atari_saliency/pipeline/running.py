"""`atari-saliency run`: measure all that DVC would, in one pool of workers, and then let DVC collect it."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from atari_saliency.core.code import files_digest
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.experiments.interface import Plan, results_of
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import make_agent
from atari_saliency.pipeline.checking import check_study
from atari_saliency.pipeline.inputs import read_agent, read_maps
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stages import assess, check, record
from atari_saliency.results.store import Store
from atari_saliency.study import RUN_ID, RowRequest, measure_agent, measure_rows, open_scheduler

DVC = (sys.executable, "-m", "dvc")
IsStale = Callable[[str], bool]


def _stale_stages(params: Params) -> IsStale:
    """Results that DVC has, say from `dvc pull`, are not measured again just because the store lacks them."""
    if not any(paths.agent(name).is_dir() for name in params.agents):
        return lambda stage: True
    status = subprocess.run([*DVC, "status", "--json"], capture_output=True, text=True, check=False)
    if status.returncode:
        raise InputError(f"`dvc status` failed: {one_line(Exception(status.stderr))}")
    return json.loads(status.stdout).__contains__


def _agent_work(params: Params, name: str, scratch: Path, is_stale: IsStale) -> Plan[None]:
    folder = paths.agent(name)
    changed = False
    if is_stale(f"train_{name}"):
        folder = scratch / name
        yield from make_agent(params, name, folder)
        changed = not paths.agent(name).is_dir() or files_digest([folder]) != files_digest([paths.agent(name)])
    work: list[Plan[Any]] = [_rows(params, name, folder, changed or is_stale(f"record_episode@{name}"), is_stale)]
    if name in params.assessed_agents and (changed or is_stale(f"assess@{name}")):
        work.append(assess.plan(params, name, folder))
    yield work


def _rows(params: Params, name: str, folder: Path, record_anew: bool, is_stale: IsStale) -> Plan[None]:
    requests = {}
    for method in params.methods_on(name):
        new_maps = record_anew or is_stale(f"saliency_{method}@{name}")
        if new_maps or is_stale(f"deletion_{method}@{name}"):
            maps = None if new_maps else read_maps(name, method)
            requests[method] = RowRequest(params.method_ref(method), params.plan(method, name), maps)
    if not requests:
        return
    agent = read_agent(params, name, folder)
    if record_anew:
        yield from measure_agent(agent, params.protocol_of(name), params.recording, requests)
    else:
        yield from measure_rows(agent, params.protocol_of(name), record.read_outputs(name), requests)


def run_study(params: Params) -> int:
    """Returns the exit status of `dvc repro`."""
    os.environ[RUN_ID] = uuid.uuid4().hex
    try:
        with tempfile.TemporaryDirectory() as scratch, open_scheduler("Measuring") as scheduler:
            scheduler.run(check_study(params))
            check.write_outputs(params)
            is_stale = _stale_stages(params)
            scheduler.run(results_of(_agent_work(params, name, Path(scratch), is_stale) for name in params.agents))
        print(scheduler.summary(), flush=True)
        # The stages call `python`, which must be this one.
        search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        return subprocess.run([*DVC, "repro"], env={**os.environ, "PATH": search_path}, check=False).returncode
    finally:
        del os.environ[RUN_ID]
        Store.from_environment().trim()
