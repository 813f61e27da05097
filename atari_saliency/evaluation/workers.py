"""Spread jobs over local processes or a Ray cluster. Neither the choice nor the count changes a result."""

import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from atari_saliency.errors import InputError

Job = Callable[[], Any]
"""A `functools.partial` of a module-level function over plain data."""
ATTEMPTS = 3
LOST = f"a worker died {ATTEMPTS} times on the same block; if memory ran out, lower ATARI_SALIENCY_WORKERS or `block`"


class Workers:
    """Runs jobs in this process, one after the other."""

    count = 1

    def completed(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        """Each job's index and result, as they finish."""
        for index, job in enumerate(jobs):
            yield index, job()

    def results(self, jobs: Sequence[Job]) -> list[Any]:
        finished = dict(self.completed(jobs))
        return [finished[index] for index in range(len(jobs))]

    def close(self) -> None:
        pass


def _serve_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


class LocalWorkers(Workers):
    """One pool per process, since a shared pool would fail every running job when one process dies."""

    def __init__(self, count: int) -> None:
        self.count, self._closed = count, False
        self._before = set(multiprocessing.active_children())
        self._threads = ThreadPoolExecutor(count)
        self._idle: queue.LifoQueue[ProcessPoolExecutor] = queue.LifoQueue()
        for _ in range(count):
            self._idle.put(self._process())

    @staticmethod
    def _process() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _serve_parent)

    def _run(self, job: Job) -> Any:
        process = self._idle.get()
        try:
            for _ in range(ATTEMPTS):
                try:
                    return None if self._closed else process.submit(job).result()
                except BrokenProcessPool:
                    process = self._process()
            raise InputError(LOST)
        finally:
            self._idle.put(process)

    def completed(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        futures = {self._threads.submit(self._run, job): index for index, job in enumerate(jobs)}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()

    def close(self) -> None:
        self._closed = True
        for process in set(multiprocessing.active_children()) - self._before:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().shutdown()


def worker_count() -> int:
    given = os.environ.get("ATARI_SALIENCY_WORKERS", "").strip()
    if not given:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return cores or 1
    if not given.isdecimal() or int(given) < 1:
        raise InputError(f"ATARI_SALIENCY_WORKERS is {given!r}; set it to a whole number from 1 up, or unset it")
    return int(given)


@contextmanager
def open_workers(files: Sequence[Path] | None = None) -> Iterator[Workers]:
    """The workers that the environment asks for. Only work that lists the `files` it reads can leave this machine."""
    address, count = os.environ.get("ATARI_SALIENCY_RAY_ADDRESS"), worker_count()
    workers: Workers
    if address and files is not None:
        from atari_saliency.evaluation.ray_workers import RayWorkers

        workers = RayWorkers(address, files)
    else:
        workers = LocalWorkers(count) if count > 1 else Workers()
    try:
        yield workers
    finally:
        workers.close()
