"""Extremal perturbations: for each state, the smooth mask of a given area that keeps most of the output."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.interface import Engine, same_padding
from atari_saliency.agents.head import Output
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import output_weights, saliency_method

Variant = Literal["preserve", "delete", "dual"]
Areas = Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], Field(min_length=1, max_length=20)]
COLDNESS = 20.0
"""Of the smooth maximum, as in the paper."""
AREA_WEIGHTS = (0.01, 1.0)
"""At the first and the last iteration, against the output's largest gradient so far."""
NEIGHBOURS = tuple(product(range(3), repeat=2))


@cache
def _bumps(step: int) -> np.ndarray:
    """Return the paper's kernel, flat at a cell's centre and falling beyond, as (pixels of a cell, NEIGHBOURS)."""
    pixels = (np.indices((step, step)).reshape(2, -1).T + 0.5) / step + 1
    distances = np.linalg.norm(pixels[:, None] - (np.array(NEIGHBOURS) + 0.5), axis=-1)
    return np.exp(-2 * np.maximum(2 * distances - 1, 0) ** 2).astype(np.float32)


def smooth_masks(engine: Engine, cells: Tensor, step: int, shape: tuple[int, int]) -> Tensor:
    """Return masks (N, H, W) from one parameter a cell: the smooth maximum of parameter times kernel nearby."""
    if step == 1:
        return cells
    rows, columns = cells.shape[1:]
    padded = engine.pad(cells[..., None], (1, 1, 1, 1))
    nearby = engine.concatenate([padded[:, top : top + rows, left : left + columns] for top, left in NEIGHBOURS])
    offers = nearby[..., None, :] * engine.tensor(_bumps(step))
    pixels = engine.sum(offers * engine.activation("softmax", COLDNESS * offers), -1)
    return engine.depth_to_space(pixels, step)[:, : shape[0], : shape[1], 0]


@dataclass(frozen=True)
class _Search:
    area: float
    iterations: int
    step: int
    rate: float
    variant: Variant


def _area_error(engine: Engine, masks: Tensor, area: float) -> Tensor:
    """Return half the squared distance of each sorted mask from one that is 1 on `area` of its pixels, and else 0."""
    flat = engine.reshape(masks, [-1, masks.shape[1] * masks.shape[2]])
    highest = engine.highest(flat, max(1, round(area * flat.shape[1])))
    return 0.5 * engine.sum(flat**2, -1) - engine.sum(highest, -1)


def _optimised_mask(
    agent: Agent, search: _Search, observations: Tensor, hidden: Tensor, memories: Tensor, weights: Tensor
) -> Tensor:
    shape = tuple(observations.shape[1:3])
    engine = agent.engine
    blank = engine.scaled(hidden)
    contrast = engine.scaled(observations) - blank

    def output(masks: Tensor) -> Tensor:
        return engine.sum(agent.call(blank + masks[..., None] * contrast, memories)[0] * weights, -1)

    def reward(masks: Tensor) -> Tensor:
        kept = output(masks) if search.variant != "delete" else 0
        left = output(1 - masks) if search.variant != "preserve" else 0
        return kept - left

    def improve(iteration: Tensor, cells: Tensor, velocity: Tensor, scale: Tensor) -> tuple[Tensor, ...]:
        with engine.tape(is_reused=True) as tape:
            watched = tape.watch(cells)
            masks = smooth_masks(engine, watched, search.step, shape)
            rewards = reward(masks)
            errors = _area_error(engine, masks, search.area)
        gain = tape.gradient(rewards, watched)
        # Q-values and logits have no common scale, so the reward's gradient is measured against its largest.
        scale = engine.maximum(scale, engine.max(abs(gain), (1, 2), keepdims=True))
        relative_gain = gain / engine.where(scale > 0, scale, scale + 1)
        area_weight = AREA_WEIGHTS[0] * (AREA_WEIGHTS[1] / AREA_WEIGHTS[0]) ** (iteration / search.iterations)
        pull = relative_gain - area_weight * tape.gradient(errors, watched) / search.step**2
        velocity = 0.9 * velocity + pull
        return engine.clip(cells + search.rate * velocity, 0, 1), velocity, scale

    # A cell of plain background changes nothing, so it starts switched off and takes up none of the area.
    occupied = engine.max(engine.floats(observations != hidden), -1, keepdims=True)
    cell = search.step, search.step
    start = 0.5 * engine.max_pool(occupied, cell, cell, same_padding(shape, cell, cell))[..., 0]
    cells, _, scale = engine.loop(search.iterations, improve, (start, 0 * start, 0 * start[:, :1, :1]))
    return smooth_masks(engine, cells, search.step, shape) * engine.floats(scale > 0)


@saliency_method(
    "gradients",
    samples=lambda settings, _: (
        settings["iterations"] * len(settings["areas"]) * (2 if settings["variant"] == "dual" else 1)
    ),
    baseline="grey",
    needs_image=True,
)
def extremal_perturbation(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    areas: Areas = (0.002,),
    iterations: Annotated[int, Field(ge=1, le=10_000)] = 20,
    step: Annotated[int, Field(ge=1, le=32)] = 3,
    rate: Annotated[float, Field(gt=0, le=10)] = 0.3,
    variant: Variant = "dual",
    output: Output = "centred",
) -> np.ndarray:
    """Sum, over `areas`, the mask m of that area that maximises output(baseline + m * (state - baseline)).

    Fong, Patrick and Vedaldi, "Understanding Deep Networks via Extremal Perturbations and Smooth Masks", 2019. A mask
    has one parameter for each cell of `step` pixels a side, and is found by `iterations` steps of gradient ascent with
    momentum, at `rate`. The `variant` delete lowers the output under 1 - m instead, and dual does both.
    """
    weights = output_weights(agent, batch.actions, output)
    searches = [agent.compiled(_optimised_mask, _Search(area, iterations, step, rate, variant)) for area in areas]
    hidden = baseline.pictures(batch)
    return np.sum([search(batch.observations, hidden, batch.memories, weights) for search in searches], axis=0)
