"""Closed-loop deletion with more workers and more work. Each size runs in a process of its own."""

import multiprocessing
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from atari_saliency.agents.references import AgentRef
from atari_saliency.evaluation.closed_loop.deletion import Deletion
from atari_saliency.evaluation.closed_loop.protocol import DeletionPlan, Protocol
from atari_saliency.jobs.job import results_of
from atari_saliency.jobs.scheduler import Scheduler
from atari_saliency.jobs.workers import LocalWorkers, Workers
from atari_saliency.methods.fills import Fill, fill_for
from atari_saliency.methods.references import MethodRef
from atari_saliency.methods.registry import find_method


def usual_fill(agent: Path) -> Fill:
    return Scheduler(Workers()).run(fill_for(AgentRef.of_folder(agent), "usual"))


def _measure(agent: Path, workers: int, games: int, steps: int, masks: int) -> tuple[float, float]:
    """Seconds after a warm-up, and this process's peak megabytes."""
    method = MethodRef.of(find_method("rise", {"masks": masks}))
    fill = usual_fill(agent)
    pool = LocalWorkers(workers) if workers > 1 else Workers()

    def seconds(games: int, steps: int) -> float:
        # So little is deleted that the agent lasts to the step limit.
        protocol = Protocol(games=games, step_limit=steps, percentages=(0.01,))
        deletion = Deletion(AgentRef.of_folder(agent), method, protocol, fill, DeletionPlan(games=games, block=4), {})
        start = time.perf_counter()
        Scheduler(pool).run(results_of(deletion.blocks()))
        return time.perf_counter() - start

    seconds(4 * workers, 2)
    measured = seconds(games, steps)
    pool.close()
    return measured, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _apart(agent: Path, workers: int = 1, games: int = 4, steps: int = 30, masks: int = 64) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(_measure, agent, workers, games, steps, masks).result()


def scaling(agent: Path) -> Iterator[list[str]]:
    seconds, memory = _apart(agent)
    for name, size in (("games", 40), ("steps", 300), ("masks", 640)):
        more_seconds, more_memory = _apart(agent, **{name: size})
        yield [
            f"ten times the {name}",
            f"{more_seconds / seconds:.1f} x the time, {more_memory / memory:.2f} x the memory",
        ]
        if name == "games":
            yield ["two workers against one", f"{more_seconds / _apart(agent, 2, size)[0]:.2f} x as fast"]
