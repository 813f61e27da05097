"""Run blocks in this process or in a pool of others. Neither the choice nor the count changes a result."""

import multiprocessing
import os
import threading
import traceback
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pebble

from atari_saliency.core.errors import InputError, NotFoundError, one_line
from atari_saliency.experiments.interface import Block
from atari_saliency.results.records import encode

COUNT = "ATARI_SALIENCY_WORKERS"
SECONDS_TO_SAVE = 120
"""How long a worker that is told to stop may take, which a training needs for its checkpoint."""


class BlockError(Exception):
    """A block raised an exception in a worker. The message is its traceback there."""


@dataclass(frozen=True)
class Failure:
    """An exception as text, since one of a user's own class may not survive the way back from a worker."""

    kind: type[Exception]
    message: str

    def exception(self) -> Exception:
        return self.kind(self.message)


def perform(block: Block[Any]) -> bytes | Failure:
    """The block's encoded result. This runs in a worker."""
    try:
        return encode(block.returns, block.run())
    except InputError as error:
        return Failure(NotFoundError if isinstance(error, NotFoundError) else InputError, str(error))
    except MemoryError as error:
        return Failure(MemoryError, one_line(error))
    except OSError as error:
        return Failure(OSError, one_line(error))
    except (Exception, SystemExit):
        return Failure(BlockError, f"in a worker:\n{traceback.format_exc()}")
    except KeyboardInterrupt:
        # A training has saved its checkpoint, and the whole run is ending.
        os._exit(130)


class Workers:
    """Runs blocks in this process, one after the other."""

    count = 1

    @property
    def capacity(self) -> int:
        """How many blocks to hand over at a time."""
        return self.count

    def submit(self, block: Block[Any]) -> Future[bytes | Failure]:
        done: Future[bytes | Failure] = Future()
        done.set_result(encode(block.returns, block.run()))
        return done

    def is_lost_worker(self, error: BaseException) -> bool:
        return False

    def close(self) -> None:
        pass


def _exit_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class LocalWorkers(Workers):
    """Processes that start with the first block. One that dies takes only its own block along."""

    def __init__(self, count: int | None = None) -> None:
        self._given = count
        self._pool: pebble.ProcessPool | None = None

    @cached_property
    def count(self) -> int:  # type: ignore[override]
        if self._given:
            return self._given
        # Importing joblib takes a tenth of a stage that finds all of its blocks in the store.
        from joblib import cpu_count

        return cpu_count()

    def submit(self, block: Block[Any]) -> Future[bytes | Failure]:
        if self._pool is None or not self._pool.active:
            self.close()
            pebble.CONSTS.term_timeout = SECONDS_TO_SAVE
            spawn: Any = multiprocessing.get_context("spawn")
            self._pool = pebble.ProcessPool(self.count, initializer=_exit_with_parent, context=spawn)
        return self._pool.schedule(perform, [block])

    def is_lost_worker(self, error: BaseException) -> bool:
        return isinstance(error, pebble.ProcessExpired | BrokenProcessPool)

    def close(self) -> None:
        if self._pool:
            self._pool.stop()
            self._pool.join()
            self._pool = None


def worker_count() -> int | None:
    """What the environment asks for. None means one for each core that this process may use."""
    given = os.environ.get(COUNT, "").strip()
    if given and (not given.isdecimal() or int(given) < 1):
        raise InputError(f"{COUNT} is {given!r}; set it to a whole number from 1 up, or unset it")
    return int(given) if given else None
