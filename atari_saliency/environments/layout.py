"""The form in which we hold the entry of an observation that maps are made of, and how it is shown to a person."""

from dataclasses import dataclass

import cv2
import numpy as np

from atari_saliency.environments import feature_charts

FrameShape = tuple[int, int]
Range = tuple[float, float]
LARGE_OBSERVATION = 1 << 18
LARGEST_SHOWN = 256
"""An image is shrunk to this many pixels a side where a page holds many."""


@dataclass(frozen=True)
class Layout:
    """An observation is (height, width, channels). Its channels hold each frame's colours, oldest frame first.

    An image on 256 levels is held as uint8. Any other keeps its own values, as float32. So does a vector, which is one
    line with a pixel for each feature.
    """

    height: int
    width: int
    frames: int
    colours: int = 1
    ranges: tuple[Range, ...] = ()
    """For float32, the values that were seen in each colour or in each feature. They set scales, and limit nothing."""
    features: tuple[str, ...] = ()
    """The names of a vector's features."""

    @property
    def is_vector(self) -> bool:
        """Whether it holds features, and no image."""
        return bool(self.features)

    @property
    def holds_floats(self) -> bool:
        """Whether observations are float32, and not uint8."""
        return bool(self.ranges)

    @property
    def frame_shape(self) -> FrameShape:
        """A frame's height and width."""
        return self.height, self.width

    @property
    def map_shape(self) -> tuple[int, ...]:
        """The shape of one map as a user gets it."""
        return (self.width,) if self.is_vector else self.frame_shape

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of one observation, (H, W, channels)."""
        return self.height, self.width, self.frames * self.colours

    @property
    def pixels(self) -> int:
        """The number of pixels in a frame, or of features in a vector."""
        return self.height * self.width

    @property
    def is_large(self) -> bool:
        """So large that fewer observations are kept, and shown."""
        return self.pixels * self.frames * self.colours > LARGE_OBSERVATION

    @property
    def white(self) -> int:
        """What held values are divided by, to give the input of `Agent.call`."""
        return 1 if self.holds_floats else 255

    def contrast(self, observations: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Return by how many of 256 levels some images differ from others, with the sign."""
        return self.as_bytes(observations).astype(np.int16) - self.as_bytes(others)

    def low_and_span(self, channels: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return where the held values start and how far they reach, as arrays that broadcast to an observation."""
        low, high = np.array(self.ranges or [(0, 255)] * self.colours, np.float32).T
        if self.is_vector:
            return low[:, None], (high - low)[:, None]
        return np.resize(low, channels or self.shape[2]), np.resize(high - low, channels or self.shape[2])

    def as_bytes(self, images: np.ndarray) -> np.ndarray:
        """Return images (..., channels) on 256 levels, for what draws on them or shows them."""
        if images.dtype == np.uint8:
            return images
        low, span = self.low_and_span(images.shape[-1])
        return np.rint(255 * ((images - low) / span).clip(0, 1)).astype(np.uint8)

    def frame(self, observations: np.ndarray, index: int = -1) -> np.ndarray:
        """Return one frame of an observation, or of each of many. A grey frame has no axis for its colours."""
        by_frame = observations.reshape(*observations.shape[:-1], -1, self.colours)[..., index, :]
        return by_frame[..., 0] if self.colours == 1 else by_frame

    def split(self, observations: np.ndarray) -> list[np.ndarray]:
        """Return all frames of the observations, the oldest first."""
        return [self.frame(observations, index) for index in range(self.frames)]

    def in_colour(self, frame: np.ndarray) -> np.ndarray:
        """Return a frame as RGB, for a person. Channels that are no three colours show as the brightest of them."""
        channels = frame[..., None] if self.colours == 1 else frame
        channels = self._charts(channels) if self.is_vector else self.as_bytes(channels)
        return channels if channels.shape[-1] == 3 else np.stack([channels.max(-1)] * 3, -1)

    def shown(self, observations: np.ndarray) -> np.ndarray:
        """Return observations for drawing. Colour gets an axis of its own, as (H, W, 1, 3) for the newest frame."""
        if self.is_vector:
            return self._charts(observations)
        if self.colours == 1:
            return self.as_bytes(observations)
        return self.in_colour(self.frame(observations))[..., None, :]

    def _charts(self, observations: np.ndarray) -> np.ndarray:
        newest = observations[..., -1].reshape(-1, self.width)
        charts = np.stack([feature_charts.values_chart(self.features, values) for values in newest])
        return charts.reshape(*observations.shape[:-3], *self.shown_shape, 1)

    @property
    def shown_shape(self) -> FrameShape:
        """The height and width of what `shown` gives."""
        return feature_charts.chart_shape(self.width) if self.is_vector else self.frame_shape

    def shown_maps(self, maps: np.ndarray) -> np.ndarray:
        """Return maps or masks (..., H, W) to lay over what `shown` gives. Those of a vector become bars."""
        if not self.is_vector:
            return maps
        drawn = [feature_charts.bars(each) for each in maps.reshape(-1, self.width).astype(float)]
        return np.reshape(drawn, (*maps.shape[:-2], *self.shown_shape)).astype(maps.dtype)

    def shown_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Return boxes (..., 4) in the pixels of what `shown` gives."""
        return feature_charts.line_boxes(boxes[..., 1], self.width) if self.is_vector else boxes


def shrunk(image: np.ndarray) -> np.ndarray:
    """Return a copy of an image that is small enough for a page."""
    share = LARGEST_SHOWN / max(image.shape[:2])
    return cv2.resize(image, None, fx=share, fy=share, interpolation=cv2.INTER_AREA) if share < 1 else image.copy()


def as_inputs(observations: np.ndarray) -> np.ndarray:
    """Return held observations as the float32 that `Agent.call` takes: uint8 divided by 255, and floats as they are."""
    return observations * np.float32(1 / 255) if observations.dtype == np.uint8 else observations
