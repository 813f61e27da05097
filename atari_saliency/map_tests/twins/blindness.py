"""A method that gives both twins the same maps may be blind. Or it may read the agent where the plant is not."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType

import numpy as np

from atari_saliency.agents.randomised import randomised_network
from atari_saliency.core.locations import LIBRARY
from atari_saliency.experiments.agent_blocks import MethodBlock
from atari_saliency.methods.batch import Batch

NETWORK_CALLS = {("torch", "_call_impl"), ("keras", "__call__"), ("onnxruntime", "run")}
"""The package and the function through which each library runs a model."""
OUR_AGENTS = (LIBRARY / "agents", LIBRARY / "importers")


def _is_under_our_agent(frame: FrameType | None) -> bool:
    while frame:
        is_our_module = type(frame.f_locals.get("self")).__module__.startswith(f"{LIBRARY.name}.agents")
        if is_our_module or Path(frame.f_code.co_filename).parent in OUR_AGENTS:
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
class OwesToTheAgent(MethodBlock[bool]):
    """Whether its maps differ for a stand-in, or it runs a network without asking the agent that it is given."""

    batch: Batch

    returns = bool
    cache_folder = "twins"

    def run(self) -> bool:
        agent = self.agent.load()
        method = self.method.load()
        if not np.array_equal(method(agent, self.batch), method(agent.once(randomised_network), self.batch)):
            return True
        return bool(method.own_parts) and _runs_a_network_itself(lambda: method(agent, self.batch[:1]), agent.own_code)
