"""Methods that differ only in how they score the same masked states ask the agent once.

The four blur methods do, and so does any method beside its centred form.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import Level
from atari_saliency.core.files import array_digest
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.masking.blending import Answers, Blend, Profiles
from atari_saliency.methods.masking.masked_states import blend

MOST_ANSWERS = 250_000
"""For one agent. With 18 actions they take 19 MB."""


class LatestAnswers:
    """One agent's, by question, each with the seconds that it took."""

    def __init__(self, agent: Agent) -> None:
        self._counter = agent.counter
        self.clear()

    def clear(self) -> None:
        self._kept: OrderedDict[Hashable, tuple[Answers, float]] = OrderedDict()
        self._count = 0

    def get(self, question: Hashable, ask: Callable[[], Answers]) -> Answers:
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
        question = self._key, array_digest(segments, shown)
        return self._latest.get(question, lambda: self._blend.over_segments(segments, shown))

    def over_products(self, profiles: Profiles, down: np.ndarray, across: np.ndarray) -> Answers:
        question = self._key, array_digest(*profiles, down, across)
        return self._latest.get(question, lambda: self._blend.over_products(profiles, down, across))
