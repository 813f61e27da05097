"""Drive workflows to their ends: take each job from the store, or have a worker run it and store the result."""

import os
import sys
from bisect import insort
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, takewhile
from typing import Any

import psutil

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import DAMAGED_ARCHIVE
from atari_saliency.core.records import decode
from atari_saliency.jobs.job import Job, Result, Workflow, job_key, result_type
from atari_saliency.jobs.progress import Cost, Progress
from atari_saliency.jobs.ray_workers import ADDRESS, RayWorkers
from atari_saliency.jobs.store import Store
from atari_saliency.jobs.workers import COUNT, Failure, LocalWorkers, Workers, worker_count

ATTEMPTS = 3
Receiver = Callable[[Any], None]


@dataclass
class _Waiting:
    """A plan, and the results so far of what it asked for last."""

    workflow: Workflow[Any]
    receiver: Receiver
    results: Any = None
    missing: int = 0


@dataclass(eq=False)
class _Task:
    job: Job[Any]
    key: str | None
    workers: Workers
    seconds: float
    receivers: list[Receiver] = field(default_factory=list)
    attempts: int = 0


class Scheduler:
    """Drives workflows, with the store and the workers. With `cluster`, all work that can travel goes there."""

    def __init__(
        self,
        local: Workers,
        store: Store | None = None,
        cluster: Workers | None = None,
        title: str | None = None,
    ) -> None:
        self._local = local
        self._main_process = Workers()
        self._store = store
        self._cluster = cluster
        self._volatile: dict[str, bytes] = {}
        self._title = title
        self._shared_bar: Progress | None = None
        self.measured = 0
        self.reused = 0
        """How many jobs were run, and how many came from the store."""

    @property
    def cores(self) -> int:
        """How many jobs can run at once."""
        return (self._cluster or self._local).count

    @property
    def summary(self) -> str:
        """A line that says how many jobs were run, and how many came from the store."""
        return f"Jobs run: {self.measured}. Taken from the store: {self.reused}."

    @contextmanager
    def one_bar(self) -> Iterator[Progress]:
        """Show one progress bar for several workflows, and for whatever the caller does between them."""
        with closing(Progress(self._title)) as self._shared_bar:
            yield self._shared_bar
        self._shared_bar = None

    def run(self, workflow: Workflow[Result], cost: Cost | None = None) -> Result:
        """A `cost` is told to the user before the work starts, and paces the bar."""
        if cost:
            print(cost.sentence(self.cores), file=sys.stderr)
        bar = (
            nullcontext(self._shared_bar)
            if self._shared_bar
            else closing(Progress(self._title, cost.seconds if cost else 0))
        )
        self._kept: tuple[str, Any] | None = None
        self._resumable: deque[_Waiting] = deque()
        self._queue: list[_Task] = []
        self._running: dict[Future[bytes | Failure], _Task] = {}
        self._by_key: dict[str, _Task] = {}
        self._agents: dict[str, int] = {}
        outcome: list[Result] = []
        self._resumable.append(_Waiting(workflow, outcome.append))
        with bar as self._progress:
            while True:
                while self._resumable:
                    self._resume(self._resumable.popleft())
                if outcome:
                    return outcome[0]
                self._start_jobs()
                finished, _ = wait(self._running, timeout=1, return_when=FIRST_COMPLETED)
                for future in finished:
                    self._finish(self._running.pop(future), future)

    def _resume(self, waiting: _Waiting) -> None:
        results, waiting.results = waiting.results, None
        try:
            wanted = waiting.workflow.send(results)
        except StopIteration as end:
            waiting.receiver(end.value)
            return
        waiting.results = [None] * len(wanted)
        waiting.missing = len(wanted)
        if not wanted:
            self._resumable.append(waiting)
        for place, work in enumerate(wanted):
            receiver = partial(self._deliver, waiting, place)
            if isinstance(work, Job):
                self._request(work, receiver)
            else:
                self._resumable.append(_Waiting(work, receiver))

    def _deliver(self, waiting: _Waiting, place: int, result: Any) -> None:
        waiting.results[place] = result
        waiting.missing -= 1
        if not waiting.missing:
            # Depth first, so that one agent's large recording is let go before the next is read.
            self._resumable.appendleft(waiting)

    def _request(self, job: Job[Any], receiver: Receiver) -> None:
        is_stored = bool(self._store and job.storable and not job.volatile)
        key = job_key(job) if is_stored or job.volatile or job.is_asked_for_often else None
        if key and not job.storable:
            # Two agents that are only loaded in this process would otherwise have the same key.
            key = f"{key}-{job.owner}"
        if key and key in self._by_key:
            self._by_key[key].receivers.append(receiver)
            return
        if self._kept and self._kept[0] == key:
            receiver(self._kept[1])
            return
        if key and (encoded := self._store.get(key) if self._store and is_stored else self._volatile.get(key)):
            # A damaged result is measured again.
            with suppress(*DAMAGED_ARCHIVE):
                receiver(self._decoded(job, key, encoded))
                self.reused += is_stored
                return
        local = self._main_process if job.stays_in_main_process else self._local
        workers = self._cluster if self._cluster and job.travels else local
        task = _Task(job, key, workers, job.seconds, [receiver])
        if key:
            self._by_key[key] = task
        self._progress.expect(task.seconds)
        insort(self._queue, task, key=self._priority)

    def _decoded(self, job: Job[Any], key: str | None, encoded: bytes) -> Any:
        result = decode(result_type(type(job)), encoded)
        if key and job.is_asked_for_often:
            self._kept = key, result
        return result

    def _priority(self, task: _Task) -> tuple[bool, int, str, float]:
        """Put first what others wait for.

        Then go agent by agent, since a worker keeps few loaded, and end on short jobs.
        """
        agent = task.job.owner
        return not task.job.urgent, self._agents.setdefault(agent, len(self._agents)), task.job.group, -task.seconds

    def _start_jobs(self) -> None:
        while task := self._next_task():
            self._queue.remove(task)
            self._progress.begin(task, task.seconds)
            self._running[task.workers.submit(task.job)] = task

    def _next_task(self) -> _Task | None:
        """Return the first task that can start. Among one agent's groups, each local worker gets one of its own."""
        ready = filter(self._has_room_for, self._queue)
        first = next(ready, None)
        if first is None or not first.job.group or first.workers is not self._local:
            return first
        taken = {task.job.group for task in self._running.values()}
        same_agent = takewhile(lambda task: task.job.owner == first.job.owner, chain([first], ready))
        return next((task for task in same_agent if task.job.group not in taken), first)

    def _has_room_for(self, task: _Task) -> bool:
        beside = [other.job for other in self._running.values() if other.workers is task.workers]
        return len(beside) < task.workers.capacity and _fits_in_memory(task.job, beside)

    def _finish(self, task: _Task, future: Future[bytes | Failure]) -> None:
        if (error := future.exception()) and task.workers.is_lost_worker(error):
            task.attempts += 1
            if task.attempts == ATTEMPTS:
                raise InputError(
                    f"a worker died {ATTEMPTS} times on the same job; if memory ran out, lower {COUNT} or `block`, "
                    "and check that your own code does not end its process"
                )
            insort(self._queue, task, key=self._priority)
            return
        if error:
            raise task.workers.explained(error)
        encoded = future.result()
        if isinstance(encoded, Failure):
            raise encoded.exception()
        if task.key:
            if task.job.volatile:
                self._volatile[task.key] = encoded
            elif self._store and task.job.storable:
                self._store.put(task.key, encoded)
            del self._by_key[task.key]
        self.measured += not task.job.volatile
        self._progress.advance(task.seconds, task)
        # Decoded like a stored one, so that the two cannot differ.
        result = self._decoded(task.job, task.key, encoded)
        for receiver in task.receivers:
            receiver(result)


def _fits_in_memory(job: Job[Any], beside: list[Job[Any]]) -> bool:
    taken = sum(other.memory for other in beside)
    return not (job.memory and taken) or job.memory + taken < 0.8 * psutil.virtual_memory().total


@contextmanager
def open_scheduler(title: str | None, at_most: int | None = None) -> Iterator[Scheduler]:
    """Open a scheduler with the store and the workers that the user has set. `at_most` overrides their number."""
    store = Store.from_environment()
    address = os.environ.get(ADDRESS)
    count = at_most or worker_count()
    with ExitStack() as stack:
        local = stack.enter_context(closing(Workers() if count == 1 and not address else LocalWorkers(count)))
        cluster = stack.enter_context(closing(RayWorkers(address))) if address else None
        scheduler = Scheduler(local, store, cluster, title)
        yield scheduler
    if scheduler.measured:
        store.trim()
