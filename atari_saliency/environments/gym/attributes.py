"""Read an environment's attributes, answer some of its own reads with other values, and find what that has changed."""

import copy
import inspect
import random
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from operator import attrgetter
from types import FrameType
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.environments.edits import Edit, Place
from atari_saliency.environments.reading_entries import SMALLEST_SIDE

Site = tuple[tuple[int, int], ...]
"""The spot in the environment's code that reads an attribute, with all the calls that lead there."""
RANDOM_STREAM = "the random stream"


def read_attribute(environment: Any, path: str) -> np.ndarray:
    """The path may be dotted, as in `ball.x`."""
    try:
        return np.array(attrgetter(path)(environment), float)
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"{type(environment).__name__} has no attribute {path} that holds numbers; name those that say where the "
            "object is"
        ) from None


def _like(real: Any, value: np.ndarray) -> Any:
    """Return the value in the type of the real one. An object that is absent, as None or NaN, stays as it is."""
    if real is None or np.isnan(value).any():
        return real
    cast = value.astype(np.asarray(real).dtype)
    if isinstance(real, np.ndarray):
        return cast
    return getattr(type(real), "_make", type(real))(cast.tolist())


def _with_field(owner: Any, path: list[str], answer: Callable[[Any], Any]) -> Any:
    """Return a shallow copy of `owner`, in which `answer` has replaced the value at the path."""
    if not path:
        return answer(owner)
    name, *rest = path
    value = _with_field(getattr(owner, name), rest, answer)
    if isinstance(owner, tuple):
        return owner._replace(**{name: value})  # type: ignore[attr-defined]
    changed = copy.copy(owner)
    object.__setattr__(changed, name, value)
    return changed


_answers: dict[tuple[int, str], Callable[[Callable[[], Any]], Any]] = {}
"""By an object's identity and an attribute's name, the function that answers a read, given the one that truly reads."""


@cache
def _watched_class(original: Any) -> type:
    def read(self: Any, name: str) -> Any:
        if answer := _answers.get((id(self), name)):
            return answer(partial(original.__getattribute__, self, name))
        return original.__getattribute__(self, name)

    return type(original)(original.__name__, (original,), {"__slots__": (), "__getattribute__": read})


@contextmanager
def _watched(owner: Any, name: str, answer: Callable[[Callable[[], Any]], Any]) -> Iterator[None]:
    """Give the object a subclass for a while, since Python looks for `__getattribute__` on the class alone."""
    original: Any = type(owner)
    earlier = _answers.get((id(owner), name))
    if not any(identity == id(owner) for identity, _ in _answers):
        object.__setattr__(owner, "__class__", _watched_class(original))
    _answers[id(owner), name] = (lambda truly: answer(partial(earlier, truly))) if earlier else answer
    try:
        yield
    finally:
        _answers.pop((id(owner), name), None)
        object.__setattr__(owner, "__class__", original)


def _can_be_watched(owner: Any) -> bool:
    """Say whether the object can be given another class. One of a compiled class, such as SimpleNamespace, cannot."""
    try:
        object.__setattr__(owner, "__class__", type(owner))
    except TypeError:
        return False
    return not isinstance(owner, tuple)


class Reads:
    """While it is active, the environment's code reads the edit's values, and writes go to the true attributes.

    Args:
        edit: the values, by the attributes' paths.
        others: the attributes of other objects. Where one is a property, it is computed from the true values.
        is_edited: whether a site gets the edited value.
    """

    def __init__(self, edit: Edit, others: Collection[Place], is_edited: Callable[[Site], bool]) -> None:
        self._edit = edit
        self._others = others
        self._is_edited = is_edited
        self._is_paused = False
        self._watches = ExitStack()
        self._watched_owners: set[tuple[int, Place]] = set()
        self._caller: FrameType | None = None
        self.sites: dict[Site, None] = {}
        """All that have read an edited attribute, in order."""

    def during(self, environment: Any, operation: Callable[[], Any]) -> Any:
        """Run `operation` while the reads of the environment's attributes are watched, and return its result."""
        self._caller = inspect.currentframe()
        try:
            with self._watches:
                for place in (*self._others, *self._edit):
                    self._watch(environment, str(place).split("."), place)
                return operation()
        finally:
            self._caller = None

    def _watch(self, owner: Any, path: list[str], place: Place) -> None:
        """Follow a dotted path as far as objects can be watched, also to one that is made during the operation."""
        if (id(owner), place) in self._watched_owners:
            return
        self._watched_owners.add((id(owner), place))
        name, *rest = path

        def answer(truly: Callable[[], Any]) -> Any:
            real = truly() if place in self._edit or rest else self._true(truly)
            if rest and _can_be_watched(real):
                self._watch(real, rest, place)
                return real
            return self._edited(real, rest, self._edit[place]) if place in self._edit else real

        self._watches.enter_context(_watched(owner, name, answer))
        if rest:
            # The environment may reach the inner object by another way, such as a list of all objects.
            self._true(partial(getattr, owner, name, None))

    def _true(self, truly: Callable[[], Any]) -> Any:
        was_paused, self._is_paused = self._is_paused, True
        try:
            return truly()
        finally:
            self._is_paused = was_paused

    def _edited(self, real: Any, path: list[str], value: np.ndarray) -> Any:
        if self._is_paused or real is None:
            return real
        site = self._site()
        self.sites[site] = None
        return _with_field(real, path, lambda true_value: _like(true_value, value)) if self._is_edited(site) else real

    def _site(self) -> Site:
        calls = []
        frame = inspect.currentframe()
        while frame and frame is not self._caller:
            if frame.f_code.co_filename != __file__:
                calls.append((id(frame.f_code), frame.f_lasti))
            frame = frame.f_back
        return tuple(calls)


def _is_image(array: np.ndarray, image_sides: Collection[int]) -> bool:
    """Say whether this is a canvas or a frame that the environment keeps, which is meant to show the edit."""
    sides = [side for side in array.shape if side >= SMALLEST_SIDE]
    return len(sides) > 1 and (array.dtype == np.uint8 or set(sides) <= set(image_sides))


def _random_state(value: Any) -> Any:
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        _, key, *position = value.get_state()
        return np.asarray(key).tobytes(), position
    return value.getstate()


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, list | tuple | deque):
        return dict(enumerate(value))
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    fields = {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})
    return fields or None


def changed_attributes(
    true: Mapping[str, Any], edited: Mapping[str, Any], left_out: Collection[Place], image_sides: Collection[int]
) -> Iterator[str]:
    """Yield the paths at which two copies of an environment's attributes differ, but for images and `left_out`."""
    waiting: deque[tuple[str, Any, Any]] = deque([("", true, edited)])
    # An object may be reached by several paths, as when the ball is also in a list of all objects.
    compared = {}
    while waiting:
        path, first, second = waiting.popleft()
        if first is second or path in left_out or id(first) in compared:
            continue
        if isinstance(first, np.random.Generator | np.random.RandomState | random.Random):
            if type(first) is not type(second) or _random_state(first) != _random_state(second):
                yield RANDOM_STREAM
        elif isinstance(first, np.ndarray):
            is_equal = np.array_equal(first, second, equal_nan=first.dtype.kind == "f")
            if not is_equal and not _is_image(first, image_sides):
                yield path
        elif first is None or np.isscalar(first) or isinstance(first, set | frozenset):
            if repr(first) != repr(second) and np.any(first != second):
                yield path
        elif (attributes := _fields(first)) is not None:
            compared[id(first)] = first
            other = _fields(second) or {}
            names = {key: f"{path}.{key}".lstrip(".") for key in {**attributes, **other}}
            waiting += [(name, attributes.get(key), other.get(key)) for key, name in names.items()]
