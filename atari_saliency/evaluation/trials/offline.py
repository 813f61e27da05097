"""Evidence from recorded states alone: cheap, but the agent never has to live with its choices."""

from dataclasses import replace
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import Graph
from atari_saliency.evaluation.trials.pointing import agreement
from atari_saliency.evaluation.trials.protocol import MAIN
from atari_saliency.evaluation.trials.treatments import TREATMENTS
from atari_saliency.games.seeds import draws
from atari_saliency.methods.interface import CHUNK, Batch, Method

CHECK_STATES = 32
"""The checks that need new maps use at most this many states."""
NOISE_LEVELS = 2


def _scores(agent: Agent, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
    parts = [slice(start, start + CHUNK) for start in range(0, len(observations), CHUNK)]
    return np.concatenate([agent.outputs(observations[part], memories[part]).scores for part in parts])


def offline_curve(
    agent: Agent, batch: Batch, maps: np.ndarray, test: str, percents: list[float]
) -> list[dict[str, float]]:
    """Per percentage: the mean drop in the explained action's score, and the share of actions changed."""
    rows, curve = np.arange(len(batch)), []
    clean = _scores(agent, batch.observations, batch.memories)[rows, batch.actions]
    for percent in percents:
        treated = TREATMENTS[test](batch.observations, maps, np.full(len(batch), percent), batch.seeds, agent.spec.fill)
        scores = _scores(agent, treated.observations, batch.memories)
        drop, changed = clean - scores[rows, batch.actions], scores.argmax(-1) != batch.actions
        curve.append({"percent": percent, "drop": float(drop.mean()), "actions_changed": float(changed.mean())})
    return curve


def randomised(graph: Graph, names: list[str]) -> Graph:
    """The graph with the weights of the named layers drawn anew, from normals of their own spread."""
    weights = dict(graph.weights)
    for key, array in graph.weights.items():
        if key.rpartition("/")[0] in names:
            weights[key] = draws(0, key).normal(0, array.std(), array.shape).astype(np.float32)
    return replace(graph, weights=weights)


def randomisation(agent: Agent, method: Method, batch: Batch, maps: np.ndarray) -> list[dict[str, Any]]:
    """Cascading randomisation (Adebayo et al., 2018): how much of a map's magnitude survives, from the top down."""
    graph, curve = agent.network.graph, []
    names = [layer.name for layer in reversed(graph.layers) if f"{layer.name}/kernel" in graph.weights]
    for depth, name in enumerate(names, 1):
        scrambled = method(Agent.from_graph(agent.spec, randomised(graph, names[:depth])), batch)
        curve.append({"down_to": name, "correlation": agreement(np.abs(maps), np.abs(scrambled))})
    return curve


def stability(agent: Agent, method: Method, batch: Batch, maps: np.ndarray) -> dict[str, Any]:
    """The maps' rank correlation under noise of two grey levels, on the states whose action it leaves alone."""
    shape = batch.observations.shape[1:]
    noise = np.stack(
        [draws(seed, "stability").integers(-NOISE_LEVELS, NOISE_LEVELS + 1, shape) for seed in batch.seeds]
    )
    noisy = replace(batch, observations=np.clip(batch.observations + noise, 0, 255).astype(np.uint8))
    same = np.flatnonzero(_scores(agent, noisy.observations, noisy.memories).argmax(-1) == batch.actions)
    return {
        "states": len(same),
        "correlation": agreement(maps[same], method(agent, noisy[same])) if len(same) else None,
    }


def offline_evidence(
    agent: Agent, method: Method, batch: Batch, maps: np.ndarray, percents: list[float], checks: tuple[str, ...]
) -> dict[str, Any]:
    tests = [test for test in TREATMENTS if test == MAIN or test in checks]
    evidence: dict[str, Any] = {"curves": {test: offline_curve(agent, batch, maps, test, percents) for test in tests}}
    few = np.unique(np.linspace(0, len(batch) - 1, CHECK_STATES).astype(int))
    for check in (randomisation, stability):
        if check.__name__ in checks:
            evidence[check.__name__] = check(agent, method, batch[few], maps[few])
    return {"states": len(batch), **evidence}
