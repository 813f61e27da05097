"""A scheduler with the store, the workers and the cluster that the environment's variables ask for."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from atari_saliency.execution.ray_workers import ADDRESS, RayWorkers
from atari_saliency.execution.scheduler import Scheduler
from atari_saliency.execution.workers import LocalWorkers, Workers, worker_count
from atari_saliency.results.store import Store


@contextmanager
def open_scheduler(title: str | None, at_most: int | None = None) -> Iterator[Scheduler]:
    """`at_most` overrides the number of workers."""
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
