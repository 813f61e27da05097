"""An agent whose maps are made of another entry of its observation, while the rest stays as it is."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from atari_saliency.agents.engines.interface import Engine
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.states import Inputs


@dataclass(frozen=True)
class EntryView:
    """Converts between an agent's own inputs, and those of the same agent with maps of `entry`."""

    spec: AgentSpec
    entry: str

    @property
    def _place(self) -> slice:
        """Where the entry lies in the agent's own `memories`."""
        lengths = self.spec.game.vector_lengths
        start = self.spec.memory + sum(list(lengths.values())[: list(lengths).index(self.entry)])
        return slice(start, start + lengths[self.entry])

    def viewed(self, inputs: Inputs) -> Inputs:
        """Return the agent's own inputs as the view takes them."""
        environment, memories, place = self.spec.game, inputs.memories, self._place
        hidden, before, after = (
            memories[:, : self.spec.memory],
            memories[:, self.spec.memory : place.start],
            memories[:, place.stop :],
        )
        former = environment.form.values(inputs.observations)
        return Inputs(environment.held(inputs, self.entry), np.hstack([hidden, former, before, after]))

    def entry_values(self, engine: Engine, x: Tensor) -> Tensor:
        """Return the view's input as the environment gives that entry, in a flat row for each state."""
        form = self.spec.game.form.forms[self.entry]
        black, white = form.levels
        return form.in_its_order(x, engine) * (white - black) + black

    def own_inputs(self, engine: Engine, values: Tensor, memories: Tensor) -> tuple[Tensor, Tensor]:
        """Return the agent's own `x` and `memories`, from the entry's values and the view's `memories`."""
        form, hidden = self.spec.game.form, self.spec.memory
        black, white = form.levels
        former_end = hidden + math.prod(form.shape)
        place = former_end + self._place.start - hidden
        x = (form.in_our_order(memories[:, hidden:former_end], engine) - black) / (white - black)
        return x, engine.concatenate([memories[:, :hidden], memories[:, former_end:place], values, memories[:, place:]])

    def new_memories(self, engine: Engine, new: Tensor, memories: Tensor) -> Tensor:
        """Return the agent's new hidden state, followed by the other entries as the view had them."""
        return engine.concatenate([new[:, : self.spec.memory], memories[:, self.spec.memory :]])


@dataclass(frozen=True)
class ViewedCall:
    """Runs any agent on the inputs of a view. A PyTorch model has its own way, which also shows its layers."""

    view: EntryView
    engine: Engine
    call: Any

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        engine = self.engine
        values = self.view.entry_values(engine, x)
        scores, value, new = self.call(*self.view.own_inputs(engine, values, memories))
        # An entry that the network never reads then has a gradient of 0, and not none.
        zero = 0 * engine.sum(values, -1)
        return scores + zero[:, None], value + zero, self.view.new_memories(engine, new, memories)
