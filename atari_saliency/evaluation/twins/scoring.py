"""Explain both twins on the same marked states, and score how far each map prefers its twin's own mark."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType, FrameType

import numpy as np

from atari_saliency.core.files import LIBRARY
from atari_saliency.core.ranks import highest_pixels
from atari_saliency.core.records import Array
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch
from atari_saliency.evaluation.randomised import randomised_network
from atari_saliency.evaluation.twins.marks import PAIRS, TOP_SIZES, stamped
from atari_saliency.evaluation.twins.networks import Wiring, twins_of
from atari_saliency.evaluation.twins.proof import MarkedStates, seeded_places
from atari_saliency.methods.interface import Method
from atari_saliency.methods.references import FIT_SECONDS, Fit, MethodJob, fit_to_other

TWIN_COST = 1.6
"""A twin's pass, in passes of the agent."""
NETWORK_CALLS = {("torch", "_call_impl"), ("keras", "__call__"), ("onnxruntime", "run")}
"""The package and the function through which each library runs a model."""


@dataclass(frozen=True)
class TwinScores:
    """What one method scored on some marked states, and whether it gave both twins the same maps."""

    scores: Array
    """(states, TOP_SIZES)."""
    alike: bool
    example: Array
    """Both twins' maps of the first state, (2, H, W). It is empty unless the report shows them."""


def twin_score(maps: np.ndarray, boxes: np.ndarray, count: int, seed: int) -> float:
    """Score both twins' maps of one state: the share of the top `count` pixels at the own mark, less that at the other.

    Whole numbers and the same lots for ties make it exactly 0 for two equal maps.
    """
    on_mark = np.zeros(maps.shape, bool)
    for mark, copy in np.ndindex(boxes.shape[:2]):
        top, left, bottom, right = boxes[mark, copy]
        on_mark[mark, top:bottom, left:right] = True
    tops = np.stack([highest_pixels(item, count, seed) for item in maps])
    return int((tops & on_mark).sum() - (tops & on_mark[::-1]).sum()) / (2 * count)


@dataclass(frozen=True)
class FitToTwin(MethodJob[Fit]):
    """A method that learns does so anew for each twin. Both get the same states, with marks at places of their own."""

    wiring: Wiring
    twin: int
    states: Batch

    urgent = True
    seconds = TWIN_COST * FIT_SECONDS

    @property
    def group(self) -> str:
        return self.wiring.trigger

    def run(self) -> Fit:
        twin = twins_of(self.agent.load(), self.wiring)[self.twin]
        places = seeded_places(self.states, self.wiring, "practice places")
        shown = np.stack([draws(seed, "practice marks").random(2) < 0.5 for seed in self.states.seeds])
        marks = self.wiring.marks(np.arange(len(shown)) % PAIRS)
        return fit_to_other(twin, self.method, stamped(self.states, marks, places, shown))


@dataclass(frozen=True)
class ScoreTwins(MethodJob[TwinScores]):
    """Explains both twins on the same marked states, and scores their maps."""

    wiring: Wiring
    marked: MarkedStates
    fits: tuple[Fit | None, ...] = (None, None)
    is_shown: bool = True

    @property
    def seconds(self) -> float:
        return 0.1 + 2 * len(self.marked) * TWIN_COST * self.map_seconds

    @property
    def group(self) -> str:
        return self.wiring.trigger

    def run(self) -> TwinScores:
        batch = self.marked
        twins = twins_of(self.agent.load(), self.wiring)
        methods = [replace(self.method, fit=fit).load() for fit in self.fits]
        maps = np.stack([method(twin, batch) for method, twin in zip(methods, twins, strict=True)], 1)
        pairs = self.wiring.marks(self.marked.episodes % PAIRS)
        scores = [
            [twin_score(both, boxes, max(1, round(size * marks.pixels)), seed) for size in TOP_SIZES]
            for both, marks, boxes, seed in zip(maps, pairs, self.marked.boxes, batch.seeds, strict=True)
        ]
        example = maps[0] if self.is_shown else maps[0, :0]
        return TwinScores(np.array(scores), np.array_equal(maps[:, 0], maps[:, 1]), example)


def _is_under_our_agent(frame: FrameType | None) -> bool:
    """Look up the stack as far as the method's own call. Beyond that, the agent only divides the batches."""
    while frame and not isinstance(frame.f_locals.get("self"), Method):
        is_our_module = type(frame.f_locals.get("self")).__module__.startswith(f"{LIBRARY.name}.agents")
        if is_our_module or Path(frame.f_code.co_filename).is_relative_to(LIBRARY / "agents"):
            return True
        frame = frame.f_back
    return False


def _runs_a_network_itself(work: Callable[[], object], agent_code: CodeType | None) -> bool:
    found = False

    def watch(frame: FrameType, event: str, _: object) -> None:
        nonlocal found
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if event == "call" and (frame.f_code is agent_code or (package, frame.f_code.co_name) in NETWORK_CALLS):
            found = found or not _is_under_our_agent(frame)

    earlier = sys.getprofile()
    sys.setprofile(watch)
    try:
        work()
    finally:
        sys.setprofile(earlier)
    return found


@dataclass(frozen=True)
class OwesToTheAgent(MethodJob[bool]):
    """Finds whether a method's maps differ for a randomised network, or it runs another network than the given one."""

    batch: Batch

    def run(self) -> bool:
        agent = self.agent.load()
        method = self.method.load()
        if not np.array_equal(method(agent, self.batch), method(agent.once(randomised_network), self.batch)):
            return True
        return bool(method.own_parts) and _runs_a_network_itself(lambda: method(agent, self.batch[:1]), agent.own_code)
