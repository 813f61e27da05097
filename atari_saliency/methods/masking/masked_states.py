"""Choose the fastest way to ask an agent about masked states, and remember its answers for other methods.

The four blur methods do, and so does any method beside its centred form.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import array_digest
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill, GreyFill
from atari_saliency.methods.masking.blending import Answers, Blend, Profiles
from atari_saliency.methods.masking.first_layers import find_first_layers
from atari_saliency.methods.masking.folding import FoldedBlend

HideWith = Literal["fill", "black"]
MOST_ANSWERS = 250_000
"""So many answers are kept for one agent. With 18 actions they take 19 MB."""


def refuse_two_baselines(settings: Mapping[str, Any]) -> None:
    """Refuse `hide_with: black` together with another `baseline`."""
    if settings["hide_with"] == "black" and settings["baseline"] != "grey":
        raise InputError("`hide_with: black` leaves nothing for `baseline` to choose; take out one of them")


def hiding_fill(baseline: Fill, hide_with: HideWith) -> Fill:
    """Black is what the papers use. On any other background it draws shapes that the agent never saw."""
    return baseline if hide_with == "fill" else GreyFill(0)


def blend(agent: Agent, state: Batch, at_zero: np.ndarray, at_one: np.ndarray) -> Blend:
    """Return the fastest Blend for images that are `at_zero` where a mask is 0 and `at_one` where it is 1."""
    base, other = (
        np.broadcast_to(np.asarray(end, np.float32) / 255, state.observations.shape) for end in (at_zero, at_one)
    )
    if first_layers := agent.once(find_first_layers):
        return FoldedBlend(agent, base, other - base, state.memories, first_layers)
    return Blend(agent, base, other - base, state.memories)


class LatestAnswers:
    """One agent's, by question, each with the seconds that it took."""

    def __init__(self, agent: Agent) -> None:
        self._counter = agent.counter
        self.clear()

    def clear(self) -> None:
        """Forget all answers."""
        self._kept: OrderedDict[Hashable, tuple[Answers, float]] = OrderedDict()
        self._count = 0

    def get(self, question: Hashable, ask: Callable[[], Answers]) -> Answers:
        """Return the answers to a question, and call `ask` only if they are not remembered."""
        if question in self._kept:
            answers, seconds = self._kept[question]
            self._counter.charge(len(answers[0]), seconds)
            return answers
        clock = time.perf_counter()
        answers = ask()
        self._kept[question] = answers, time.perf_counter() - clock
        self._count += len(answers[0])
        while self._count > MOST_ANSWERS:
            _, ((scores, _), _) = self._kept.popitem(last=False)
            self._count -= len(scores)
        return answers


class MaskedState:
    """A `Blend` of one state that asks only what it does not remember."""

    def __init__(self, agent: Agent, state: Batch, at_zero: np.ndarray, at_one: np.ndarray) -> None:
        self._arguments = agent, state, at_zero, at_one
        self._latest = agent.once(LatestAnswers)
        known = [state.memories, at_zero, at_one]
        if agent.level < Level.LAYERS:
            # The user may have trained this very model further since it was last asked.
            with agent.uncounted():
                known.append(agent.scores(state.observations, state.memories))
        self._key = array_digest(*known)

    @cached_property
    def _blend(self) -> Blend:
        return blend(*self._arguments)

    def over_masks(self, masks: np.ndarray, drawn_by: Hashable) -> Answers:
        """`drawn_by` is all that decides the masks, which are too large to compare."""
        return self._latest.get((self._key, drawn_by), lambda: self._blend(masks))

    def over_segments(self, segments: np.ndarray, shown: np.ndarray) -> Answers:
        """Answer as `Blend.over_segments` does, from memory where possible."""
        question = self._key, array_digest(segments, shown)
        return self._latest.get(question, lambda: self._blend.over_segments(segments, shown))

    def over_products(self, profiles: Profiles, down: np.ndarray, across: np.ndarray) -> Answers:
        """Answer as `Blend.over_products` does, from memory where possible."""
        question = self._key, array_digest(*profiles, down, across)
        return self._latest.get(question, lambda: self._blend.over_products(profiles, down, across))
