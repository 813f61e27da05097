"""`atari-saliency run`: carry out the stale stages in one process and one pool of workers, and tell DVC."""

import json
import os
import subprocess
import sys
from collections.abc import Collection, Sequence
from itertools import repeat
from pathlib import Path

from atari_saliency.core.code import files_digest, path_digest
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import TEMPLATE, files_in
from atari_saliency.jobs.job import Workflow
from atari_saliency.jobs.progress import Progress
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.dag import write_dag, write_missing_files
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stage_graph import WORKS, check, describe
from atari_saliency.pipeline.stages import Running, Stage

DVC = (sys.executable, "-m", "dvc")
SECONDS_TO_COMMIT = 1
"""For each stage, on the scale of the progress bar."""


def _dvc(*arguments: str) -> str:
    done = subprocess.run([*DVC, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"`dvc {arguments[0]}` failed: {one_line(Exception(done.stderr))}")
    return done.stdout


class _Graph:
    """A stage starts once all that it reads is made. It runs if DVC calls it stale, or if one of those changed."""

    def __init__(self, params: Params, stages: Sequence[Stage], stale: Collection[str], progress: Progress) -> None:
        self._progress = progress
        self._running = Running(params)
        self._stages = {stage.name: stage for stage in stages}
        self._stale = stale
        self._changed: set[Path] = set()
        self.notes: list[str] = []
        made = [(out.path, stage.name) for stage in stages for out in stage.outs]
        self._waiting_for = {
            stage.name: {maker for output, maker in made for path in stage.inputs if _overlap(output, path)}
            for stage in stages
        }

    def after(self, finished: str | None = None) -> Workflow[None]:
        for makers in self._waiting_for.values():
            makers.discard(finished or "")
        ready = [name for name, makers in self._waiting_for.items() if not makers]
        for name in ready:
            del self._waiting_for[name]
        yield [self._carry_out(self._stages[name]) for name in ready]

    def _carry_out(self, stage: Stage) -> Workflow[None]:
        if stage.name in self._stale or any(map(self._is_changed, stage.inputs)):
            before = _digests(stage)
            script, *arguments = stage.command
            if note := (yield from WORKS[script](self._running, *arguments)):
                self.notes.append(note)
            self._changed |= {path for path, _ in before.items() ^ _digests(stage).items()}
        if stage.name in self._stale:
            self._progress.advance(stage.seconds)
        yield from self.after(stage.name)

    def _is_changed(self, path: Path) -> bool:
        return any(_overlap(file, path) for file in self._changed)


def _digests(stage: Stage) -> dict[Path, str]:
    return {file: path_digest(file) for out in stage.outs for file in files_in(out.path)}


def _sources_digest(stages: Sequence[Stage]) -> str:
    """Return a digest of all that the stages read and none of them makes."""
    made = [out.path for stage in stages for out in stage.outs]
    read = {path for stage in stages for path in stage.inputs}
    return files_digest(path for path in sorted(read) if not any(map(_overlap, made, repeat(path))))


def _overlap(first: Path, second: Path) -> bool:
    """A stage may read a file inside another's output, or a folder around it."""
    shared = min(len(first.parts), len(second.parts))
    return first.parts[:shared] == second.parts[:shared]


def _is_left_to_dvc(stages: Sequence[Stage], stale: Collection[str], sources: str) -> bool:
    """Say whether only DVC knows what is left to do, as with the user's own stages or an edit during the run."""
    scripts = {stage.script for stage in stages}
    has_own_steps = any(files_digest([script]) != files_digest([TEMPLATE / script]) for script in scripts)
    has_other_stages = not set(stale) <= {stage.name for stage in stages}
    return has_own_steps or has_other_stages or sources != _sources_digest(stages)


def run_study(params: Params) -> int:
    """Returns the exit status."""
    everything = [member for stage in describe(params) for member in stage.members()]
    stages = everything[1:]
    sources = _sources_digest(everything)
    with open_scheduler("Running") as scheduler, scheduler.one_bar() as progress:
        scheduler.run(check(Running(params)))
        # Results that DVC has, say from `dvc pull`, are not measured again just because the store lacks them.
        stale = json.loads(_dvc("status", "--json", "--with-deps", str(paths.DAG)))
        progress.expect(sum(stage.seconds + SECONDS_TO_COMMIT for stage in stages if stage.name in stale))
        graph = _Graph(params, stages, stale, progress)
        scheduler.run(graph.after())
        is_left_to_dvc = _is_left_to_dvc(everything, stale, sources)
        if stale and not is_left_to_dvc:
            _dvc("commit", "--force", str(paths.DAG))
    print(*graph.notes, scheduler.summary, sep="\n", flush=True)
    if not is_left_to_dvc:
        return 0
    # The stages call `python`, which must be this one.
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return subprocess.run([*DVC, "repro"], env={**os.environ, "PATH": search_path}, check=False).returncode


def update_study_files(params: Params) -> bool:
    """Bring dvc.yaml, the scripts and the templates up to date, and say whether dvc.yaml had to change."""
    changed = write_dag(describe(params))
    for file in write_missing_files():
        print(f"Wrote {file}")
    return changed
