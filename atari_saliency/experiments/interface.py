"""What an experiment is: a plan, which asks for blocks of work and makes records from their results.

A plan is a generator. It yields blocks and further plans that may all run at once, and is sent their results:

    def mean_score(agent, seeds):
        blocks = yield from results_of(Play(agent, part) for part in in_blocks(seeds, 16))
        return np.mean([game.score for block in blocks for game in block])

It never knows whether a result came from a worker, a cluster or the store.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

Result = TypeVar("Result")
Item = TypeVar("Item")
Plan = Generator[list[Any], list[Any], Result]


@dataclass(frozen=True)
class Block(ABC, Generic[Result]):
    """Work whose result depends on its fields and its module's code, and on nothing else.

    The store's key is made of those. A field with `compare=False` is left out, so it must not change the result.
    """

    returns: ClassVar[Any]
    """The type of the result, for its encoding."""
    cache_folder: ClassVar[str]
    """The store's folder for it."""
    urgent: ClassVar[bool] = False
    """Other work waits for it."""
    may_run_torch: ClassVar[bool] = True
    is_asked_for_often: ClassVar[bool] = False
    """Its result is large, and the plans that ask for it one after the other then share one copy."""

    @abstractmethod
    def run(self) -> Result: ...

    @property
    def seconds(self) -> float:
        return 1.0

    @property
    def memory(self) -> int:
        """Bytes, where they are many enough to keep blocks from running side by side."""
        return 0

    @property
    def group(self) -> str:
        """A group's blocks run one after the other, since they share something large that a worker keeps for them."""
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


def results_of(work: Iterable[Block[Result] | Plan[Result]]) -> Plan[list[Result]]:
    return (yield list(work))


def result_of(block: Block[Result]) -> Plan[Result]:
    (result,) = yield [block]
    return result


def at_once(result: Result) -> Plan[Result]:
    """A plan that needs no work."""
    yield []
    return result


def in_blocks(items: Sequence[Item], size: int) -> list[tuple[Item, ...]]:
    """Cut from the front, so that more items change the last block alone."""
    return [tuple(items[start : start + size]) for start in range(0, len(items), size)]
