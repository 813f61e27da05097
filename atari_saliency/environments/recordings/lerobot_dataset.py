"""A LeRobot dataset of v2.1 or v3.0: rows in Parquet files, and frames in videos or among the rows.

LeRobot itself needs Python 3.12, and no longer opens v2.1. So we read the files, and a test compares the frames.
"""

import io
import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from atari_saliency.core.errors import InputError
from atari_saliency.core.own_code import optional_library
from atari_saliency.core.settings import Json
from atari_saliency.environments.recordings.interface import Observations, Recordings
from atari_saliency.environments.recordings.videos import cut_video, frames_at

INFO = Path("meta/info.json")
VERSIONS = ("v2.0", "v2.1", "v3.0")
ACTION, TASK = "action", "task"
PREFIX = "observation."
ROWS_AT_A_TIME = 64


def _lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def _names(feature: Json) -> Sequence[str]:
    """Older datasets group the names, as in {"motors": [...]}."""
    names = feature.get("names") or []
    names = [name for group in names.values() for name in group] if isinstance(names, dict) else names
    return names if len(set(names)) == len(names) == np.prod(feature["shape"]) else ()


class LeRobotRecordings(Recordings):
    """Observations are as LeRobot gives them: images as float32 (3, H, W) in [0, 1], and the `task` as a text."""

    def __init__(self, root: Path) -> None:
        self._parquet = optional_library("pyarrow.parquet", "a LeRobot dataset")
        self._root = root
        self._info = json.loads((root / INFO).read_bytes())
        if (version := self._info["codebase_version"]) not in VERSIONS:
            raise InputError(f"{root} is a LeRobot dataset of {version}; convert it to v2.1 or v3.0")
        self._has_shared_files = version == "v3.0"
        self._features = self._info["features"]
        self._episodes, self._tasks = self._of_version_3() if self._has_shared_files else self._of_version_2()
        self.lengths = [episode["length"] for episode in self._episodes]
        self._keys = [key for key in self._features if key.startswith(PREFIX)]
        vectors = [key for key in self._keys if self._features[key]["dtype"] not in ("video", "image")]
        self.features = {key: names for key in vectors if (names := _names(self._features[key]))}
        self.action_names = _names(self._features[ACTION]) if ACTION in self._features else ()
        self._refuse_missing_columns()
        self._refuse_cut_videos()

    def _of_version_2(self) -> tuple[list[Json], dict[int, str]]:
        tasks = {line["task_index"]: line[TASK] for line in _lines(self._root / "meta/tasks.jsonl")}
        return _lines(self._root / "meta/episodes.jsonl"), tasks

    def _of_version_3(self) -> tuple[list[Json], dict[int, str]]:
        episodes = []
        for file in sorted(self._root.glob("meta/episodes/*/*.parquet")):
            columns = [name for name in self._parquet.read_schema(file).names if not name.startswith("stats/")]
            episodes += self._parquet.read_table(file, columns=columns).to_pylist()
        tasks = self._parquet.read_table(self._root / "meta/tasks.parquet").to_pydict()
        # The texts are the table's index, which has no name in some releases.
        numbers = tasks.pop("task_index")
        return episodes, dict(zip(numbers, next(iter(tasks.values())), strict=True))

    def _file(self, episode: Json, video: str | None = None) -> Path:
        number = episode["episode_index"]
        places = {"episode_index": number, "episode_chunk": number // self._info["chunks_size"], "video_key": video}
        if self._has_shared_files:
            kind = f"videos/{video}" if video else "data"
            places |= {name: episode[f"{kind}/{name}"] for name in ("chunk_index", "file_index")}
        return self._root / self._info["video_path" if video else "data_path"].format(**places)

    def _frame_times(self, episode: Json, video: str, steps: np.ndarray) -> np.ndarray:
        return episode.get(f"videos/{video}/from_timestamp", 0.0) + steps / self._info["fps"]

    def _refuse_missing_columns(self) -> None:
        wanted = [key for key in (*self._keys, ACTION) if self._features.get(key, {}).get("dtype", "video") != "video"]
        for file in dict.fromkeys(map(self._file, self._episodes)):
            present = self._parquet.read_schema(file).names
            if missing := [name for name in ("episode_index", "task_index", *wanted) if name not in present]:
                raise InputError(f"{file} has no column {missing[0]}; restore the file, or download the dataset again")

    def _refuse_cut_videos(self) -> None:
        """Read the last frame of each file now, and not after hours of work."""
        for video in (key for key in self._keys if self._features[key]["dtype"] == "video"):
            for file, episode in {self._file(episode, video): episode for episode in self._episodes}.items():
                if not file.is_file():
                    raise cut_video(file, "there is no such file")
                frames_at(file, self._frame_times(episode, video, np.array([episode["length"] - 1])))

    def _rows(self, episode: Json, steps: np.ndarray, columns: Sequence[str]) -> dict[str, list[Any]]:
        """Return these columns at some steps. A file may hold the images of many episodes, so it is read in pieces."""
        path = self._file(episode)
        found: dict[str, list[Any]] = {column: [] for column in columns}
        with self._parquet.ParquetFile(path) as file:
            own = np.flatnonzero(file.read(["episode_index"])[0].to_numpy() == episode["episode_index"])
            if len(own) != episode["length"]:
                raise InputError(f"{path} has {len(own)} of an episode's {episode['length']} rows; restore the file")
            wanted = own[steps]
            ends = np.cumsum([file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)])
            for group in np.unique(np.searchsorted(ends, wanted, "right")).tolist():
                start = ends[group - 1] if group else 0
                for piece in file.iter_batches(ROWS_AT_A_TIME, [group], list(columns)):
                    rows = wanted[(start <= wanted) & (wanted < start + len(piece))] - start
                    for column, values in piece.take(rows).to_pydict().items():
                        found[column] += values
                    start += len(piece)
        return found

    def _entry(self, key: str, episode: Json, steps: np.ndarray, rows: dict[str, list[Any]]) -> np.ndarray:
        feature = self._features[key]
        if feature["dtype"] not in ("video", "image"):
            return np.array(rows[key], str if feature["dtype"] == "string" else feature["dtype"])
        if (feature.get("info") or {}).get("is_depth_map") or (feature.get("info") or {}).get("video.is_depth_map"):
            raise InputError(f"we cannot decode the depth in {key}; read it with LeRobot, and give episodes in Python")
        if feature["dtype"] == "video":
            frames = frames_at(self._file(episode, key), self._frame_times(episode, key, steps))
        else:
            frames = np.stack([np.asarray(Image.open(io.BytesIO(row["bytes"])).convert("RGB")) for row in rows[key]])
        return frames.transpose(0, 3, 1, 2).astype(np.float32) / 255

    def observations(self, episode: int, steps: np.ndarray, keys: Collection[str]) -> Observations:
        about = self._episodes[episode]
        # Where the policy asks for an entry that is missing, all are given, so that the error can name them.
        read = [key for key in self._keys if key in keys or not {*self._keys, TASK} >= set(keys) or not keys]
        columns = [key for key in read if self._features[key]["dtype"] != "video"]
        rows = self._rows(about, steps, [*columns, "task_index"])
        tasks = np.array([self._tasks[number] for number in rows["task_index"]])
        return {**{key: self._entry(key, about, steps, rows) for key in read}, TASK: tasks}

    def actions(self, episode: int) -> np.ndarray | None:
        if ACTION not in self._features:
            return None
        rows = self._rows(self._episodes[episode], np.arange(self.lengths[episode]), [ACTION])
        return np.array(rows[ACTION], self._features[ACTION]["dtype"])
