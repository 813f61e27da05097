"""The four methods of Yan's paper. They score the same probes: I' = I * (1 - M) + blur(I) * M."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import scipy
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.agents.spec import Access
from atari_saliency.environments.layout import FrameShape
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import BlurFill, Fill, background_of
from atari_saliency.methods.images import BLUR_SIGMA, blurred, interpolation
from atari_saliency.methods.interface import Misfit, output_weights, saliency_method
from atari_saliency.methods.masking.blending import Answers
from atari_saliency.methods.masking.masked_states import masked_answers
from atari_saliency.methods.masking.masks import Products, Profiles, Segments

Stride = Annotated[int, Field(ge=1, le=64)]
Width = Annotated[float, Field(gt=0, le=100)]


@dataclass(frozen=True)
class ProbeGrid:
    """Gaussian bells of `radius`, one every `stride` pixels, which fade a frame into a fill. A blur has `sigma`."""

    shape: tuple[int, int]
    stride: int
    radius: float
    sigma: float

    @cached_property
    def bells(self) -> Profiles:
        """The bells, as a profile down and a profile across for each probe."""
        return Profiles(*map(self._bells_along, self.shape))

    def _bells_along(self, length: int) -> np.ndarray:
        pixels = np.arange(length)
        bells = np.exp(-((pixels - pixels[:: self.stride, None]) ** 2) / (2 * self.radius**2)).astype(np.float32)
        bells[bells < 1e-12] = 0  # their products would be denormal numbers, which are slow
        return bells

    @cached_property
    def _interpolations(self) -> list[np.ndarray]:
        return [interpolation(np.arange(0, length, self.stride), np.arange(length)) for length in self.shape]

    def spread(self, per_probe: np.ndarray) -> np.ndarray:
        """Turn one value for each probe, row by row, into a map."""
        rows, columns = self._interpolations
        return rows @ per_probe.reshape(rows.shape[1], columns.shape[1]) @ columns.T


def probe_answers(agent: Agent, batch: Batch, grid: ProbeGrid, fill: Fill) -> list[Answers]:
    """Return the agent's outputs for each clean state, and then under each probe."""
    faded = blurred(batch.observations, grid.sigma) if isinstance(fill, BlurFill) else fill.pictures(batch)
    return masked_answers(agent, batch, batch.observations, faded, [Products.after_empty(grid.bells)] * len(batch))


class ProbeAnswers(NamedTuple):
    """The agent's outputs, as float64: row 0 for the clean state, then one row per probe."""

    scores: np.ndarray
    values: np.ndarray
    action: int


Formula = Callable[[ProbeAnswers], np.ndarray]


def _log_softmax(scores: np.ndarray) -> np.ndarray:
    return scipy.special.log_softmax(scores, axis=-1)


def _drop(per_row: np.ndarray) -> np.ndarray:
    return per_row[0] - per_row[1:]


def greydanus_scores(answers: ProbeAnswers, target: str = "value", value: str = "state") -> np.ndarray:
    """Return (V - V')^2 / 2 (Yan, eq. 5), or |scores - scores'|^2 / 2 for the policy."""
    if target == "policy":
        return 0.5 * (_drop(answers.scores) ** 2).sum(-1)
    return 0.5 * _drop(answers.scores.mean(-1) if value == "mean" else answers.values) ** 2


def sarfa_scores(answers: ProbeAnswers) -> np.ndarray:
    """The harmonic mean of dP and K = 1 / (1 + KL(clean || perturbed)) over the other actions, where dP > 0."""
    drop = np.maximum(_drop(np.exp(_log_softmax(answers.scores)[:, answers.action])), 0)
    others = _log_softmax(np.delete(answers.scores, answers.action, -1))
    relevance = 1 / (1 + _drop(others) @ np.exp(others[0]))
    return 2 * relevance * drop / (relevance + drop)


def advantage_scores(answers: ProbeAnswers, softmax: bool = True) -> np.ndarray:
    """Return A(s, a) - A(s', a), with A = q - mean(q) (Yan, eq. 7 to 9)."""
    q = np.exp(_log_softmax(answers.scores)) if softmax else answers.scores
    return _drop(q[:, answers.action] - q.mean(-1))


def iyer_scores(answers: ProbeAnswers, weights: np.ndarray) -> np.ndarray:
    """Return Q(s, a) - Q(s', a) (Yan, eq. 6). `weights` picks or centres the action's score."""
    return _drop(answers.scores) @ weights


def _probe_all(
    agent: Agent, batch: Batch, fill: Fill, formula: Formula, stride: int, radius: float, sigma: float
) -> np.ndarray:
    grid = ProbeGrid(batch.frame_shape, stride, radius, sigma)
    maps = []
    for (scores, values), action in zip(probe_answers(agent, batch, grid, fill), batch.actions, strict=True):
        maps.append(grid.spread(formula(ProbeAnswers(scores.astype(float), values.astype(float), action))))
    return np.stack(maps)


def _probes(settings: Mapping[str, Any], shape: FrameShape) -> int | None:
    if settings.get("perturbation") == "objects":
        return None
    return math.prod(len(range(0, length, settings["stride"])) for length in shape)


def _lacks_value(settings: Mapping[str, Any], access: Access) -> Misfit | None:
    has_none = access.environment.is_continuous and (not access.has_value or settings["value"] != "state")
    if has_none and settings["target"] == "value":
        return Misfit("explains a value, which with continuous actions only a critic gives", "set `target` to policy")
    return None


@saliency_method(samples=_probes, baseline="blur", targets="none", misfit=_lacks_value, needs_image=True)
def greydanus(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    target: Literal["value", "policy"] = "value",
    value: Literal["state", "max", "mean"] = "state",
    stride: Stride = 5,
    radius: Width = 5.0,
    sigma: Width = BLUR_SIGMA,
) -> np.ndarray:
    """Map how far a local blur moves the outputs (Greydanus et al., 2018).

    With `value: state`, the value is the critic's, or the highest Q-value if there is no critic.
    """

    def formula(answers: ProbeAnswers) -> np.ndarray:
        values = answers.scores.max(-1) if value == "max" else answers.values
        return greydanus_scores(answers._replace(values=values), target, value)

    return _probe_all(agent, batch, baseline, formula, stride, radius, sigma)


@saliency_method(samples=_probes, baseline="blur", targets="actions", needs_image=True)
def sarfa(
    agent: Agent, batch: Batch, baseline: Fill, stride: Stride = 5, radius: Width = 5.0, sigma: Width = BLUR_SIGMA
) -> np.ndarray:
    """Map how specifically a local blur lowers the chosen action (Puri, Gupta et al., 2020)."""
    return _probe_all(agent, batch, baseline, sarfa_scores, stride, radius, sigma)


@saliency_method(samples=_probes, baseline="blur", signed=True, targets="actions", needs_image=True)
def advantage(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    softmax: bool = True,
    stride: Stride = 5,
    radius: Width = 5.0,
    sigma: Width = BLUR_SIGMA,
) -> np.ndarray:
    """Map how far a local blur lowers the chosen action's advantage (Yan)."""
    return _probe_all(agent, batch, baseline, lambda answers: advantage_scores(answers, softmax), stride, radius, sigma)


def _remove_objects(agent: Agent, state: Batch, fill: Fill, formula: Formula) -> np.ndarray:
    """An object is a connected patch of one grey level, other than the background, in the stack's brightest image."""
    from skimage.measure import label

    stack = state.observations[0]
    contrast = agent.spec.game.layout.contrast(stack, fill.pictures(state)[0]).astype(int)
    strongest = np.take_along_axis(contrast, np.abs(contrast).argmax(-1)[..., None], -1)[..., 0]
    objects, count = label(strongest, 0, return_num=True, connectivity=1)
    removed = np.eye(count + 1, dtype=np.float32)
    removed[0] = 0
    masks = [Segments(objects, removed)]
    ((scores, values),) = masked_answers(agent, state, state.observations, fill.pictures(state), masks)
    return np.append(0, formula(ProbeAnswers(scores.astype(float), values.astype(float), state.actions[0])))[objects]


@saliency_method(samples=_probes, baseline="blur", signed=True, needs_image=True)
def iyer(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    perturbation: Literal["blur", "objects"] = "blur",
    stride: Stride = 5,
    radius: Width = 5.0,
    sigma: Width = BLUR_SIGMA,
    output: Output = "score",
) -> np.ndarray:
    """Map the fall of the action's value under a local blur, as in Yan's paper, or without an object (Iyer et al.)."""

    def formula(answers: ProbeAnswers) -> np.ndarray:
        return iyer_scores(answers, output_weights(agent, np.array([answers.action]), output)[0])

    if perturbation == "objects":
        # A blur cannot remove an object.
        fill = background_of(agent.spec) if isinstance(baseline, BlurFill) else baseline
        return np.stack([_remove_objects(agent, state, fill, formula) for state in batch.chunks(1)])
    return _probe_all(agent, batch, baseline, formula, stride, radius, sigma)
