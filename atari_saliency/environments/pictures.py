"""An observation as one picture for a person."""

import numpy as np


def backdrop(observation: np.ndarray) -> np.ndarray:
    """The newest frame, with older grey ones as a fainter trail. The observation is as `Layout.shown` gives it."""
    if observation.ndim == 4:
        return observation[:, :, -1]
    return np.maximum(observation[..., -1], observation.max(-1) // 2)
