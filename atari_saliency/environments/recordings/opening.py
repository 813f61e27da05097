"""Open whatever a user gives as `data`, and say in one line what is wrong with it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from atari_saliency.core.code import path_digest
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import DAMAGED_ARCHIVE, files_in
from atari_saliency.environments.recordings.arrays import ArrayRecordings, NpzRecordings
from atari_saliency.environments.recordings.interface import Recordings
from atari_saliency.environments.recordings.lerobot_dataset import INFO, LeRobotRecordings
from atari_saliency.environments.recordings.minari_dataset import MinariRecordings, minari_folder
from atari_saliency.environments.recordings.videos import ImageRecordings

IN_THIS_PROCESS = "<episodes "

_given: dict[str, Recordings] = {}


@contextmanager
def blamed_on_the_recordings(label: str) -> Iterator[None]:
    """Turn whatever a format's library raises for a damaged file into one line."""
    try:
        yield
    except InputError:
        raise
    except (*DAMAGED_ARCHIVE, IndexError, TypeError) as error:
        name = "the recordings" if label in _given else label
        cause = f"{type(error).__name__}: {one_line(error)[:160]}"
        raise InputError(f"cannot read {name} ({cause}); restore what is missing, cut or unlike the rest") from None


def label_of(data: Any) -> str:
    """Return the text under which `open_recordings` finds a path, a dataset or a list of episodes again."""
    if type(data).__name__ == "LeRobotDataset":
        if data.episodes is not None:
            raise InputError("we read a LeRobot dataset whole, and this one is a choice of episodes; give its folder")
        data = data.root
    if isinstance(data, str | Path):
        if not Path(data).exists():
            raise InputError(f"there are no recordings at {data}; check the path")
        return Path(data).as_posix()
    label = f"{IN_THIS_PROCESS}{len(_given)}>"
    if type(data).__name__ == "MinariDataset":
        _given[label] = MinariRecordings(data)
    elif isinstance(data, Mapping | list | tuple):
        _given[label] = ArrayRecordings([data] if isinstance(data, Mapping) else data)
    else:
        raise InputError(f"`data` is a {type(data).__name__}; give a path, or a list of episodes that are each a dict")
    return label


@lru_cache(maxsize=8)
def _digest(path: Path, _stamps: object) -> str:
    return path_digest(path)


def digest_of(label: str) -> str:
    """Return a digest of the recordings' files as they are now. Episodes in this process have none."""
    if label in _given:
        return ""
    path = Path(label_of(label)).resolve()
    return _digest(path, tuple((file, file.stat().st_size, file.stat().st_ctime_ns) for file in files_in(path)))


@lru_cache(maxsize=2)
def open_recordings(label: str, digest: str) -> Recordings:
    """Open recordings. They stay open for as long as their files have the same digest."""
    if label in _given:
        return _given[label]
    path = Path(label_of(label)).resolve()
    with blamed_on_the_recordings(label):
        if path.suffix.lower() == ".npz":
            return NpzRecordings(path)
        if (path / INFO).is_file():
            return LeRobotRecordings(path)
        return MinariRecordings(folder) if (folder := minari_folder(path)) else ImageRecordings(path)
