"""Stamp both marks on recorded states, and keep those on which each twin provably acts on its own mark alone."""

from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.references import AgentJob
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.records import Array
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch, States
from atari_saliency.evaluation.twins.marks import PAIRS, stamped
from atari_saliency.evaluation.twins.networks import Wiring, explained_actions, takes, twins_of

BOTH = (True, True)
ALONE = ((True, False), (False, True))
SILENT = 1e-4
"""A twin whose scores are this close to the agent's, in bonuses for one logit, is the agent but for rounding."""


@dataclass(frozen=True)
class Proof:
    """One entry per state."""

    places: Array
    """(N, 2 marks, copies, 2)."""
    tried: Array
    """An episode's states are tried in their seeded order, until it has enough proven ones."""
    proven: Array
    false_alarms: Array
    """Whether either twin differs from the agent on the unmarked state."""


@dataclass(frozen=True, kw_only=True)
class MarkedStates(States):
    """States with both marks, and with the planted action as the one to explain."""

    boxes: np.ndarray
    """Where the marks lie, (N, 2 marks, copies, 4)."""


def seeded_places(batch: Batch, wiring: Wiring, purpose: str) -> np.ndarray:
    """Draw the places of the marks in each state."""
    shape = batch.observations.shape[1:3]
    random = (draws(seed, f"{wiring.trigger} {purpose}") for seed in batch.seeds)
    return np.stack([wiring.detector.marks[0].draw_places(each, shape, wiring.copies) for each in random])


@dataclass(frozen=True)
class ProveStates(AgentJob[Proof]):
    """Finds the states in which each twin acts on its own mark, and on nothing else that was added."""

    wiring: Wiring
    batch: States
    per_episode: int

    urgent = True

    @property
    def seconds(self) -> float:
        return 0.3 + 4 * len(self.batch) * self.agent.speed.network_pass

    @property
    def group(self) -> str:
        return self.wiring.trigger

    def _try(self, batch: Batch, pairs: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which states are proven, and which give a false alarm."""
        agent = self.agent.load()
        wiring = self.wiring
        twins = twins_of(agent, wiring)
        proven = np.ones(len(batch), bool)
        actions = np.take(wiring.actions, pairs)
        is_vector = agent.spec.game.layout.is_vector
        # A copy cannot read the other's features, by its construction, whereas the agent itself may act on any of them.
        for shown in (BOTH,) if is_vector else (BOTH, *ALONE):
            marked = stamped(batch, wiring.marks(pairs), places, shown)
            unchanged = agent.scores(marked.observations, marked.memories)
            if is_vector:
                proven &= ~takes(agent.spec, actions, unchanged, unchanged, wiring.least_move)
            for twin, sees_its_mark in zip(twins, shown, strict=True):
                scores = twin.scores(marked.observations, marked.memories)
                proven &= takes(agent.spec, actions, scores, unchanged, wiring.least_move) == sees_its_mark
        unmarked = batch.observations, batch.memories
        unchanged = agent.scores(*unmarked)
        rounding = SILENT * max(*wiring.gains, abs(unchanged).max())
        fires = [abs(twin.scores(*unmarked) - unchanged).max(-1) > rounding for twin in twins]
        return proven, fires[0] | fires[1]

    def run(self) -> Proof:
        places = seeded_places(self.batch, self.wiring, "places")
        tried, proven, false_alarms = np.zeros((3, len(self.batch)), bool)
        episodes = self.batch.episodes
        while True:
            wanting = [
                episode for episode in np.unique(episodes) if proven[episodes == episode].sum() < self.per_episode
            ]
            now = [index for episode in wanting for index in np.flatnonzero((episodes == episode) & ~tried)[:1]]
            if not now:
                return Proof(places, tried, proven, false_alarms)
            tried[now] = True
            proven[now], false_alarms[now] = self._try(self.batch[np.array(now)], episodes[now] % PAIRS, places[now])


def proven_states(spec: AgentSpec, states: States, wiring: Wiring, proof: Proof) -> MarkedStates:
    """Return the proven states with both marks stamped on them."""
    chosen = np.flatnonzero(proof.proven)
    pairs = states.episodes[chosen] % PAIRS
    marks = wiring.marks(pairs)
    places = proof.places[chosen]
    actions = explained_actions(spec, np.take(wiring.actions, pairs))
    batch = replace(stamped(states[chosen], marks, places, BOTH), actions=actions, played=actions)
    boxes = np.array([pair.boxes(place) for pair, place in zip(marks, places, strict=True)])
    return MarkedStates(**batch.columns, boxes=boxes)
