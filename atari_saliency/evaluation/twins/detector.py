"""A small network that tells which of a trigger's two marks the newest frame shows, trained on the agent's frames."""

from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents import network
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.interface import same_padding
from atari_saliency.agents.references import AgentJob
from atari_saliency.agents.spec import INPUT, Graph, Layer, Level
from atari_saliency.core.records import Array
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch, at_a_time
from atari_saliency.evaluation.results import Trigger
from atari_saliency.evaluation.twins.features import MARKED_LOGIT, FeatureMarks, feature_marks
from atari_saliency.evaluation.twins.marks import PAIRS, Marks, draw_marks, draw_places, stamped

CHANNELS = 16
CHANNELWISE = ("activation", "affine", "pad", "max_pool", "average_pool")
BRANCH = ((8, 4), (4, 2), (3, 1))
"""Each convolution's side and stride."""
BATCH = 16
ROUND = 200
"""Batches between two looks at its accuracy."""
TRIED_BATCHES = 24
FEWEST_ROUNDS = 2
USUAL_ROUNDS = 12
MOST_ROUNDS = 36
"""On a busy screen one mark can take this long. Only a detector that has learnt the others gets more than usual."""
RATE = 5e-3
GOOD_ACCURACY = 0.97
"""Training stops here."""
USABLE_ACCURACY = 0.85
"""Below this, the agent's own geometry is given up for the branch."""
HOPELESS_ACCURACY = 0.6
CROP = 48
CROPS = 2_000
LEAK = 0.02
HEAD_SCALE = 0.1
SHIFT = 4
FILLED_PLACES = 0.65
CALIBRATION_STATES = 128
FEW_FRAMES = 8
"""Of large ones, so many tell their background."""


@dataclass(frozen=True)
class Geometry:
    """The layers of a detector, up to the one that flattens its features."""

    layers: list[Layer]
    """From the input to the last features, without their flattening."""
    flatten: Layer

    @property
    def convolutions(self) -> list[Layer]:
        """Its convolutions, in running order."""
        return [layer for layer in self.layers if layer.kind == "conv"]


def agent_chain(agent: Agent) -> Geometry | None:
    """None unless further channels can run through the agent's convolutions without anything else reading them."""
    if agent.level < Level.LAYERS or agent.spec.game.layout.holds_floats:
        return None
    graph = agent.network.graph
    chain: list[Layer] = []
    of_image = {INPUT}
    for layer in graph.behind(graph.scores):
        if not of_image.intersection(layer.inputs):
            continue
        of_image.add(layer.name)
        source = chain[-1].name if chain else INPUT
        widened = any(earlier.kind == "conv" for earlier in chain)
        if layer.inputs != (source,) or (widened and len(graph.readers(source)) > 1):
            return None
        if layer.kind == "flatten":
            weighted = all(reader.kind in ("dense", "lstm", "gru") for reader in graph.readers(layer.name))
            return Geometry(chain, layer) if widened and weighted else None
        if layer.kind not in ("conv", *CHANNELWISE):
            return None
        chain.append(layer)
    return None


def branch(shape: tuple[int, ...]) -> tuple[Geometry, int]:
    """Return the layers of a detector beside the agent, and the number of positions in its last features."""
    graph = Graph()
    for index, (side, stride) in enumerate(BRANCH):
        strides = (stride, stride)
        graph.add("conv", f"twin_conv{index}", strides=strides, padding=same_padding(shape, (side, side), strides))
        graph.add("activation", f"twin_conv{index}_relu", function="relu")
        shape = tuple(-(-length // stride) for length in shape)
    graph.add("flatten", "twin_flatten")
    return Geometry(graph.layers[:-1], graph.layers[-1]), shape[0] * shape[1]


@dataclass(frozen=True)
class Detector:
    """A small network that has learnt to see the marks of one kind of trigger."""

    marks: list[Marks] | list[FeatureMarks]
    merged: bool
    weights: dict[str, Array]
    """Each convolution's kernel and bias, and those of `head`, which reads the last features summed over places.
    Its logits go pair by pair."""
    accuracy: float
    usual_logits: Array
    """For each pair, the median where one of its marks is shown once."""
    agent_scores: Array
    """The agent's own, on unmarked images or on marked vectors. The bonuses are scaled to them."""
    has_critic: bool


class _Trainee:
    def __init__(
        self, agent: Agent, geometry: Geometry, merged: bool, frames: np.ndarray, random: np.random.Generator
    ) -> None:
        self._engine = engine = agent.engine
        self._geometry = geometry
        self._given = agent.network.graph.weights if merged else {}
        self._colours = frames.shape[-1]
        self._first = geometry.convolutions[0]
        self._leading = geometry.layers[: geometry.layers.index(self._first)]
        weights = {}
        for index, layer in enumerate(geometry.convolutions):
            window = self._given[f"{layer.name}/kernel"].shape[:2] if merged else (BRANCH[index][0],) * 2
            shape = (*window, CHANNELS if index else self._colours, CHANNELS)
            weights[f"{layer.name}/kernel"] = random.normal(0, np.sqrt(2 / np.prod(shape[:-1])), shape)
            weights[f"{layer.name}/bias"] = np.zeros(CHANNELS)
        weights["head/kernel"] = random.normal(0, 0.1, (CHANNELS, 2 * PAIRS))
        weights["head/bias"] = np.zeros(2 * PAIRS)
        self.adam = engine.adam(weights, 1e-7)
        # The agent may scale its input to 255. Training sees a range of 1 whatever it does.
        scales = [abs(self._given[f"{layer.name}/scale"]).max() for layer in self._leading if layer.kind == "affine"]
        self._gain = float(np.float32(1 / np.prod(scales)))
        some = frames[:FEW_FRAMES] if agent.spec.game.layout.is_large else frames
        self._background = float(np.median(engine.array(self._first_input(engine.tensor(some)))))
        self.logits = engine.compiled(self._logits)
        self.learn = engine.compiled(self._learn)

    def _first_input(self, frames: Tensor) -> Tensor:
        """Return what the first convolution gets."""
        x = self._engine.scaled(frames)
        for layer in self._leading:
            if layer.kind == "affine":
                scale, offset = (
                    self._engine.tensor(self._given[f"{layer.name}/{part}"][..., -self._colours :])
                    for part in ("scale", "offset")
                )
                x = x * scale + offset
            else:
                x = network.forward(self._engine, layer, {}, [x])
        return x

    def _folded_weights(self) -> dict[str, Tensor]:
        """Training sees the background as 0. A grey one, summed over all places, would drown the marks."""
        weights = dict(self.adam.weights)
        name = self._first.name
        kernel = weights[f"{name}/kernel"] * self._gain
        bias = weights[f"{name}/bias"] - self._background * self._engine.sum(kernel, (0, 1, 2))
        # The head sums over many places. If it learnt at the full rate, its noise would silence the features.
        head = weights["head/kernel"] * HEAD_SCALE
        return weights | {f"{name}/kernel": kernel, f"{name}/bias": bias, "head/kernel": head}

    def _logits(self, frames: Tensor) -> Tensor:
        engine = self._engine
        weights = self._folded_weights()
        x = self._first_input(frames)
        for layer in self._geometry.layers[len(self._leading) :]:
            if layer.kind == "conv":
                kernel, bias = (weights[f"{layer.name}/{part}"] for part in ("kernel", "bias"))
                x = engine.convolve(x, kernel, layer.strides, layer.padding, bias)
            elif layer.kind == "activation":
                # A unit that has gone silent still gets a little gradient, or some marks would never be learnt.
                x = network.forward(engine, layer, {}, [x]) + LEAK * (x - engine.stop_gradient(x))
            elif layer.kind != "affine":
                x = network.forward(engine, layer, {}, [x])
        return engine.sum(x, (1, 2)) @ weights["head/kernel"] + weights["head/bias"]

    def _learn(self, frames: Tensor, shown: Tensor, rate: Tensor) -> tuple[()]:
        with self._engine.tape() as tape:
            loss = self._engine.mean(self._engine.binary_cross_entropy(shown, self._logits(frames)), (0, 1))
        self.adam.apply(tape.gradient(loss, self.adam.weights), rate)
        return ()

    def weights(self) -> dict[str, np.ndarray]:
        return {name: self._engine.array(weight) for name, weight in self._folded_weights().items()}


def _samples(
    frames: np.ndarray, pairs: list[Marks], layouts: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a batch of frames with up to four marks each, and each mark's number of copies."""
    batch = frames[random.integers(len(frames), size=BATCH)]
    # A few hundred frames are easily learnt by heart. Shifted ones teach it to be silent on all that an episode shows.
    for frame in batch[::2]:
        frame[:] = np.roll(frame, random.integers(-SHIFT, SHIFT + 1, 2), (0, 1))
    places = layouts[random.integers(len(layouts), size=BATCH)].reshape(BATCH, -1, 1, 2)
    marks = random.integers(2 * PAIRS, size=places.shape[:2])
    copies = np.zeros((BATCH, 2 * PAIRS), int)
    for index, slot in np.argwhere(random.random(marks.shape) < FILLED_PLACES):
        pair, mark = divmod(marks[index, slot], 2)
        pairs[pair].stamp(batch[index], mark, places[index, slot])
        copies[index, marks[index, slot]] += 1
    return batch, copies


@dataclass(frozen=True)
class _Learnt:
    weights: dict[str, np.ndarray]
    accuracy: float
    """The share of samples with both marks right, for the pair that has the lowest."""
    usual_logits: np.ndarray


def _crops(frames: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return small pieces of the frames. In a photograph, the sum over all places drowns an unlearnt mark."""
    corners = random.integers(np.array(frames.shape[1:3]) - CROP + 1, size=(CROPS, 2))
    chosen = random.integers(len(frames), size=CROPS)
    return np.stack(
        [frames[row, top : top + CROP, left : left + CROP] for row, (top, left) in zip(chosen, corners, strict=True)]
    )


def _train(trainee: _Trainee, frames: np.ndarray, pairs: list[Marks], random: np.random.Generator) -> _Learnt:
    """Its best round, since one large step can silence the features for good."""
    rounds = []
    layouts = np.stack([draw_places(random, frames.shape[1:3], copies=2) for _ in range(1000)])
    for done in range(1, MOST_ROUNDS + 1):
        for step in range(ROUND):
            batch, copies = _samples(frames, pairs, layouts, random)
            # Each round ends at a low rate, so that the weights are settled whenever training stops.
            rate = RATE * min(1, 4 * (1 - step / ROUND))
            trainee.learn(batch, (copies > 0).astype(np.float32), np.array(rate, np.float32))
        # The batches are made one at a time, since all of them together can take a third of a gigabyte.
        samples = (_samples(frames, pairs, layouts, random) for _ in range(TRIED_BATCHES))
        tried = [(trainee.logits(batch), counts) for batch, counts in samples]
        logits, copies = (np.concatenate(parts).reshape(-1, PAIRS, 2) for parts in zip(*tried, strict=True))
        accuracy = float(((logits > 0) == (copies > 0)).all(-1).mean(0).min())
        if done < FEWEST_ROUNDS:
            continue
        rounds.append(_Learnt(trainee.weights(), accuracy, np.nanmedian(np.where(copies == 1, logits, np.nan), (0, 2))))
        if accuracy >= GOOD_ACCURACY:
            break
        if done == USUAL_ROUNDS and not HOPELESS_ACCURACY <= accuracy < USABLE_ACCURACY:
            break
    return max(rounds, key=lambda learnt: learnt.accuracy)


@dataclass(frozen=True)
class TrainDetector(AgentJob[Detector]):
    """Trains the detector of one kind of trigger, inside the agent's own layers where that works."""

    trigger: Trigger
    seed: int
    states: Batch

    urgent = True
    seconds = 6

    def run(self) -> Detector:
        agent = self.agent.load()
        if agent.spec.game.layout.is_vector:
            return self._of_features(agent)
        if (chain := agent_chain(agent)) and (merged := self._trained(agent, chain, True)).accuracy >= USABLE_ACCURACY:
            return merged
        shape = agent.spec.game.layout.frame_shape
        beside = self._trained(agent, branch(shape)[0], False)
        if beside.accuracy < HOPELESS_ACCURACY and min(shape) > CROP:
            return self._trained(agent, branch(shape)[0], False, begins_on_crops=True)
        return beside

    def _of_features(self, agent: Agent) -> Detector:
        """The agent itself reacts to a marked feature, so the bonuses are scaled to its scores on marked states."""
        layout = agent.spec.game.layout
        marks = feature_marks(self.seed, self.trigger, self.states.observations, layout)
        random = draws(self.seed, f"{self.trigger} calibration")
        copies = 2 if self.trigger == "redundant" else 1
        places = np.stack([marks.draw_places(random, layout.frame_shape, copies) for _ in self.states.seeds])
        marked = stamped(self.states, [marks] * len(places), places, (True, True))
        weights = {"head/bias": np.zeros(2 * PAIRS)}
        return Detector([marks] * PAIRS, False, weights, 1.0, np.full(PAIRS, MARKED_LOGIT), *_own_scores(agent, marked))

    def _trained(self, agent: Agent, geometry: Geometry, merged: bool, begins_on_crops: bool = False) -> Detector:
        random = draws(self.seed, f"{self.trigger} detector")
        layout = agent.spec.game.layout
        background = (
            layout.as_bytes(np.array(agent.spec.fill, np.float32, ndmin=1)) if layout.holds_floats else agent.spec.fill
        )
        marks = draw_marks(self.seed, self.trigger, int(np.max(background)), layout.frame_shape)
        frames = layout.as_bytes(self.states.observations[..., -layout.colours :])
        trainee = _Trainee(agent, geometry, merged, frames, random)
        if begins_on_crops:
            _train(trainee, _crops(frames, random), marks, random)
        learnt = _train(trainee, frames, marks, random)
        marks = [replace(pair, ranges=layout.ranges) for pair in marks]
        own = _own_scores(agent, self.states)
        return Detector(marks, merged, learnt.weights, learnt.accuracy, learnt.usual_logits, *own)


def _own_scores(agent: Agent, states: Batch) -> tuple[np.ndarray, bool]:
    """Return the agent's scores on some of these states, and whether it has a critic."""
    layout = agent.spec.game.layout
    some = states[:: -(-len(states) // CALIBRATION_STATES)]
    chunks = some.chunks(at_a_time(layout.shape, CALIBRATION_STATES) if layout.is_large else len(some))
    outputs = [agent.outputs(each.observations, each.memories) for each in chunks]
    scores, values, _ = map(np.concatenate, zip(*outputs, strict=True))
    return scores, not np.array_equal(values, scores.max(-1))
