"""Episodes that are only images: videos, and folders of frames."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.environments.recordings.interface import Recordings

VIDEOS = (".mp4", ".webm", ".mkv", ".avi", ".mov")
IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
SEEK_BEYOND = 1.0
"""A frame that lies more seconds ahead is sought, and a nearer one is reached by decoding on."""
TOLERANCE = 1e-3
"""The seconds by which a frame's time may differ from the one that is asked for."""


def cut_video(path: Path, cause: str) -> InputError:
    """Return the error for a video that cannot be read to its end."""
    return InputError(f"the video {path} is missing, cut or damaged ({cause}); copy or encode it again")


def frame_times(path: Path) -> np.ndarray:
    """Return the second at which each frame of a video is shown, without decoding any."""
    import av

    try:
        with av.open(path) as container:
            stream = container.streams.video[0]
            packets = [(each.pts, each.is_corrupt) for each in container.demux(stream) if each.pts is not None]
            times = np.sort([float(pts * (stream.time_base or 0)) for pts, _ in packets])
            stated_end = ((container.start_time or 0) + (container.duration or 0)) / av.time_base
            is_short = len(times) < stream.frames or (not stream.frames and max(times, default=0) < stated_end - 1)
    except (av.FFmpegError, IndexError) as error:
        raise cut_video(path, one_line(error)[:120]) from None
    if is_short or not packets or any(is_corrupt for _, is_corrupt in packets):
        raise cut_video(path, f"it breaks off after {len(times)} frames")
    return times


def frames_at(path: Path, times: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return the RGB frames at these ascending seconds."""
    import av

    frames = []
    try:
        with av.open(path) as container:
            stream = container.streams.video[0]
            decoded: Iterator[av.VideoFrame] = iter(())
            reached = -np.inf
            for time in times:
                if time > reached + SEEK_BEYOND:
                    container.seek(int((time + TOLERANCE) / (stream.time_base or 1)), stream=stream)
                    decoded = container.decode(stream)
                frame = next((each for each in decoded if each.time > time - TOLERANCE), None)
                if frame is None or frame.time > time + TOLERANCE:
                    raise cut_video(path, f"it has no frame at {time:.2f} s")
                frames.append(frame.to_ndarray(format="rgb24"))
                reached = time
    except av.FFmpegError as error:
        raise cut_video(path, one_line(error)[:120]) from None
    return np.stack(frames)


def _in_counting_order(paths: Iterator[Path]) -> list[Path]:
    """Put frame 2 before frame 10. Hidden files, such as those that macOS adds, are left out."""

    def key(path: Path) -> list[int | str]:
        return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path.name))]

    return sorted((path for path in paths if not path.name.startswith(".")), key=key)


def _frames_in(folder: Path) -> list[Path]:
    return [file for file in _in_counting_order(folder.iterdir()) if file.suffix.lower() in IMAGES]


def _read_frame(file: Path) -> np.ndarray:
    with Image.open(file) as image:
        return np.asarray(image if image.mode in ("L", "I;16") else image.convert("RGB"))


class ImageRecordings(Recordings):
    """A video or a folder of frames is one episode. A folder of those has one for each."""

    def __init__(self, path: Path) -> None:
        sources = [path] if path.is_file() or _frames_in(path) else _in_counting_order(path.iterdir())
        self._episodes = [
            each for each in sources if (_frames_in(each) if each.is_dir() else each.suffix.lower() in VIDEOS)
        ]
        if not self._episodes:
            raise InputError(
                f"cannot tell what recordings {path} holds; give an .npz file, a video, a folder of frames, or the "
                "folder of a Minari or LeRobot dataset"
            )
        self.lengths = [len(_frames_in(each) if each.is_dir() else frame_times(each)) for each in self._episodes]

    def observations(self, episode: int, steps: np.ndarray, keys: Collection[str]) -> np.ndarray:
        source = self._episodes[episode]
        if source.is_file():
            return frames_at(source, frame_times(source)[steps])
        files = _frames_in(source)
        return np.stack([_read_frame(files[step]) for step in steps])
