"""Stamp both marks on recorded states, and keep those on which each twin provably acts on its own mark alone."""

from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.core.seeds import draws
from atari_saliency.experiments.agent_blocks import PASS_SECONDS, AgentBlock
from atari_saliency.experiments.states import States
from atari_saliency.map_tests.twins.marks import draw_places, stamped
from atari_saliency.map_tests.twins.networks import twins_of
from atari_saliency.map_tests.twins.plants import Wiring, takes
from atari_saliency.methods.batch import Batch
from atari_saliency.results.records import Array

BOTH = (True, True)
ALONE = ((True, False), (False, True))
SILENT = 1e-4
"""A twin whose scores are this close to the agent's, in bonuses for one logit, is the agent but for rounding."""


@dataclass(frozen=True)
class Proof:
    """One entry per state."""

    places: Array
    """(N, 2 marks, copies, 2)."""
    proven: Array
    false_alarms: Array
    """Whether either twin differs from the agent on the unmarked state."""


@dataclass(frozen=True)
class MarkedStates:
    batch: Batch
    """With both marks, and the planted action as the one to explain."""
    boxes: np.ndarray
    """(N, 2 marks, copies, 4)."""
    games: np.ndarray


def seeded_places(batch: Batch, wiring: Wiring, purpose: str) -> np.ndarray:
    shape = batch.observations.shape[1:3]
    random = (draws(seed, f"{wiring.plant} {purpose}") for seed in batch.seeds)
    return np.stack([draw_places(each, wiring.detector.marks, shape, wiring.copies) for each in random])


@dataclass(frozen=True)
class ProveStates(AgentBlock[Proof]):
    wiring: Wiring
    batch: Batch

    returns = Proof
    shelf = "twins"
    urgent = True

    @property
    def seconds(self) -> float:
        return 0.3 + 16 * len(self.batch) * PASS_SECONDS

    @property
    def group(self) -> str:
        return self.wiring.plant

    def run(self) -> Proof:
        agent = self.agent.load()
        wiring = self.wiring
        twins = twins_of(agent, wiring)
        places = seeded_places(self.batch, wiring, "places")
        proven = np.ones(len(self.batch), bool)
        for shown in (BOTH, *ALONE):
            marked = stamped(self.batch, wiring.detector.marks, places, shown)
            own = agent.scores(marked.observations, marked.memories)
            for twin, sees_its_mark in zip(twins, shown, strict=True):
                taken = takes(agent.spec, wiring.action, twin.scores(marked.observations, marked.memories), own)
                proven &= taken == sees_its_mark
        unmarked = self.batch.observations, self.batch.memories
        own = agent.scores(*unmarked)
        rounding = SILENT * max(wiring.gain, abs(own).max())
        fires = [abs(twin.scores(*unmarked) - own).max(-1) > rounding for twin in twins]
        return Proof(places, proven, fires[0] | fires[1])


def proven_states(states: States, wiring: Wiring, proof: Proof, per_game: int) -> MarkedStates:
    """The first `per_game` proven states of each game."""
    chosen = np.concatenate(
        [np.flatnonzero(proof.proven & (states.games == game))[:per_game] for game in np.unique(states.games)]
    )
    marks = wiring.detector.marks
    action = np.full(len(chosen), wiring.action)
    batch = replace(stamped(states.batch[chosen], marks, proof.places[chosen], BOTH), actions=action, played=action)
    return MarkedStates(batch, marks.boxes(proof.places[chosen]), states.games[chosen])
