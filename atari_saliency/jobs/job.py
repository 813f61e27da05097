"""An experiment is a workflow, which asks for jobs and makes records from their results.

A workflow is a generator. It yields jobs and further workflows that may all run at once, and is sent their results:

    def mean_return(agent, seeds):
        groups = yield from results_of(Play(agent, group) for group in in_groups(seeds, 16))
        return np.mean([episode.score for group in groups for episode in group])

It never knows whether a result came from a worker, a cluster or the store.
"""

import os
import platform
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar, get_type_hints

import numpy as np
from pydantic import BaseModel

from atari_saliency.core.code import measuring_digest
from atari_saliency.core.files import array_digest, fingerprint
from atari_saliency.core.processes import configure_tensorflow

Result = TypeVar("Result")
Item = TypeVar("Item")
Workflow = Generator[list[Any], list[Any], Result]
NUMERIC_LIBRARIES = (
    "ale-py", "box2d", "gymnasium", "keras", "lime", "minigrid", "numpy", "onnxruntime", "opencv-python-headless",
    "scikit-image", "scikit-learn", "scipy", "tensorflow",
)  # fmt: skip
TORCH_LIBRARIES = ("sb3-contrib", "stable-baselines3", "torch")
"""Our trainers use none of them, so installing one must not orphan a training."""
NUMERIC_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ONEDNN_MAX_CPU_ISA", "TF_ENABLE_ONEDNN_OPTS")


@dataclass(frozen=True)
class Job(ABC, Generic[Result]):
    """A job is work whose result depends on its fields and its module's code, and on nothing else.

    The store's key is made of those. A field with `compare=False` is left out, so it must not change the result.
    """

    urgent: ClassVar[bool] = False
    """Other work waits for it."""
    may_run_torch: ClassVar[bool] = True
    is_asked_for_often: ClassVar[bool] = False
    """Its result is large, and the workflows that ask for it one after the other then share one copy."""

    @abstractmethod
    def run(self) -> Result:
        """Do the work, and return a result that `core.records` can encode."""

    @property
    def cache_folder(self) -> str:
        """The store's folder for it."""
        return type(self).__name__

    @property
    def modules(self) -> list[str]:
        """The modules whose code it runs, beside all that these import."""
        return [type(self).__module__]

    @property
    def owner(self) -> str:
        """What tells its agent from others. One agent's jobs run together, since a worker keeps few agents loaded."""
        return ""

    @property
    def has_large_inputs(self) -> bool:
        """Whether its process should give memory back afterwards."""
        return False

    @property
    def stays_in_main_process(self) -> bool:
        """Whether it runs a model of which there is room for one copy only."""
        return False

    def for_another_machine(self) -> tuple[Self, dict[Path, Path]]:
        """Return the job as it travels, and by the path under which it looks for each, the files that it needs."""
        raise NotImplementedError

    @property
    def seconds(self) -> float:
        """A rough duration, which orders the work and weighs the progress bar."""
        return 1.0

    @property
    def memory(self) -> int:
        """The bytes that it needs, where they are many enough to keep jobs from running side by side."""
        return 0

    @property
    def group(self) -> str:
        """A group's jobs go to one worker where possible, since they share something large that it keeps for them."""
        return ""

    @property
    def storable(self) -> bool:
        """Whether its fields identify all that it runs."""
        return True

    @property
    def volatile(self) -> bool:
        """It watches a user's code for changes, so its result holds for one command, and is never stored."""
        return False

    @property
    def travels(self) -> bool:
        """It can run on another machine."""
        return False

    @property
    def own_files(self) -> dict[str, str]:
        """The digests of the user's files that it runs or reads."""
        return {}

    @property
    def own_entries(self) -> list[tuple[str, ...]]:
        """The `module:function` entries behind those files: the agent's, and the method's."""
        return []


@cache
def result_type(kind: type[Job[Any]]) -> Any:
    """Return the type of the job's result, by which it is encoded."""
    return get_type_hints(kind.run, include_extras=True)["return"]


def results_of(work: Iterable[Job[Result] | Workflow[Result]]) -> Workflow[list[Result]]:
    """Ask for jobs and workflows that may all run at once, and return their results in order."""
    return (yield list(work))


def result_of(job: Job[Result]) -> Workflow[Result]:
    """Ask for one job, and return its result."""
    (result,) = yield [job]
    return result


def at_once(result: Result) -> Workflow[Result]:
    """Return a result from a workflow that needs no work."""
    yield []
    return result


def in_groups(items: Sequence[Item], size: int) -> list[tuple[Item, ...]]:
    """Cut items into groups from the front, so that more items change the last group alone."""
    return [tuple(items[start : start + size]) for start in range(0, len(items), size)]


@cache
def _versions(names: tuple[str, ...]) -> dict[str, list[str]]:
    return {name: [found.version for found in distributions(name=name)][:1] for name in names}


@cache
def machine() -> str:
    """Return a key of the processor and the libraries, which round differently. Several machines may share a store."""
    configure_tensorflow()
    versions = _versions(NUMERIC_LIBRARIES)
    instructions = np.show_config("dicts")["SIMD Extensions"].get("found")
    variables = [os.environ.get(name) for name in NUMERIC_VARIABLES]
    return fingerprint([platform.machine(), instructions, versions, variables])


def _described(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return array_digest(value)
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        described = {field.name: _described(getattr(value, field.name)) for field in fields(value) if field.compare}
        return [type(value).__qualname__, described]
    if isinstance(value, dict):
        return {str(key): _described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    return value


def job_key(job: Job[Any]) -> str:
    """Return the job's key in the store: a digest of its fields, its code and the machine."""
    code = measuring_digest(*job.modules)
    parts = [_described(job), code, machine()]
    if job.may_run_torch:
        parts.append(_versions(TORCH_LIBRARIES))
    return f"{job.cache_folder}/{fingerprint(parts)}"
