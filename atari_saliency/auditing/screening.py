"""Follow recorded episodes with changed agents, to find the first step at which each would act otherwise.

Where there is none, the changed episode is the recorded one, and need not be played.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import Player
from atari_saliency.auditing.perturbations import Perturbation, Perturbing, differs, in_passes
from atari_saliency.auditing.pool import ResamplingPool
from atari_saliency.environments.edits import Move
from atari_saliency.environments.interface import Environment, Step
from atari_saliency.environments.rollout import Decision, Intervention, Trajectory, Turn
from atari_saliency.environments.rules import Rules, imposed_actions
from atari_saliency.environments.states import Inputs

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


class Screening(Intervention):
    """Observes a replay. It ends an episode once every perturbation has changed an action in it."""

    ends_episodes = True

    def __init__(
        self,
        agent: Agent,
        perturbations: Sequence[Perturbation],
        pool: ResamplingPool,
        rules: Rules,
        trajectories: Sequence[Trajectory],
        first_step: int = 0,
    ) -> None:
        """`first_step` skips steps at which no action is known to change. It is for agents without a hidden state."""
        seeds = [trajectory.seed for trajectory in trajectories]
        self._agent = agent
        self._head = agent.spec.head
        self._trajectories = trajectories
        self._first_step = first_step
        self._imposed = [imposed_actions(agent.spec.game, seed, rules) for seed in seeds]
        self._perturbing = [Perturbing(agent, perturbation, pool, seeds) for perturbation in perturbations]
        self._players = [Player(agent, seeds) for _ in perturbations]
        self._first_change = np.full((len(perturbations), len(seeds)), -1)
        self._differing = np.zeros_like(self._first_change)

    def stops(self, slot: int, environment: Environment, step: Step) -> bool:
        return self.ends_episodes and bool((self._first_change[:, slot] >= 0).all())

    def moves(self, slot: int, step: int) -> dict[Hashable, Move]:
        if step + self._agent.spec.game.layout.frames <= self._first_step:
            return {}
        followed = (self._perturbing[index] for index in np.flatnonzero(self._first_change[:, slot] < 0))
        return {key: move for each in followed for key, move in each.moves(slot, step).items()}

    def _asked(self, turn: Turn) -> Iterator[tuple[tuple[int, Turn], Inputs]]:
        is_followed = self._first_change[:, turn.slots] < 0
        for index in np.flatnonzero(is_followed.any(-1)).tolist():
            rows = np.flatnonzero(is_followed[index])
            followed = turn if len(rows) == len(turn.slots) else turn.only(rows)
            true = Inputs(followed.observations, self._players[index].recall(followed))
            changed = self._perturbing[index].inputs(followed, true)
            is_different = differs(changed, true)
            self._differing[index, followed.slots] += is_different
            # Without a hidden state, the same observation gives the same action.
            if self._agent.spec.memory or is_different.all():
                yield (index, followed), changed
            elif len(rows := np.flatnonzero(is_different)):
                yield (index, followed.only(rows)), changed.only(rows)

    def _is_recorded(self, slot: int, step: int, action: np.ndarray) -> bool:
        recorded = self._trajectories[slot].actions[step]
        return step in self._imposed[slot] or bool(self._head.distance(action, recorded) < ROUNDING)

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        step = turn.environments[0].steps
        if step < self._first_step:
            return
        for (index, followed), _, outputs in in_passes(self._agent, self._asked(turn)):
            for slot, action in zip(
                followed.slots, self._players[index].act_on(followed, outputs).actions, strict=True
            ):
                if not self._is_recorded(slot, step, action):
                    self._first_change[index, slot] = step

    def results(self) -> list[list[Screened]]:
        """Return what was found, by perturbation and then by episode."""
        return [
            [
                Screened(None if step < 0 else int(step), int(differing), dict(failures))
                for step, differing, failures in zip(*columns, perturbing.failures, strict=True)
            ]
            for perturbing, *columns in zip(self._perturbing, self._first_change, self._differing, strict=True)
        ]
