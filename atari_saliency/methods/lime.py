"""LIME (Ribeiro et al., 2016): a linear model of the output over hidden and shown segments.

Sampling and weights are those of the `lime` package's image explainer, and the fit is the package's own.
"""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import output_weights, saliency_method
from atari_saliency.methods.masking.masked_states import HideWith, hiding_fill, masked_answers, refuse_two_baselines
from atari_saliency.methods.masking.masks import Segments

KERNEL_WIDTH = 0.25
Samples = Annotated[int, Field(ge=2, le=100_000)]
Frame = Literal["newest", "oldest"]
Positive = Annotated[float, Field(gt=0)]
Segmenter = Callable[[np.ndarray], np.ndarray]


def shown_segments(seed: int, samples: int, segments: int) -> np.ndarray:
    """Draw which segments each sample shows, as (samples, segments) of 0 and 1. The first is the clean state."""
    shown = draws(seed, "lime").integers(2, size=(samples, segments), dtype=np.uint8).astype(np.float32)
    shown[0] = 1
    return shown


def _fit(shown: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    from lime.lime_base import LimeBase
    from sklearn import config_context

    cosine_distances = 1 - np.sqrt(shown.mean(-1, dtype=np.float64))
    explainer = LimeBase(lambda distance: np.exp(-(distance**2) / KERNEL_WIDTH**2 / 2), random_state=0)
    # The intercept absorbs the shift, and a constant output then gives exact zeros.
    labels = (outputs - outputs[0]).astype(np.float64)[:, None]
    with config_context(assume_finite=True, skip_parameter_validation=True):
        _, weights, _, _ = explainer.explain_instance_with_data(
            shown.astype(np.float64), labels, cosine_distances, 0, shown.shape[1], feature_selection="none"
        )
    return np.array([weight for _, weight in sorted(weights)])


def _lime(
    agent: Agent, state: Batch, segmenter: Segmenter, samples: int, frame: Frame, output: Output, fill: Fill
) -> np.ndarray:
    hidden = fill.pictures(state)
    # Quickshift's distances depend on the grey levels themselves, so they are measured from the fill.
    layout = agent.spec.game.layout
    contrast = np.abs(layout.contrast(state.observations, hidden)).astype(np.uint8)
    # The image explainer hands its segmenters a grey image as RGB.
    image = layout.in_colour(layout.frame(contrast[0], -1 if frame == "newest" else 0))
    labels, segments = np.unique(segmenter(image), return_inverse=True)
    segments, shown = segments.reshape(layout.frame_shape), shown_segments(state.seeds[0], samples, len(labels))
    ((scores, _),) = masked_answers(agent, state, hidden, state.observations, [Segments(segments, shown)])
    return _fit(shown, scores @ output_weights(agent, state.actions, output)[0])[segments]


@saliency_method(samples="samples", signed=True, baseline="grey", check=refuse_two_baselines, needs_image=True)
def lime_quickshift(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    samples: Samples = 1000,
    kernel_size: Annotated[float, Field(ge=1)] = 1.0,
    max_distance: Positive = 4.0,
    ratio: Annotated[float, Field(ge=0, le=1)] = 0.2,
    frame: Frame = "newest",
    output: Output = "score",
    hide_with: HideWith = "fill",
) -> np.ndarray:
    """Map the weights of LIME's linear model over Quickshift's segments (Ribeiro et al., 2016)."""
    from skimage.segmentation import quickshift

    def segmenter(image: np.ndarray) -> np.ndarray:
        return quickshift(image, ratio=ratio, kernel_size=kernel_size, max_dist=max_distance)

    fill = hiding_fill(baseline, hide_with)
    return np.stack([_lime(agent, state, segmenter, samples, frame, output, fill) for state in batch.chunks(1)])


@saliency_method(samples="samples", signed=True, baseline="grey", check=refuse_two_baselines, needs_image=True)
def lime_felzenszwalb(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    samples: Samples = 1000,
    scale: Positive = 100.0,
    sigma: Annotated[float, Field(ge=0)] = 0.5,
    min_size: Annotated[int, Field(ge=1)] = 20,
    frame: Frame = "newest",
    output: Output = "score",
    hide_with: HideWith = "fill",
) -> np.ndarray:
    """Map the weights of LIME's linear model over Felzenszwalb's segments (Ribeiro et al., 2016)."""
    from skimage.segmentation import felzenszwalb

    def segmenter(image: np.ndarray) -> np.ndarray:
        return felzenszwalb(image, scale=scale, sigma=sigma, min_size=min_size)

    fill = hiding_fill(baseline, hide_with)
    return np.stack([_lime(agent, state, segmenter, samples, frame, output, fill) for state in batch.chunks(1)])
