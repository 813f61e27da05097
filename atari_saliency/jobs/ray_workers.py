"""Run jobs on a Ray cluster, and send along the files that they need."""

import atexit
import logging
import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from atari_saliency.core.code import files_digest
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import LIBRARY, files_in, write_bytes
from atari_saliency.jobs.job import Job
from atari_saliency.jobs.workers import Failure, Workers, perform

LEVELS_UP = 16
"""A study's copy lies this deep in its scratch folder, so that `../file` stays inside."""
ADDRESS = "ATARI_SALIENCY_RAY_ADDRESS"
QUEUED_PER_CORE = 4
"""Jobs that wait in the cluster hide the network's delay, and tell an autoscaler that there is more to do."""
SECONDS_BETWEEN_COUNTS = 10
ADVICE = {
    "AuthenticationError": (
        "rejects this client's token",
        "set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to the cluster's",
    ),
    "RuntimeEnvSetupError": ("cannot set up the library on a node", "check that node's disk and Ray's logs there"),
    "ObjectStoreFullError": ("has no room for a job", "give its nodes more --object-store-memory"),
    "OutOfDiskError": ("has no room for a job", "free some disk space on its nodes"),
    "ConnectionError": ("was lost", "run again, since the finished jobs are in the store"),
}
"""By the name of Ray's error, what has happened and what to do. The first that fits is taken."""
OTHER_FAILURE = "has failed", "check Ray's logs, and run again, since the finished jobs are in the store"


@dataclass(frozen=True)
class FileBundle:
    """A file or a folder that travels with a job, by the path under which the job will look for it."""

    path: Path
    digest: str
    contents: dict[Path, bytes]

    @classmethod
    def of(cls, source: Path, path: Path) -> "FileBundle":
        """An absolute path cannot be made on another machine. Its digest travels alone, to be compared there."""
        if path.parts.count("..") > LEVELS_UP:
            path = path.resolve()
        files = [] if path.is_absolute() else files_in(source)
        return cls(path, files_digest([source]), {path / file.relative_to(source): file.read_bytes() for file in files})

    def unpack(self) -> None:
        """Write the files where the job will look for them."""
        _enter_scratch_study()
        if files_digest([self.path]) == self.digest:
            return
        if self.path.is_absolute():
            raise InputError(
                f"{self.path} is missing or differs on a node of the cluster; name it by a path relative to the "
                "study's folder, and it is sent along"
            )
        for file, content in self.contents.items():
            write_bytes(file, content)


@cache
def _enter_scratch_study() -> None:
    """Make an empty folder this process's working folder, as the study's is at home."""
    scratch = tempfile.mkdtemp(prefix="atari-saliency-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    study = Path(scratch, *["up"] * LEVELS_UP)
    study.mkdir(parents=True)
    # Ray puts the library on the path as a relative folder.
    sys.path[:] = [str(study), *map(os.path.abspath, sys.path)]
    os.chdir(study)


def _unpack_and_perform(job: Job[Any], *bundles: FileBundle) -> bytes | Failure:
    try:
        for bundle in bundles:
            bundle.unpack()
    except InputError as error:
        return Failure(InputError, str(error))
    return perform(job)


class RayWorkers(Workers):
    """Runs jobs on a Ray cluster.

    It connects with the first one, so a stage that has nothing to run needs no cluster.
    """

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

    def submit(self, job: Job[Any]) -> Future[bytes | Failure]:
        travelling, sources = job.for_another_machine()
        with self._errors_in_one_line():
            bundles = [self._bundle(source, path) for path, source in sources.items()]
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
