"""Follow recorded episodes with changed agents, to find the first step at which each would act otherwise.

Where there is none, the changed episode is the recorded one, and need not be played.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.auditing.donors import Donors
from atari_saliency.auditing.parts import Given
from atari_saliency.auditing.perturbations import Perturbation, Perturbing, differs, in_passes
from atari_saliency.environments.edits import Move
from atari_saliency.environments.play import Turn, imposed_actions
from atari_saliency.environments.rollout import Trajectory
from atari_saliency.environments.rules import Rules

ROUNDING = 1e-5
"""Continuous actions that are closer than this share of their range are the same."""


@dataclass(frozen=True)
class Screened:
    """One intervention along one episode."""

    first_change: int | None
    """The first step with another action."""
    differing_steps: int
    """Up to then, those at which the agent really got something else."""
    failures: dict[str, int]


class Screening:
    def __init__(
        self,
        agent: Agent,
        perturbations: Sequence[Perturbation],
        donors: Donors,
        rules: Rules,
        trajectories: Sequence[Trajectory],
        first_step: int = 0,
    ) -> None:
        """`first_step` skips steps at which no action is known to change. It is for agents without a hidden state."""
        seeds = [trajectory.seed for trajectory in trajectories]
        self._agent = agent
        self._trajectories = trajectories
        self._first_step = first_step
        self._imposed = [imposed_actions(agent.spec.game, seed, rules) for seed in seeds]
        self._players = [Perturbing(agent, perturbation, donors, seeds) for perturbation in perturbations]
        self._first_change = np.full((len(perturbations), len(seeds)), -1)
        self._differing = np.zeros_like(self._first_change)

    def is_needed(self, slot: int) -> bool:
        return bool((self._first_change[:, slot] < 0).any())

    def moves(self, slot: int, step: int) -> dict[Hashable, Move]:
        if step + self._agent.spec.game.layout.frames <= self._first_step:
            return {}
        followed = (self._players[index] for index in np.flatnonzero(self._first_change[:, slot] < 0))
        return {key: move for player in followed for key, move in player.moves(slot, step).items()}

    def _asked(self, turn: Turn) -> Iterator[tuple[tuple[int, Turn], Given]]:
        is_followed = self._first_change[:, turn.slots] < 0
        for index in np.flatnonzero(is_followed.any(-1)).tolist():
            rows = np.flatnonzero(is_followed[index])
            followed = turn if len(rows) == len(turn.slots) else turn.only(rows)
            true, changed = self._players[index].given(followed)
            is_different = differs(changed, true)
            self._differing[index, followed.slots] += is_different
            # Without a hidden state, the same observation gives the same action.
            if self._agent.spec.memory or is_different.all():
                yield (index, followed), changed
            elif len(rows := np.flatnonzero(is_different)):
                yield (index, followed.only(rows)), Given(changed.observations[rows], changed.memories[rows])

    def _is_recorded(self, slot: int, step: int, action: np.ndarray) -> bool:
        spec = self._agent.spec
        recorded = self._trajectories[slot].actions[step]
        if step in self._imposed[slot]:
            return True
        if spec.game.is_continuous:
            return bool(spec.distances(action, np.array(recorded)) < ROUNDING)
        return bool(action == recorded)

    def look(self, turn: Turn) -> None:
        step = turn.games[0].steps
        if step < self._first_step:
            return
        for (index, followed), _, outputs in in_passes(self._agent, self._asked(turn)):
            for slot, action in zip(followed.slots, self._players[index].player.act(followed, outputs), strict=True):
                if not self._is_recorded(slot, step, action):
                    self._first_change[index, slot] = step

    def results(self) -> list[list[Screened]]:
        """By intervention, and then by episode."""
        return [
            [
                Screened(None if step < 0 else int(step), int(differing), dict(failures))
                for step, differing, failures in zip(*own, player.failures, strict=True)
            ]
            for player, *own in zip(self._players, self._first_change, self._differing, strict=True)
        ]
