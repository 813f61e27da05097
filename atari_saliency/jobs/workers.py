"""Run jobs in this process or in a pool of others. Neither the choice nor the count changes a result."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.own_code import forget_lately_read, imported_otherwise, unlisted_files
from atari_saliency.core.records import encode
from atari_saliency.core.runtime import give_back_memory
from atari_saliency.jobs.job import Job, result_type
from atari_saliency.jobs.store import note_late_files

COUNT = "ATARI_SALIENCY_WORKERS"
SECONDS_TO_SAVE = 120
"""How long a worker that is told to stop may take, which a training needs for its checkpoint."""


class JobError(Exception):
    """A job raised an exception in a worker. The message is its traceback there."""


@dataclass(frozen=True)
class Failure:
    """An exception as text, since one of a user's own class may not survive the way back from a worker."""

    kind: type[Exception]
    message: str

    def exception(self) -> Exception:
        """Return the exception to raise in the main process."""
        return self.kind(self.message)


def _encoded_result(job: Job[Any]) -> bytes:
    forget_lately_read()
    try:
        result = job.run()
    except SystemExit as stop:
        raise InputError(f"your own code called sys.exit({stop.code!r}); let it return, or raise an error") from None
    if job.own_files and (edited := imported_otherwise(job.own_files)):
        raise InputError(f"{edited[0]} was edited while its code was being measured; run this again")
    for entries in job.own_entries if not job.volatile else ():
        if late := unlisted_files(entries, job.own_files):
            raise note_late_files(entries, late)
    if job.has_large_inputs:
        give_back_memory()
    return encode(result_type(type(job)), result)


def perform(job: Job[Any]) -> bytes | Failure:
    """Run a job in a worker, and return its encoded result or what went wrong."""
    try:
        return _encoded_result(job)
    except InputError as error:
        return Failure(type(error), str(error))
    except MemoryError as error:
        return Failure(MemoryError, one_line(error))
    except OSError as error:
        return Failure(OSError, one_line(error))
    except Exception:
        return Failure(JobError, f"in a worker:\n{traceback.format_exc()}")
    except KeyboardInterrupt:
        # A training has saved its checkpoint, and the whole run is ending.
        os._exit(130)


class Workers:
    """Runs jobs in this process, one after the other."""

    count = 1

    @property
    def capacity(self) -> int:
        """How many jobs to hand over at a time."""
        return self.count

    def submit(self, job: Job[Any]) -> Future[bytes | Failure]:
        """Start a job, and return the future of its encoded result."""
        done: Future[bytes | Failure] = Future()
        done.set_result(_encoded_result(job))
        return done

    def is_lost_worker(self, error: BaseException) -> bool:
        """Say whether the error means that a worker died, so that its job may be tried again."""
        return False

    def explained(self, error: BaseException) -> BaseException:
        """Return the error to raise for a job whose future has failed."""
        return error

    def close(self) -> None:
        """Stop all workers."""
        pass


def _exit_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class _Worker:
    """A pool of one process. A pool of several breaks as a whole when one of them ends."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _exit_with_parent)
        before = set(multiprocessing.active_children())
        with _deaf_to_ctrl_c():
            self.work: Future[Any] = self._pool.submit(int)
        self._processes = set(multiprocessing.active_children()) - before
        self.latest_group = ""

    def submit(self, job: Job[Any]) -> Future[bytes | Failure]:
        self.work = self._pool.submit(perform, job)
        self.latest_group = job.group
        return self.work

    def ask_to_stop(self) -> None:
        for process in self._processes:
            process.terminate()

    def join(self) -> None:
        for process in self._processes:
            process.join(SECONDS_TO_SAVE)
            process.kill()
        self._pool.shutdown(cancel_futures=True)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Make a process that starts meanwhile ignore Ctrl-C. We stop it ourselves, so it prints no traceback."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


class LocalWorkers(Workers):
    """Runs jobs in processes that start as they are needed. One that dies takes only its own job along."""

    def __init__(self, count: int | None = None) -> None:
        self._given = count
        self._workers: list[_Worker] = []

    @cached_property
    def count(self) -> int:  # type: ignore[override]
        if self._given:
            return self._given
        # Importing joblib takes a tenth of a stage that finds all of its jobs in the store.
        from joblib import cpu_count

        return cpu_count()

    def submit(self, job: Job[Any]) -> Future[bytes | Failure]:
        idle = [each for each in self._workers if each.work.done()]
        for worker in sorted(idle, key=lambda each: each.latest_group != job.group):
            try:
                return worker.submit(job)
            except BrokenProcessPool:
                self._workers.remove(worker)
                worker.join()
        self._workers.append(_Worker())
        return self._workers[-1].submit(job)

    def is_lost_worker(self, error: BaseException) -> bool:
        return isinstance(error, BrokenProcessPool)

    def close(self) -> None:
        for worker in self._workers:
            worker.ask_to_stop()
        while self._workers:
            self._workers.pop().join()


def worker_count() -> int | None:
    """Return the number of workers that the user asks for. None means one for each core that we may use."""
    given = os.environ.get(COUNT, "").strip()
    if given and (not given.isdecimal() or int(given) < 1):
        raise InputError(f"{COUNT} is {given!r}; set it to a whole number from 1 up, or unset it")
    return int(given) if given else None
