"""DeepLIFT: one backward pass, in which each nonlinearity passes on its mean slope from a reference to the state."""

import sys
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from atari_saliency.agents import network
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.agents.network import Trace
from atari_saliency.agents.spec import INPUT, LOW_PRECISION, Layer, Level
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import output_weights, saliency_method, sum_over_frames

UNCHANGED = 1e-6
"""A smaller difference from the reference is rounding. There the gradient stands in for the mean slope."""
PATH_STEPS = 8
GOOD_GAP = 0.05
"""A map that misses more than this share of the output's change is made again, on a path of more pieces."""
TOLERABLE_GAP = 0.1
PIECES = (2, 4, 8, 16)
LEAST_CHANGE = 1e-3
LEAST_CHANGE_IN_16_BITS = 0.5
"""A gap is held against at least this share of the largest score, since a smaller change is partly rounding."""


class _Multipliers:
    """A layer's multipliers are the output's change per change of that layer's outputs."""

    def __init__(self, agent: Agent, state: Trace, reference: Trace) -> None:
        self._engine = agent.engine
        self._network = agent.network
        self._state = state
        self._reference = reference

    def of_input(self, weights: Tensor) -> Tensor:
        graph = self._network.graph
        multipliers = {graph.scores: weights}
        for layer in reversed(graph.behind(graph.scores)):
            for source, part in zip(layer.inputs, self._back(layer, multipliers.pop(layer.name)), strict=True):
                multipliers[source] = multipliers[source] + part if source in multipliers else part
        return multipliers[INPUT]

    def _back(self, layer: Layer, above: Tensor) -> list[Tensor]:
        inputs = [self._state.outputs[name] for name in layer.inputs]
        if layer.kind in (*network.CELLS, "expectation"):
            return [self._along_path(layer, above)]
        gradients = self._gradients(layer, inputs, above)
        if layer.kind not in ("activation", "max_pool", "max"):
            return gradients
        input_change = inputs[0] - self._reference.outputs[layer.inputs[0]]
        if layer.kind == "activation":
            contributions = above * (self._state.outputs[layer.name] - self._reference.outputs[layer.name])
        else:
            contributions = self._shares_of_maximum(layer, above)
        return [self._engine.where(abs(input_change) < UNCHANGED, gradients[0], contributions / input_change)]

    def _gradients(self, layer: Layer, inputs: list[Tensor], above: Tensor) -> list[Tensor]:
        with self._engine.tape() as tape:
            inputs = list(map(tape.watch, inputs))
            outputs = network.forward(self._engine, layer, self._network.weights[layer.name], inputs)
        return tape.gradient(outputs, inputs, above)

    def _shares_of_maximum(self, layer: Layer, above: Tensor) -> Tensor:
        """Credit a maximum that rose to its winner in the state, and one that fell to its winner in the reference."""
        change = self._state.outputs[layer.name] - self._reference.outputs[layer.name]
        now = self._state.outputs[layer.inputs[0]]
        before = self._reference.outputs[layer.inputs[0]] + 0 * now
        (risen,) = self._gradients(layer, [now], above * self._engine.maximum(change, 0))
        (fallen,) = self._gradients(layer, [before], above * self._engine.minimum(change, 0))
        return risen + fallen

    def _along_path(self, layer: Layer, above: Tensor) -> Tensor:
        """No one slope describes gates or a softmax, so their gradient is averaged from the reference to the state."""
        end = self._state.outputs[layer.inputs[0]]
        start = self._reference.outputs[layer.inputs[0]]
        weights = self._network.weights[layer.name]
        memory = self._state.old_memories.get(layer.name)
        slopes = []
        for share in ((np.arange(PATH_STEPS) + 0.5) / PATH_STEPS).tolist():
            with self._engine.tape() as tape:
                point = tape.watch(start + share * (end - start))
                if layer.kind in network.CELLS:
                    outputs, _ = network.CELLS[layer.kind](self._engine, weights, point, memory)
                else:
                    outputs = network.forward(self._engine, layer, weights, [point])
            slopes.append(tape.gradient(outputs, point, above))
        return sum(slopes[1:], slopes[0]) / PATH_STEPS


class _Pass(NamedTuple):
    multipliers: Tensor
    """Those of the input."""
    before: Tensor
    after: Tensor
    """The scores of the reference, and those of the state."""


def _by_layers(agent: Agent, x: Tensor, blank: Tensor, memories: Tensor, weights: Tensor) -> _Pass:
    state = agent.trace(x, memories)
    # One reference can serve the whole batch, up to the first layer that has a memory.
    reference = agent.network.trace(blank, memories)
    return _Pass(_Multipliers(agent, state, reference).of_input(weights), reference.scores, state.scores)


def _by_operations(agent: Agent, x: Tensor, blank: Tensor, memories: Tensor, weights: Tensor) -> _Pass:
    from atari_saliency.methods.rules.multipliers import BaselinePass, StatePass

    with agent.engine.tape() as tape:
        start = tape.watch(blank + 0 * x)
        with BaselinePass() as baseline:
            before = agent.call(start, memories)[0].detach()
        x = tape.watch(x)
        with StatePass(baseline):
            scores = agent.call(x, memories)[0]
    return _Pass(tape.gradient(scores, x, weights), before, scores)


def _contributions(
    agent: Agent,
    pieces: int,
    per_frame: bool,
    observations: Tensor,
    references: Tensor,
    memories: Tensor,
    weights: Tensor,
) -> tuple[Tensor, Tensor]:
    """Return the maps, and the share of the output's change that each misses. The path has so many equal pieces."""
    engine = agent.engine
    x = engine.scaled(observations)
    blank = engine.scaled(references)
    points = [blank, *(blank + (x - blank) * (piece / pieces) for piece in range(1, pieces)), x]
    one_pass = _by_layers if agent.level == Level.LAYERS else _by_operations
    passes = [one_pass(agent, end, start, memories, weights) for start, end in pairwise(points)]
    first, *others = (each.multipliers for each in passes)
    maps = sum_over_frames(agent, sum(others, first) * (points[1] - blank), per_frame)

    change = engine.sum((passes[-1].after - passes[0].before) * weights, -1)
    missed = abs(engine.sum(maps, tuple(range(1, len(maps.shape)))) - change)
    least = LEAST_CHANGE_IN_16_BITS if LOW_PRECISION in agent.access.layers else LEAST_CHANGE
    least_change = least * engine.max(abs(passes[-1].after), -1) + UNCHANGED
    return maps, missed / engine.maximum(abs(change), least_change)


def _warn_of_gaps(_: Agent) -> None:
    print(
        f"deeplift's maps miss over {100 * TOLERABLE_GAP:.0f} % of the output's change on this agent, as where an "
        "operation jumps or normalises a flat baseline; integrated_gradients may serve better",
        file=sys.stderr,
    )


def _checked_maps(
    agent: Agent, batch: Batch, references: np.ndarray, weights: np.ndarray, per_frame: bool
) -> np.ndarray:
    maps, gaps = agent.compiled(_contributions, 1, per_frame)(batch.observations, references, batch.memories, weights)
    # The rules for our own layers are exact, or already follow a path.
    for pieces in PIECES if agent.level < Level.LAYERS else ():
        if not len(rows := np.flatnonzero(gaps > GOOD_GAP)):
            break
        starts = references[rows] if len(references) > 1 else references
        refined = agent.compiled(_contributions, pieces, per_frame)
        maps[rows], gaps[rows] = refined(batch.observations[rows], starts, batch.memories[rows], weights[rows])
    if gaps.mean() > TOLERABLE_GAP:
        agent.original.once(_warn_of_gaps)
    return maps


@saliency_method("operations", signed=True, whole_network=True, baseline="grey", per_frame=True)
def deeplift(
    agent: Agent, batch: Batch, baseline: Fill, output: Output = "score", per_frame: bool = False
) -> np.ndarray:
    """Map each pixel's share of output(state) - output(baseline), by the rescale rule.

    Several baselines are averaged. Shrikumar, Greenside and Kundaje, "Learning Important Features Through Propagating
    Activation Differences", 2017.
    """
    weights = output_weights(agent, batch.actions, output)
    references = [fill.pictures(batch) for fill in baseline.variants()]
    return np.mean([_checked_maps(agent, batch, each, weights, per_frame) for each in references], 0)
