"""Ask an agent about masked forms of states, by building each image. This works for any agent."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from atari_saliency.agents.agent import Agent, input_gradient
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.masking.masks import MASK_CHUNK, Masks, ranges


class Answers(NamedTuple):
    """An agent's scores (M, actions) and values (M,) under some masks."""

    scores: np.ndarray
    values: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable[Sequence[np.ndarray]]) -> "Answers":
        """Return the answers of all parts, one part after the other."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Ends(NamedTuple):
    """For some states, the images where a mask is 0 and where it is 1, as we hold them, and the memories."""

    at_zero: np.ndarray
    at_one: np.ndarray
    memories: np.ndarray
    white: int = 255

    def of(self, rows: list[int]) -> "Ends":
        """Return those of these states."""
        return Ends(self.at_zero[rows], self.at_one[rows], self.memories[rows], self.white)

    def base_and_change(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the two terms of an agent's input, `base + mask * change`."""
        base, other = (np.asarray(end, np.float32) / self.white for end in (self.at_zero, self.at_one))
        return base, other - base


def _blended(
    agent: Agent, build: Callable[..., Tensor], bases: Tensor, changes: Tensor, memories: Tensor, *described: Tensor
) -> tuple[Tensor, Tensor]:
    engine = agent.engine
    states = described[0]
    x = engine.take(bases, states) + build(engine, *described)[..., None] * engine.take(changes, states)
    return agent.call(x, engine.take(memories, states))[:2]


def blended_answers(agent: Agent, ends: Ends, masks: Sequence[Masks]) -> list[Answers]:
    """Return the answers under each state's masks. A batch spans states, and its images are built on the device."""
    kind = type(masks[0])
    described = kind.described(masks)  # type: ignore[arg-type]
    counts = list(map(len, masks))
    states = np.repeat(np.arange(len(masks)), counts)
    images = [agent.engine.tensor(each) for each in (*ends.base_and_change(), ends.memories)]
    shared = list(map(agent.engine.tensor, described.shared))
    blended = agent.compiled(_blended, kind.build)
    answers = Answers.joined(
        blended(*images, states[part], *shared, *(column[part] for column in described.by_mask))
        for part in ranges(len(states), agent.batch_size(MASK_CHUNK))
    )
    return list(map(Answers, *(np.split(column, np.cumsum(counts)[:-1]) for column in answers)))


def _slopes(
    agent: Agent, blank: Tensor, origin: Tensor, observations: Tensor, masks: Tensor, memories: Tensor, weights: Tensor
) -> Tensor:
    # TensorFlow is slow to broadcast or sum along a short last axis, so the frames are spread and joined as products.
    engine = agent.engine
    height, width, frames = observations.shape[1:]
    ones = np.ones((1, frames), np.float32)
    by_state = [engine.rows(observations), -1]
    blank = engine.reshape(blank, [1, -1])
    states = engine.reshape(engine.scaled(observations), by_state)
    masks = engine.reshape(engine.reshape(masks, [-1, 1]) @ engine.tensor(ones), by_state)
    x = engine.reshape(blank + (states - blank) * masks, [-1, height, width, frames])
    gradients = engine.reshape(input_gradient(agent, x, memories, weights), by_state)
    by_frame = engine.reshape(gradients * (states - engine.reshape(origin, [1, -1])), [-1, frames])
    return engine.reshape(by_frame @ engine.tensor(ones.T), [-1, height, width])


class DimmedStates:
    """A mask shows a pixel at 1 and sets it to the fill at 0. `weights` turn each state's scores into its output."""

    def __init__(self, agent: Agent, batch: Batch, fill: Fill, weights: np.ndarray) -> None:
        self._agent = agent
        self._batch = batch
        self._fill = fill
        self._weights = weights
        self.white = agent.spec.game.layout.white

    def slopes(self, masks: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
        """Return the outputs' slopes under masks (states, M, H, W), as each pixel goes from `origin` to the state.

        `origin` is an input of the agent. By default it is the fill, which gives the gradients by the masks.
        """
        states, count = masks.shape[:2]
        owners = np.repeat(np.arange(states), count)
        flat = masks.reshape(states * count, *masks.shape[2:]).astype(np.float32)
        blank = self._fill.inputs(self._batch)
        answer = partial(self._agent.compiled(_slopes), blank, blank if origin is None else origin)
        parts = []
        for part in ranges(len(owners), self._agent.batch_size(MASK_CHUNK)):
            rows = owners[part]
            parts.append(
                answer(self._batch.observations[rows], flat[part], self._batch.memories[rows], self._weights[rows])
            )
        return np.concatenate(parts).reshape(masks.shape)

    def outputs_without(self, deleted: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return each state's outputs under any number of boolean masks (H, W) that say which pixels to delete."""
        counts = [len(each) for each in deleted]
        owners = np.repeat(np.arange(len(counts)), counts)
        flat = np.concatenate(deleted)
        outputs = [np.zeros(0, np.float32)]
        for part in ranges(len(owners), self._agent.batch_size(MASK_CHUNK)):
            rows = owners[part]
            observations = self._batch.observations[rows]
            state, *place = np.nonzero(flat[part])
            observations[state, *place] = self._fill.pictures(self._batch)[0, *place]
            scores = self._agent.outputs(observations, self._batch.memories[rows]).scores
            outputs.append((scores * self._weights[rows]).sum(-1))
        return np.split(np.concatenate(outputs), np.cumsum(counts)[:-1])
