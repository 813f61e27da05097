"""Jobs on a Ray cluster. Its nodes need the dependencies; this library's code and the agent travel with the jobs."""

import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import atari_saliency
from atari_saliency.errors import InputError, one_line
from atari_saliency.evaluation.workers import ATTEMPTS, LOST, Job, Workers


def _run(job: Job) -> Any:
    return job()


class RayWorkers(Workers):
    def __init__(self, address: str, files: Sequence[Path]) -> None:
        try:
            import ray
        except ImportError:
            raise InputError("ATARI_SALIENCY_RAY_ADDRESS needs Ray; run `pip install ray`, or unset it") from None
        self._ray, self._luggage = ray, tempfile.TemporaryDirectory()
        library = Path(atari_saliency.__file__).parent
        for source, name in [*zip(files, files, strict=True), (library, Path(library.name))]:
            copy = self._luggage.name / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(
                    source, copy, ignore=shutil.ignore_patterns("__pycache__", "template"), dirs_exist_ok=True
                )
            else:
                shutil.copyfile(source, copy)
        try:
            ray.init(address, runtime_env={"working_dir": self._luggage.name}, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"no Ray cluster answers at {address} ({one_line(error)}); check the address") from None
        self.count = max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._remote = ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1)(_run)

    def completed(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        failures = self._ray.exceptions
        running = {self._remote.remote(job): index for index, job in enumerate(jobs)}
        while running:
            (done,), _ = self._ray.wait(list(running))
            try:
                yield running.pop(done), self._ray.get(done)
            except failures.RayTaskError as error:
                raise error.cause from None
            except (failures.WorkerCrashedError, failures.NodeDiedError):
                raise InputError(LOST) from None

    def close(self) -> None:
        self._ray.shutdown()
        self._luggage.cleanup()
