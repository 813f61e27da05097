"""Time each method beside its peers and its bare network passes, interleaved on one core."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from atari_saliency import Agent, Batch
from atari_saliency.agents.agent import input_gradient
from atari_saliency.api import make_ready
from atari_saliency.core.ranks import mean_rank_correlation
from atari_saliency.core.runtime import tf
from atari_saliency.methods.interface import Method
from atari_saliency.methods.masking.masked_states import LatestAnswers
from atari_saliency.methods.registry import find_method
from benchmarks.peers import Peer

BATCH_SIZES = (16, 32, 64, 128)
Timer = Callable[[], float]


@dataclass(frozen=True)
class Case:
    method: str
    states: int
    settings: dict[str, Any] = field(default_factory=dict)
    peers: tuple[str, ...] = ()
    least_correlation: float = 0.999
    """With a peer's maps. Sampled maps differ by their noise."""
    checked_with: dict[str, Any] = field(default_factory=dict)
    backward: bool = False

    @property
    def title(self) -> str:
        return f"{self.method}, from {self.settings['baseline']}" if "baseline" in self.settings else self.method


BLUR_METHODS = ("greydanus", "iyer", "sarfa", "advantage")
BOTH = ("captum", "xplique")
CASES = (
    Case("vanilla_gradients", 256, {}, BOTH, backward=True),
    # Xplique resizes bicubically.
    Case("gradcam", 256, {"relu": True}, BOTH, 0.95),
    Case("lrp", 256, backward=True),
    # Neither peer clips its copies and Xplique averages signed gradients, so all agree only without noise.
    Case("smoothgrad", 8, {"copies": 50, "sigma": 0.15}, BOTH, checked_with={"sigma": 0.0}, backward=True),
    Case("rise", 2, {"masks": 2000, "cells": 10}, ("xplique",), 0.7, {"masks": 8000}),
    Case("rise", 2, {"masks": 2000, "cells": 10, "baseline": "usual"}),
    Case("lime_quickshift", 2, {"samples": 1000}, ("lime",), 0.8),
    Case("lime_felzenszwalb", 2, {"samples": 1000}, ("lime",), 0.8),
    *(Case(name, 8) for name in BLUR_METHODS),
    Case("deeplift", 256, {}, ("captum",), backward=True),
    Case("deeplift", 256, {"baseline": "usual"}, ("captum",), backward=True),
    Case("integrated_gradients", 8, {"steps": 50, "baseline": "usual"}, ("captum",), backward=True),
    Case("verified_gradients", 16),
    # Xplique's matrices grow with the cube of the samples, so it is timed where it does best.
    Case("hsic", 1, {"samples": 256}, ("xplique",), 0.6, {"samples": 764}),
    Case("object_shapley", 2, {"samples": 512, "per_pixel": False}, BOTH, 0.9, {"samples": 2048}),
)


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _timed_afresh(agent: Agent, states: Batch, *methods: Method) -> float:
    """One after the other, without the probes that earlier rounds left behind."""
    agent.once(LatestAnswers).clear()
    return _timed(lambda: [method(agent, states) for method in methods])


def _at_best_batch(timer: Callable[[int], float]) -> Timer:
    """The first call at each size only warms up."""
    return partial(timer, min(BATCH_SIZES, key=lambda size: [timer(size), timer(size)][1]))


def _bare(agent: Agent, states: Batch, passes: int, backward: bool) -> Timer:
    """The network alone, on float inputs that are already tensors."""

    def gradient(x: Any, memories: Any) -> Any:
        return input_gradient(agent, x, memories, tf.ones((x.shape[0], agent.spec.actions)))

    graph = tf.function(gradient if backward else agent.call, autograph=False)

    def timer(size: int) -> float:
        x = tf.constant(np.resize(states.observations, (size, *agent.spec.game.layout.shape)) / np.float32(255))
        memories, calls = tf.zeros((size, 0)), max(1, min(passes, 1024) // size)
        return _timed(lambda: [graph(x, memories) for _ in range(calls)]) * passes / (calls * size)

    return _at_best_batch(timer)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    pairs = [(a.ravel(), b.ravel()) for a, b in zip(first, second, strict=True) if np.ptp(a) > 0]
    return float(np.mean([np.corrcoef(a, b)[0, 1] for a, b in pairs]))


def _spread(recorded: Batch, count: int) -> Batch:
    return recorded[((np.arange(count) + 0.5) * len(recorded) / count).astype(int)]


def _ready(agent: Agent, name: str, settings: dict[str, Any]) -> Method:
    method = find_method(name, settings)
    make_ready(agent, method)
    return method


def _peer_seconds(peer: Peer, case: Case, states: Batch, batch: int) -> float:
    return peer.explain(case.method, states, case.settings, batch)[1]


def time_case(case: Case, agent: Agent, recorded: Batch, peers: dict[str, Peer], rounds: int) -> dict[str, Any]:
    """Median milliseconds per map for us, the bare passes and each peer, after checking that the maps agree."""
    states, method = _spread(recorded, case.states), _ready(agent, case.method, case.settings)
    checked, correlations = case.settings | case.checked_with, {}
    passes_before = agent.passes
    method(agent, states)
    timers: dict[str, Timer] = {
        "ours": partial(_timed_afresh, agent, states, method),
        "bare": _bare(agent, states, agent.passes - passes_before, case.backward),
    }
    ours = _ready(agent, case.method, checked)(agent, states)
    for name in case.peers:
        correlations[name] = _correlation(ours, peers[name].explain(case.method, states, checked, 32)[0])
        if not correlations[name] >= case.least_correlation:
            raise SystemExit(f"{case.method}: our maps and {name}'s differ (correlation {correlations[name]:.3f})")
        timers[name] = _at_best_batch(partial(_peer_seconds, peers[name], case, states))
    seconds = np.median([[timer() for timer in timers.values()] for _ in range(rounds)], 0)
    return {"ms": dict(zip(timers, 1000 * seconds / case.states, strict=True)), "correlations": correlations}


def shared_probes(agent: Agent, recorded: Batch, rounds: int) -> Iterator[list[str]]:
    states = _spread(recorded, 16)
    groups = {"sarfa": ("sarfa",), "the four blur methods": BLUR_METHODS}
    methods = [list(map(find_method, names)) for names in groups.values()]
    # The first round only warms up.
    times = [[_timed_afresh(agent, states, *group) for group in methods] for _ in range(rounds + 1)]
    seconds = np.median(times[1:], 0)
    for name, own in zip(groups, seconds, strict=True):
        yield [name, f"{1000 * own / len(states):.3g}", f"{own / seconds[0]:.2f}"]


def rise_quality(agent: Agent, recorded: Batch, xplique: Peer) -> Iterator[list[str]]:
    """Each side's rank correlation with a 20,000-mask map of its own, and its time, as the masks grow."""
    states, other_seeds = _spread(recorded, 2), _spread(recorded, 2)
    other_seeds.seeds[:] += 1
    own_reference = find_method("rise", {"masks": 20_000})(agent, other_seeds)
    peer_reference = xplique.explain("rise", states, {"masks": 20_000, "cells": 10}, 64)[0]
    for masks in (128, 512, 2048):
        method, settings = find_method("rise", {"masks": masks}), {"masks": masks, "cells": 10}
        ours, our_seconds = method(agent, states), _timed_afresh(agent, states, method)
        theirs, their_seconds = [xplique.explain("rise", states, settings, 64) for _ in range(2)][1]
        figures = mean_rank_correlation(ours, own_reference), mean_rank_correlation(theirs, peer_reference)
        yield [
            str(masks),
            *(f"{figure:.2f}" for figure in figures),
            *(f"{500 * s:.0f}" for s in (our_seconds, their_seconds)),
        ]
