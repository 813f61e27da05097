"""Checks on recorded states alone: cheap, but the agent never has to live with its choices."""

from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.agents.sources import ShippedStates
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.files import rounded
from atari_saliency.core.ranks import TOP_PERCENT, mean_rank_correlation, top_pixels
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch, States
from atari_saliency.evaluation.closed_loop.deletion import Deletion
from atari_saliency.evaluation.closed_loop.protocol import MAIN, TREATMENT_NAMES, Protocol, treatment
from atari_saliency.evaluation.closed_loop.recording import Recording
from atari_saliency.evaluation.closed_loop.records import (
    ObjectSums,
    Offline,
    OfflinePoint,
    PerEpisode,
    PointingSums,
    Randomised,
    Stability,
)
from atari_saliency.evaluation.randomised import randomised, weighted_layers
from atari_saliency.jobs.job import Job, Workflow
from atari_saliency.methods.deletion import Treatment
from atari_saliency.methods.interface import output_weights
from atari_saliency.methods.references import MethodJob, MethodRef, fit_to_other

CHECK_STATES = 32
"""The checks that need new maps use at most this many states."""
NOISE_LEVELS = 2


@dataclass(frozen=True)
class OfflineCurve(AgentJob[list[OfflinePoint]]):
    """Deletes on recorded states, and measures how the output and the action change."""

    batch: Batch
    maps: np.ndarray
    treatment: Treatment
    percents: tuple[float, ...]
    head: ActionHead

    @property
    def seconds(self) -> float:
        return 2 * len(self.batch) * len(self.percents) * self.agent.speed.network_pass

    def run(self) -> list[OfflinePoint]:
        agent = self.agent.load()
        batch = self.batch
        weights = output_weights(agent, batch.actions, "score")
        clean = agent.scores(batch.observations, batch.memories)
        curve = []
        for percent in self.percents:
            treated = self.treatment(batch, self.maps, percent)
            scores = agent.scores(treated.observations, batch.memories)
            drop = rounded(((clean - scores) * weights).sum(-1).mean())
            before, after = (self.head.masked(each, batch.memories) for each in (clean, scores))
            changed = rounded(self.head.change_of_best(before, after).mean())
            curve.append(OfflinePoint(percent=percent, drop=drop, actions_changed=changed))
        return curve


@dataclass(frozen=True)
class RandomisationCheck(MethodJob[list[Randomised]]):
    """Measures how much of a map survives as layers are randomised from the top down (Adebayo et al., 2018)."""

    batch: Batch
    maps: np.ndarray
    training_states: Batch | None = None
    """A method that learns does so anew for each randomised agent, on these states."""

    @property
    def seconds(self) -> float:
        return 5 * (0.3 + len(self.batch) * self.map_seconds)

    def run(self) -> list[Randomised]:
        agent = self.agent.load()
        graph = agent.network.graph
        names = weighted_layers(graph)[::-1]
        curve = []
        for depth, name in enumerate(names, 1):
            scrambled = Agent.from_graph(self.agent.spec, randomised(graph, names[:depth]), agent.engine)
            maps = self._fitted(scrambled).load()(scrambled, self.batch)
            correlation = mean_rank_correlation(np.abs(self.maps), np.abs(maps))
            curve.append(Randomised(down_to=name, correlation=rounded(correlation)))
        return curve

    def _fitted(self, agent: Agent) -> MethodRef:
        if self.training_states is None:
            return self.method
        return replace(self.method, fit=fit_to_other(agent, self.method, self.training_states))


@dataclass(frozen=True)
class StabilityCheck(MethodJob[Stability]):
    """The maps' rank correlation under noise of two grey levels, on the states whose action it leaves alone."""

    batch: Batch
    maps: np.ndarray

    @property
    def seconds(self) -> float:
        return len(self.batch) * self.map_seconds

    def run(self) -> Stability:
        agent = self.agent.load()
        batch = self.batch
        shape = batch.observations.shape[1:]
        noise = [draws(seed, "stability").integers(-NOISE_LEVELS, NOISE_LEVELS + 1, shape) for seed in batch.seeds]
        noisy = replace(batch, observations=np.clip(batch.observations + noise, 0, 255).astype(np.uint8))
        same = np.arange(len(batch))
        if not agent.spec.game.is_continuous:
            same = same[agent.best_actions(noisy.observations, noisy.memories) == batch.actions]
        if not len(same):
            return Stability(states=0, correlation=None)
        correlation = mean_rank_correlation(self.maps[same], self.method.load()(agent, noisy[same]))
        return Stability(states=len(same), correlation=rounded(correlation))


def head_under(agent: AgentRef, protocol: Protocol) -> Workflow[ActionHead]:
    """Return the head that says how far an action has changed under this protocol."""
    if protocol.merge_actions or agent.spec.game.is_continuous:
        return (yield from ShippedStates(agent).head(protocol.seeds, protocol.lead_in + protocol.step_limit))
    return agent.spec.head


def check_offline(deletion: Deletion, batch: Batch, maps: np.ndarray) -> Workflow[Offline]:
    """Run the checks that need only recorded states."""
    agent = deletion.agent
    method = deletion.method
    checks = deletion.plan.offline_checks
    protocol = deletion.protocol
    head = yield from head_under(agent, protocol)
    tests = [test for test in TREATMENT_NAMES if test == MAIN or test in checks]
    jobs: dict[str, Job] = {
        test: OfflineCurve(agent, batch, maps, treatment(test, deletion.fill), tuple(deletion.percents()), head)
        for test in tests
    }
    few = np.unique(np.linspace(0, len(batch) - 1, CHECK_STATES).astype(int))
    if "randomisation" in checks:
        training_states = (yield from ShippedStates(agent).training_states()) if method.learns else None
        jobs["randomisation"] = RandomisationCheck(agent, method, batch[few], maps[few], training_states)
    if "stability" in checks:
        jobs["stability"] = StabilityCheck(agent, method, batch[few], maps[few])
    found = dict(zip(jobs, (yield list(jobs.values())), strict=True))
    return Offline(
        states=len(batch),
        curves={test: found[test] for test in tests},
        randomisation=found.get("randomisation", []),
        stability=found.get("stability"),
    )


@dataclass(frozen=True)
class SpreadStates:
    """A recording's `spread`, with all that the offline figures need of the recording."""

    indices: np.ndarray
    batch: States
    objects: dict[str, np.ndarray]
    """By kind, masks (states, pixels)."""

    @classmethod
    def of(cls, spec: AgentSpec, recording: Recording) -> "SpreadStates":
        """Take the states that are spread over a recording, with the masks of their objects."""
        states = recording.states
        found = []
        for index in recording.spread:
            stack = np.arange(max(0, index - spec.game.layout.frames + 1), index + 1)
            stack = stack[states.episodes[stack] == states.episodes[index]]
            found.append(spec.game.object_masks(states.colour[stack], states.ram[stack]))
        objects = {kind: np.stack([masks[kind].ravel() for masks in found]) for kind in found[0]}
        return cls(recording.spread, states.without_screens()[recording.spread], objects)


def mass(maps: np.ndarray) -> np.ndarray:
    """Return each map's positive part, flat and summing to 1. It is NaN where nothing is positive."""
    positive = np.maximum(maps, 0).reshape(len(maps), -1).astype(float)
    total = positive.sum(-1, keepdims=True)
    return positive / np.where(total > 0, total, np.nan)


def focus(maps: np.ndarray) -> np.ndarray:
    """Return the share of the pixels that holds half of each map's mass, which is 0.5 for a flat map."""
    held = np.cumsum(-np.sort(-mass(maps), -1), -1)
    return np.where(np.isnan(held[:, 0]), np.nan, ((held < 0.5 - 1e-9).sum(-1) + 1) / held.shape[1])


def measure_pointing(states: SpreadStates, maps: np.ndarray) -> PointingSums:
    """Sum, for each episode, how much of the maps lies on each kind of object."""
    shares = mass(maps)
    has_mass = ~np.isnan(shares[:, 0])
    tops = np.stack([top_pixels(item, TOP_PERCENT, seed).ravel() for seed, item in enumerate(maps)])

    _, episodes = np.unique(states.batch.episodes, return_inverse=True)

    def per_episode(values: np.ndarray) -> PerEpisode:
        return tuple(np.bincount(episodes, np.where(has_mass, values, 0)).tolist())

    objects = {
        kind: ObjectSums(
            mass=per_episode((shares * masks).sum(-1)),
            top=per_episode((tops & masks).sum(-1) / tops.sum(-1).clip(1)),
            screen=per_episode(masks.mean(-1)),
        )
        for kind, masks in states.objects.items()
    }
    counts = tuple(map(int, per_episode(has_mass)))
    return PointingSums(states=len(maps), maps=counts, focus=per_episode(focus(maps)), objects=objects)
