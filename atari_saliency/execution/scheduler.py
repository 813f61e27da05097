"""Drive plans to their ends: take each block from the store, or have a worker run it and store the result."""

import sys
from bisect import insort
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import psutil

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import DAMAGED_ARCHIVE
from atari_saliency.execution.keys import block_key
from atari_saliency.execution.progress import Progress
from atari_saliency.execution.workers import COUNT, Failure, Workers
from atari_saliency.experiments.agent_blocks import AgentBlock
from atari_saliency.experiments.costs import Cost
from atari_saliency.experiments.interface import Block, Plan, Result
from atari_saliency.results.records import decode
from atari_saliency.results.store import Store

ATTEMPTS = 3
Receiver = Callable[[Any], None]


@dataclass
class _Waiting:
    """A plan, and the results so far of what it asked for last."""

    plan: Plan[Any]
    receiver: Receiver
    results: Any = None
    missing: int = 0


@dataclass(eq=False)
class _Job:
    block: Block[Any]
    key: str | None
    workers: Workers
    seconds: float
    receivers: list[Receiver] = field(default_factory=list)
    attempts: int = 0


class Scheduler:
    """With `cluster`, all work that can travel goes there."""

    def __init__(
        self,
        local: Workers,
        store: Store | None = None,
        cluster: Workers | None = None,
        title: str | None = None,
    ) -> None:
        self._local = local
        self._store = store
        self._cluster = cluster
        self._volatile: dict[str, bytes] = {}
        self._title = title
        self._shared_bar: Progress | None = None
        self.measured = 0
        self.reused = 0
        """How many blocks were run, and how many came from the store."""

    @property
    def cores(self) -> int:
        return (self._cluster or self._local).count

    @property
    def summary(self) -> str:
        return f"Blocks measured: {self.measured}. Taken from the store: {self.reused}."

    @contextmanager
    def one_bar(self) -> Iterator[Progress]:
        """For several plans, and for whatever the caller does between them."""
        with closing(Progress(self._title)) as self._shared_bar:
            yield self._shared_bar
        self._shared_bar = None

    def run(self, plan: Plan[Result], cost: Cost | None = None) -> Result:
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
        self._queue: list[_Job] = []
        self._running: dict[Future[bytes | Failure], _Job] = {}
        self._by_key: dict[str, _Job] = {}
        self._agents: dict[str, int] = {}
        outcome: list[Result] = []
        self._resumable.append(_Waiting(plan, outcome.append))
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
            wanted = waiting.plan.send(results)
        except StopIteration as end:
            waiting.receiver(end.value)
            return
        waiting.results = [None] * len(wanted)
        waiting.missing = len(wanted)
        if not wanted:
            self._resumable.append(waiting)
        for place, work in enumerate(wanted):
            receiver = partial(self._deliver, waiting, place)
            if isinstance(work, Block):
                self._request(work, receiver)
            else:
                self._resumable.append(_Waiting(work, receiver))

    def _deliver(self, waiting: _Waiting, place: int, result: Any) -> None:
        waiting.results[place] = result
        waiting.missing -= 1
        if not waiting.missing:
            # Depth first, so that one agent's large recording is let go before the next is read.
            self._resumable.appendleft(waiting)

    def _request(self, block: Block[Any], receiver: Receiver) -> None:
        is_stored = bool(self._store and block.storable and not block.volatile)
        key = block_key(block) if is_stored or block.volatile or block.is_asked_for_often else None
        if key and isinstance(block, AgentBlock) and not block.storable:
            # Two agents that are only loaded in this process would otherwise have the same key.
            key = f"{key}-{id(block.agent.source)}"
        if key and key in self._by_key:
            self._by_key[key].receivers.append(receiver)
            return
        if self._kept and self._kept[0] == key:
            receiver(self._kept[1])
            return
        if key and (encoded := self._store.get(key) if self._store and is_stored else self._volatile.get(key)):
            # A damaged block is measured again.
            with suppress(*DAMAGED_ARCHIVE):
                receiver(self._decoded(block, key, encoded))
                self.reused += is_stored
                return
        workers = self._cluster if self._cluster and block.travels else self._local
        job = _Job(block, key, workers, block.seconds, [receiver])
        if key:
            self._by_key[key] = job
        self._progress.expect(job.seconds)
        insort(self._queue, job, key=self._priority)

    def _decoded(self, block: Block[Any], key: str | None, encoded: bytes) -> Any:
        result = decode(block.returns, encoded)
        if key and block.is_asked_for_often:
            self._kept = key, result
        return result

    def _priority(self, job: _Job) -> tuple[bool, int, str, float]:
        """First what others wait for; agent by agent, since a worker keeps few loaded; and short blocks last."""
        agent = job.block.agent.identity.checksum if isinstance(job.block, AgentBlock) else ""
        return not job.block.urgent, self._agents.setdefault(agent, len(self._agents)), job.block.group, -job.seconds

    def _start_jobs(self) -> None:
        for job in list(self._queue):
            beside = [other.block for other in self._running.values() if other.workers is job.workers]
            if len(beside) < job.workers.capacity and _fits_in_memory(job.block, beside):
                self._queue.remove(job)
                self._progress.begin(job, job.seconds)
                self._running[job.workers.submit(job.block)] = job

    def _finish(self, job: _Job, future: Future[bytes | Failure]) -> None:
        if (error := future.exception()) and job.workers.is_lost_worker(error):
            job.attempts += 1
            if job.attempts == ATTEMPTS:
                raise InputError(
                    f"a worker died {ATTEMPTS} times on the same block; if memory ran out, lower {COUNT} or `block`, "
                    "and check that your own code does not end its process"
                )
            insort(self._queue, job, key=self._priority)
            return
        if error:
            raise job.workers.explained(error)
        encoded = future.result()
        if isinstance(encoded, Failure):
            raise encoded.exception()
        if job.key:
            if job.block.volatile:
                self._volatile[job.key] = encoded
            elif self._store and job.block.storable:
                self._store.put(job.key, encoded)
            del self._by_key[job.key]
        self.measured += not job.block.volatile
        self._progress.advance(job.seconds, job)
        # Decoded like a stored one, so that the two cannot differ.
        result = self._decoded(job.block, job.key, encoded)
        for receiver in job.receivers:
            receiver(result)


def _fits_in_memory(block: Block[Any], beside: list[Block[Any]]) -> bool:
    taken = sum(other.memory for other in beside)
    return not (block.memory and taken) or block.memory + taken < 0.8 * psutil.virtual_memory().total
