"""Blocks on a Ray cluster. Its nodes need the dependencies; the library, the agents and the user's files travel."""

import logging
import math
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.locations import LIBRARY
from atari_saliency.core.own_code import MODULE
from atari_saliency.execution.file_bundles import FileBundle
from atari_saliency.execution.workers import Failure, Workers, perform
from atari_saliency.experiments.agent_blocks import AgentBlock
from atari_saliency.experiments.interface import Block

ADDRESS = "ATARI_SALIENCY_RAY_ADDRESS"
QUEUED_PER_CORE = 4
"""Blocks that wait in the cluster hide the network's delay, and tell an autoscaler that there is more to do."""
SECONDS_BETWEEN_COUNTS = 10
ADVICE = {
    "AuthenticationError": (
        "rejects this client's token",
        "set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to the cluster's",
    ),
    "RuntimeEnvSetupError": ("cannot set up the library on a node", "check that node's disk and Ray's logs there"),
    "ObjectStoreFullError": ("has no room for a block", "give its nodes more --object-store-memory"),
    "OutOfDiskError": ("has no room for a block", "free some disk space on its nodes"),
    "ConnectionError": ("was lost", "run again, since the finished blocks are in the store"),
}
"""By the name of Ray's error, what has happened and what to do. The first that fits is taken."""
OTHER_FAILURE = "has failed", "check Ray's logs, and run again, since the finished blocks are in the store"


def _unpack_and_perform(block: Block[Any], *bundles: FileBundle) -> bytes | Failure:
    try:
        for bundle in bundles:
            bundle.unpack()
    except InputError as error:
        return Failure(InputError, str(error))
    return perform(block)


class RayWorkers(Workers):
    """It connects with the first block, so a stage that finds its blocks in the store needs no cluster."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._library = tempfile.TemporaryDirectory()
        self._sent: dict[Path, Any] = {}
        self._count = 1
        self._counted_at = -math.inf

    @cached_property
    def _ray(self) -> Any:
        try:
            import ray
        except ImportError:
            raise InputError(f"{ADDRESS} needs Ray; run `pip install 'ray[client]'`, or unset it") from None
        left_out = shutil.ignore_patterns("__pycache__", "template")
        shutil.copytree(LIBRARY, Path(self._library.name, LIBRARY.name), ignore=left_out)
        try:
            ray.init(self._address, runtime_env={"working_dir": self._library.name}, logging_level=logging.ERROR)
        except ConnectionAbortedError as error:
            raise InputError(
                f"the Ray cluster at {self._address} answers, but could not serve this run ({one_line(error)}); run "
                "again, and if it recurs, start the head node with GRPC_ENABLE_FORK_SUPPORT=0"
            ) from None
        except RuntimeError as error:
            if "mismatch" not in str(error).lower():
                raise
            raise InputError(
                f"the Ray cluster at {self._address} runs other versions ({one_line(error)}); install its versions of "
                "Ray and Python here"
            ) from None
        except ray.exceptions.RayError as error:
            raise self._one_line(error) from None
        except (ConnectionError, ImportError, ValueError) as error:
            raise InputError(
                f"no Ray cluster answers at {self._address} ({one_line(error)}); from outside the cluster use "
                "ray://HOST:10001, and on one of its nodes `auto`"
            ) from None
        return ray

    @property
    def count(self) -> int:  # type: ignore[override]
        """Asked anew now and then, since a cluster may grow."""
        if time.monotonic() - self._counted_at > SECONDS_BETWEEN_COUNTS:
            with self._errors_in_one_line():
                self._count = max(1, int(self._ray.cluster_resources().get("CPU", 1)))
            self._counted_at = time.monotonic()
        return self._count

    @property
    def capacity(self) -> int:
        return QUEUED_PER_CORE * self.count

    @cached_property
    def _remote(self) -> Any:
        return self._ray.remote(num_cpus=1, max_retries=0)(_unpack_and_perform)

    def _bundle(self, source: Path, path: Path) -> Any:
        if path not in self._sent:
            self._sent[path] = self._ray.put(FileBundle.of(source, path))
        return self._sent[path]

    def submit(self, block: Block[Any]) -> Future[bytes | Failure]:
        assert isinstance(block, AgentBlock) and isinstance(block.agent.source, Path)
        folder = Path(".agents", block.agent.identity.checksum)
        own = [Path(label).expanduser() for label in block.own_files if not label.startswith(MODULE)]
        travelling = replace(block, agent=replace(block.agent, source=folder))
        with self._errors_in_one_line():
            bundles = [self._bundle(block.agent.source, folder), *(self._bundle(file, file) for file in own)]
            return self._remote.remote(travelling, *bundles).future()

    def _one_line(self, error: BaseException) -> InputError:
        cause = getattr(error, "cause", None) or error
        kinds = {kind.__name__ for kind in type(cause).__mro__}
        what, fix = next((advice for name, advice in ADVICE.items() if name in kinds), OTHER_FAILURE)
        return InputError(f"the Ray cluster at {self._address} {what} ({one_line(cause)[-300:]}); {fix}")

    def explained(self, error: BaseException) -> BaseException:
        is_of_the_cluster = isinstance(error, self._ray.exceptions.RayError | ConnectionError)
        return self._one_line(error) if is_of_the_cluster else error

    @contextmanager
    def _errors_in_one_line(self) -> Iterator[None]:
        ray = self._ray
        try:
            yield
        except (ray.exceptions.RayError, ConnectionError) as error:
            raise self._one_line(error) from None

    def is_lost_worker(self, error: BaseException) -> bool:
        failures = self._ray.exceptions
        cause = getattr(error, "cause", error)
        if isinstance(cause, failures.ObjectLostError):
            # It may be a bundle, which Ray cannot make again.
            self._sent.clear()
        lost = failures.WorkerCrashedError | failures.NodeDiedError | failures.LocalRayletDiedError
        return isinstance(cause, lost | failures.OutOfMemoryError | failures.ObjectLostError)

    def close(self) -> None:
        if "_ray" in vars(self):
            self._sent.clear()
            self._ray.shutdown()
        self._library.cleanup()
