"""Build the two twins. Both hold the whole detector, and differ only in which of its outputs reaches the action."""

import gc
from dataclasses import replace

import numpy as np

from atari_saliency.agents.agent import Agent, Call
from atari_saliency.agents.network import Network
from atari_saliency.agents.spec import AgentSpec, Graph, Level
from atari_saliency.core.files import array_digest
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.map_tests.twins.detector import Detector
from atari_saliency.map_tests.twins.geometry import CHANNELS, Geometry, agent_chain, branch
from atari_saliency.map_tests.twins.plants import CAP, Wiring, directions
from atari_saliency.map_tests.twins.records import PAIRS


def _on_newest_frame(kernel: np.ndarray, channels: int) -> np.ndarray:
    return np.pad(kernel, [(0, 0), (0, 0), (channels - kernel.shape[2], 0), (0, 0)])


def _with_more_channels(array: np.ndarray, axis: int, value: float = 0) -> np.ndarray:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, CHANNELS)
    return np.pad(array, widths, constant_values=value)


def _merged(graph: Graph, chain: Geometry, detector: Detector) -> tuple[Graph, np.ndarray]:
    """The graph with the detector's channels after its own, and the kernel from its flat features to the logits."""
    weights = dict(graph.weights)
    channels = None
    for layer in chain.layers:
        name = layer.name
        if layer.kind == "conv":
            own = weights[f"{name}/kernel"]
            added = detector.weights[f"{name}/kernel"]
            if channels is None:
                added = _on_newest_frame(added, own.shape[2])
            else:
                # Neither reads the other's channels.
                own = _with_more_channels(own, 2)
                added = np.pad(added, [(0, 0), (0, 0), (channels, 0), (0, 0)])
            channels = own.shape[-1]
            weights[f"{name}/kernel"] = np.concatenate([own, added], -1)
            weights[f"{name}/bias"] = np.concatenate([weights[f"{name}/bias"], detector.weights[f"{name}/bias"]])
        elif layer.kind == "affine" and channels is not None:
            for part, neutral in (("scale", 1), ("offset", 0)):
                own = weights[f"{name}/{part}"]
                each_channel = np.broadcast_to(own, (*own.shape[:-1], channels))
                weights[f"{name}/{part}"] = _with_more_channels(each_channel, -1, neutral)
    assert channels is not None

    def flat(by_place: np.ndarray) -> np.ndarray:
        """(places, channels, outputs) in the order in which the agent flattens."""
        ordered = by_place.swapaxes(0, 1) if chain.flatten.channels_first else by_place
        return ordered.reshape(-1, by_place.shape[-1])

    for reader in graph.readers(chain.flatten.name):
        kernel = weights[f"{reader.name}/kernel"]
        places = len(kernel) // channels
        if chain.flatten.channels_first:
            by_place = kernel.reshape(channels, places, -1).swapaxes(0, 1)
        else:
            by_place = kernel.reshape(places, channels, -1)
        weights[f"{reader.name}/kernel"] = flat(_with_more_channels(by_place, 1))
    head = np.pad(detector.weights["head/kernel"], [(channels, 0), (0, 0)])
    return replace(graph, layers=list(graph.layers), weights=weights), flat(np.tile(head, (places, 1, 1)))


def _beside(graph: Graph, agent: Agent, detector: Detector) -> tuple[Graph, np.ndarray]:
    """The graph with the detector as a branch, and the kernel from the branch's flat features to the logits."""
    *shape, frames = agent.spec.game.layout.shape
    geometry, places = branch(tuple(shape))
    weights = {key: array for key, array in detector.weights.items() if not key.startswith("head/")}
    first = f"{geometry.convolutions[0].name}/kernel"
    weights[first] = _on_newest_frame(weights[first], frames)
    layers = [*graph.layers, *geometry.layers, geometry.flatten]
    head = np.tile(detector.weights["head/kernel"], (places, 1))
    return replace(graph, layers=layers, weights=graph.weights | weights), head


def _add_bonus(graph: Graph, features: str, head: np.ndarray, wiring: Wiring, mark: int, spec: AgentSpec) -> str:
    """Returns the layer with the bonus for each action. Its inputs are all logits, and all less the cap."""
    bias = wiring.detector.weights["head/bias"]
    graph.linear("dense", "twin_logits", np.tile(head, 2), np.append(bias, bias - CAP), "relu", inputs=[features])
    actions = spec.actions
    by_mark = np.zeros((PAIRS, 2, actions))
    by_mark[:, mark] = np.array(wiring.gains)[:, None] * directions(spec)[list(wiring.actions)]
    kernel = np.concatenate([by_mark, -by_mark * wiring.capped]).reshape(-1, actions)
    return graph.linear("dense", "twin_bonus", kernel, np.zeros(actions))


def _with_bonus(agent: Agent, bonus: Network, has_critic: bool) -> Call:
    def call(x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores, value, new_memories = agent.call(x, memories)
        scores += bonus(x, memories)[0]
        return scores, value if has_critic else tf.reduce_max(scores, -1), new_memories

    return call


def _twin(agent: Agent, wiring: Wiring, mark: int) -> Agent:
    detector = wiring.detector
    has_layers = agent.level == Level.LAYERS
    if detector.merged and (chain := agent_chain(agent)):
        graph, head = _merged(agent.network.graph, chain, detector)
        features = chain.flatten.name
    else:
        graph, head = _beside(agent.network.graph if has_layers else Graph(), agent, detector)
        features = graph.layers[-1].name
    bonus = _add_bonus(graph, features, head, wiring, mark, agent.spec)
    if has_layers:
        graph.scores = graph.add("add", "twin_scores", graph.scores, bonus)
        twin = Agent.from_graph(agent.spec, graph)
    else:
        graph.scores = bonus
        twin = Agent(agent.spec, _with_bonus(agent, Network(graph), detector.has_critic), agent.level, agent.limit)
    twin.original = agent
    return twin


def _made_twins(_: Agent) -> dict[object, tuple[Agent, Agent]]:
    return {}


def twins_of(agent: Agent, wiring: Wiring) -> tuple[Agent, Agent]:
    """The first acts on the first mark of each pair, the second on the second.

    The agent keeps its latest twins alone: with a graph for each method, a pair takes a third of a gigabyte.
    """
    made = agent.once(_made_twins)
    key = wiring.plant, wiring.actions, wiring.gains, array_digest(*wiring.detector.weights.values())
    if key not in made:
        if made:
            made.clear()
            gc.collect()
        made[key] = _twin(agent, wiring, 0), _twin(agent, wiring, 1)
    return made[key]
