"""Maps of each entry of an observation. While one entry is explained, the others stay as they are."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.entry_view import EntryView
from atari_saliency.environments.layout import Layout
from atari_saliency.environments.states import Batch, Inputs
from atari_saliency.methods.given_states import previous_frames
from atari_saliency.methods.interface import Method


@dataclass(frozen=True)
class EntryMethod:
    """A method that is applied to one entry of an agent's observation."""

    agent: Agent
    entry: str
    method: Method

    @property
    def view(self) -> Agent:
        """The agent as the method gets it."""
        return self.agent.of_entry(self.entry)

    @property
    def layout(self) -> Layout:
        """The entry's own."""
        return self.view.spec.game.layout

    def __call__(self, batch: Batch, per_frame: bool = False) -> np.ndarray:
        """Return the maps of the agent's own states. Those of a vector are (N, features)."""
        if self.view is not self.agent:
            inputs = EntryView(self.agent.spec, self.entry).viewed(Inputs(batch.observations, batch.memories))
            previous = previous_frames(self.layout, self.method, inputs.observations, None)
            batch = replace(batch, observations=inputs.observations, previous=previous, memories=inputs.memories)
        maps = self.method(self.view, batch, per_frame and not self.layout.is_vector)
        return maps[:, 0] if self.layout.is_vector else maps


def on_entries(agent: Agent, new_method: Callable[[], Method], entries: Sequence[str]) -> list[EntryMethod]:
    """Apply a method to those entries that it can explain. Each gets its own, since a method may learn from it."""
    applied = [EntryMethod(agent, entry, new_method()) for entry in entries]
    misfits = {each.entry: misfit for each in applied if (misfit := each.method.misfit(each.view.access))}
    fitting = [each for each in applied if each.entry not in misfits]
    for each in fitting or applied:
        each.method.refuse_misfit(each.view.access)
    for entry, misfit in misfits.items():
        print(f"{entry} gets no map, since {applied[0].method.name} {misfit.cause}", file=sys.stderr)
    return fitting
