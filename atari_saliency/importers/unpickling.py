"""Read a pickle without running its code: whatever is not on a list becomes an inert stand-in."""

import pickle
from collections.abc import Callable
from typing import Any


class Ignored:
    """Stands in for an object that is of no interest, such as a run's arguments or a deque of its scores."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def _take(self, *_: Any) -> None:
        pass

    __setstate__ = __setitem__ = append = extend = add = _take

    def __call__(self, *_: Any) -> "Ignored":
        return self


def unpickler(allowed: Callable[[str, str], Any], left_out: list[str]) -> type[pickle.Unpickler]:
    """`allowed` gives what a module's name stands for, or None. The names of the others are added to `left_out`."""

    class Restricted(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (found := allowed(module, name)) is None:
                left_out.append(f"{module}.{name}")
            return Ignored if found is None else found

    return Restricted
