"""Read PyTorch checkpoints as people save them, without running any code that they hold."""

import io
import pickle
import re
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Mapping
from importlib import import_module
from types import SimpleNamespace
from typing import Any

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.own_code import optional_library

StateDict = dict[str, Any]
WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")
"""What DataParallel and torch.compile put into keys."""
REBUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_parameter")
LAGGING = re.compile(r"target|tgt|lagg|(^|[_./])old|_old|targ(?![a-z])", re.IGNORECASE)
"""These words mark the name of a network that only follows the one that plays."""
BUILD_IT = "name a module:function that loads and returns the model, as docs/own-agents.md shows"


class Ignored:
    """Takes the place of an object that is of no interest, such as a run's arguments or a deque of its returns."""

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


def _part_of_a_tensor(module: str, name: str) -> Any:
    import torch

    if (module, name) == ("collections", "OrderedDict"):
        return OrderedDict
    if module == "torch._utils" and name in REBUILDERS:
        return getattr(torch._utils, name)
    found = vars(torch).get(name) if module == "torch" else None
    return found if isinstance(found, torch.dtype) or found is torch.Size else None


def _unpickled(contents: bytes, source: object) -> Any:
    torch = optional_library("torch", f"reading {source}")
    is_archive = zipfile.is_zipfile(io.BytesIO(contents))
    if is_archive and any(name.endswith("/constants.pkl") for name in zipfile.ZipFile(io.BytesIO(contents)).namelist()):
        raise InputError(f"{source} is a TorchScript program, not a state dict; {BUILD_IT}")
    restricted = unpickler(_part_of_a_tensor, [])
    library = SimpleNamespace(
        __name__="restricted", Unpickler=restricted, load=lambda file, **options: restricted(file, **options).load()
    )
    try:
        if str(source).endswith(".safetensors"):
            return import_module("safetensors.torch").load(contents)
        with warnings.catch_warnings(action="ignore"):
            return torch.load(io.BytesIO(contents), map_location="cpu", pickle_module=library, weights_only=False)
    except Exception as error:
        raise InputError(
            f"{source} is cut or no PyTorch file ({one_line(error)[:100]}); copy or save it again"
        ) from None


def _dicts_of_tensors(stored: Any, path: str = "") -> Iterator[tuple[str, StateDict]]:
    parts = (
        stored.items() if isinstance(stored, Mapping) else enumerate(stored) if isinstance(stored, list | tuple) else ()
    )
    tensors = {}
    for key, part in parts:
        if hasattr(part, "data_ptr"):
            tensors[plain_key(str(key))] = part
        else:
            yield from _dicts_of_tensors(part, f"{path}{key}/")
    if tensors:
        yield path, tensors


def plain_key(key: str) -> str:
    """Return a weight's name without the prefixes that wrappers such as DataParallel add."""
    return WRAPPERS.sub("", key)


class Checkpoint:
    """The state dicts in a PyTorch file, which is read without running its code."""

    def __init__(self, contents: bytes, source: object) -> None:
        self.source = source
        self._dicts = dict(_dicts_of_tensors(_unpickled(contents, source)))
        if not self._dicts:
            raise InputError(
                f"{source} holds a whole Python object, and no state dict; save it with "
                f"torch.save(model.state_dict(), ...), or {BUILD_IT}"
            )

    @property
    def largest(self) -> StateDict:
        """The state dict with the most weights."""
        return max(self._dicts.values(), key=len)

    def find(self, keys: Collection[str]) -> StateDict | None:
        """Return the one network that has all of `keys`, without its prefix.

        A target network gives way to the other.
        """
        found = {}
        for path, tensors in self._dicts.items():
            first = min(keys)
            for prefix in (key.removesuffix(first) for key in tensors if f".{key}".endswith(f".{first}")):
                under = {key.removeprefix(prefix): item for key, item in tensors.items() if key.startswith(prefix)}
                if under.keys() >= set(keys):
                    found[path + prefix] = under
        online = [name for name in found if not LAGGING.search(name)] or list(found)
        if len(online) > 1:
            raise InputError(
                f"{self.source} holds several networks that fit ({', '.join(name.rstrip('./') for name in online)}); "
                "save the one to explain in a file of its own"
            )
        return found[online[0]] if online else None
