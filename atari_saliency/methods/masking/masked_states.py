"""Ask an agent about masked states in the fastest way, and remember its answers for other methods.

The four blur methods use the same answers, and so does any method beside its centred form.
"""

import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.reference_episodes import differing_pixels
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import array_digest
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill, GreyFill
from atari_saliency.methods.masking.blending import Answers, Ends, blended_answers
from atari_saliency.methods.masking.first_layers import find_first_layers
from atari_saliency.methods.masking.folding import FoldedBlend
from atari_saliency.methods.masking.masks import Masks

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


class LatestAnswers:
    """One agent's, by question, each with the passes and the seconds that it took."""

    def __init__(self, agent: Agent) -> None:
        self._counter = agent.counter
        self.clear()

    def clear(self) -> None:
        """Forget all answers."""
        self._kept: OrderedDict[str, tuple[Answers, int, float]] = OrderedDict()
        self._count = 0

    def get(self, question: str) -> Answers | None:
        """Return the answers to a question if they are remembered, and charge what they first cost."""
        if question not in self._kept:
            return None
        answers, passes, seconds = self._kept[question]
        self._counter.charge(passes, seconds)
        return answers

    def put(self, question: str, answers: Answers, passes: int, seconds: float) -> None:
        """Remember answers, and forget the oldest."""
        self._count += 0 if question in self._kept else len(answers.scores)
        self._kept[question] = answers, passes, seconds
        while self._count > MOST_ANSWERS:
            _, (oldest, _, _) = self._kept.popitem(last=False)
            self._count -= len(oldest.scores)


def _questions(agent: Agent, batch: Batch, ends: Ends, masks: Sequence[Masks]) -> list[str]:
    known = [ends.at_zero, ends.at_one, batch.memories]
    if agent.level < Level.OPERATIONS or agent.shares_weights:
        # The user may have trained this very model further since it was last asked.
        with agent.uncounted():
            known.append(agent.scores(batch.observations, batch.memories))
    return [array_digest(*(column[row] for column in known), *each.arrays) for row, each in enumerate(masks)]


def _asked(agent: Agent, ends: Ends, masks: Sequence[Masks]) -> list[Answers]:
    if first_layers := agent.once(find_first_layers):
        return [FoldedBlend(agent, ends.of([row]), first_layers).answers(each) for row, each in enumerate(masks)]
    return blended_answers(agent, ends, masks)


def masked_answers(
    agent: Agent, batch: Batch, at_zero: np.ndarray, at_one: np.ndarray, masks: Sequence[Masks]
) -> list[Answers]:
    """Return the agent's answers under each state's masks. Masks that give the same image share one pass.

    Args:
        agent: the agent to ask, from each state's own hidden state.
        batch: the states.
        at_zero: the images where a mask is 0, on the observations' own scale. One may serve all states.
        at_one: the same where a mask is 1.
        masks: the masks of each state, all of one kind.
    """
    shape = batch.observations.shape
    ends = Ends(
        np.broadcast_to(at_zero, shape), np.broadcast_to(at_one, shape), batch.memories, agent.spec.game.layout.white
    )
    latest = agent.once(LatestAnswers)
    questions = _questions(agent, batch, ends, masks)
    known = {row: answers for row, question in enumerate(questions) if (answers := latest.get(question))}
    if rows := [row for row in range(len(batch)) if row not in known]:
        clock = time.perf_counter()
        changes = differing_pixels(ends.at_zero, ends.at_one)
        distinct, places = zip(*(masks[row].distinct(changes[row]) for row in rows), strict=True)
        found = _asked(agent, ends.of(rows), distinct)
        seconds_a_pass = (time.perf_counter() - clock) / sum(map(len, distinct))
        for row, answers, place in zip(rows, found, places, strict=True):
            known[row] = Answers(answers.scores[place], answers.values[place])
            latest.put(questions[row], known[row], len(answers.scores), len(answers.scores) * seconds_a_pass)
    return [known[row] for row in range(len(batch))]
