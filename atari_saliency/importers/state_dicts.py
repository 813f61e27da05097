"""PyTorch checkpoints as people save them: wrapped in dicts, with prefixed keys. No code in them is ever run."""

import io
import pickle
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.plugins import optional_library

StateDict = dict[str, Any]
WRAPPERS = re.compile(r"(?<![^.])(module|_orig_mod)\.")
"""What DataParallel and torch.compile put into keys."""
BUILD_IT = "name a module:function that loads and returns the model, as docs/own-agents.md shows"


class _Ignored:
    """Stands in for every object in a checkpoint that is no tensor or plain value, such as a run's arguments."""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


def _unpickled(contents: bytes, source: object) -> Any:
    torch = optional_library("torch", f"reading {source}")
    is_archive = zipfile.is_zipfile(io.BytesIO(contents))
    if is_archive and any(name.endswith("/constants.pkl") for name in zipfile.ZipFile(io.BytesIO(contents)).namelist()):
        raise InputError(f"{source} is a TorchScript program, not a state dict; {BUILD_IT}")
    try:
        classes = torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(contents)) if is_archive else []
        with torch.serialization.safe_globals([(_Ignored, name) for name in classes]):
            return torch.load(io.BytesIO(contents), map_location="cpu", weights_only=True)
    except Exception as error:
        if isinstance(error, pickle.UnpicklingError) and (is_archive or "GLOBAL" in str(error)):
            raise InputError(
                f"{source} holds Python objects that only its own code can restore; save it with "
                f"torch.save(model.state_dict(), ...), or {BUILD_IT}"
            ) from None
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
    return WRAPPERS.sub("", key)


class Checkpoint:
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
        return max(self._dicts.values(), key=len)

    def find(self, keys: Collection[str]) -> StateDict | None:
        """The one network that has all of `keys`, with its prefix removed. A target network gives way to the other."""
        found = {}
        for path, tensors in self._dicts.items():
            first = min(keys)
            for prefix in (key.removesuffix(first) for key in tensors if f".{key}".endswith(f".{first}")):
                under = {key.removeprefix(prefix): item for key, item in tensors.items() if key.startswith(prefix)}
                if under.keys() >= set(keys):
                    found[path + prefix] = under
        online = [name for name in found if "target" not in name.lower()] or list(found)
        if len(online) > 1:
            raise InputError(
                f"{self.source} holds several networks that fit ({', '.join(name.rstrip('./') for name in online)}); "
                "save the one to explain in a file of its own"
            )
        return found[online[0]] if online else None
