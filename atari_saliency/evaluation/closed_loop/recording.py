"""Recorded games, and the maps of the states that were picked from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.agents.sampling import spread_evenly
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import read_arrays, write_arrays
from atari_saliency.core.records import Array
from atari_saliency.core.seeds import state_seed
from atari_saliency.environments.play import Turn
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Batch
from atari_saliency.evaluation.closed_loop.baselines import Starts, play_from, starting_player, starts_of
from atari_saliency.evaluation.closed_loop.protocol import RecordingPlan
from atari_saliency.jobs.job import Workflow, result_of

FORMAT = 1
CLIP_STRIDE = 2


@dataclass(frozen=True)
class Steps:
    """One entry per step, game after game."""

    seeds: Array
    steps: Array
    observations: Array
    previous: Array
    memories: Array
    """Before the step."""
    scores: Array
    values: Array
    actions: Array
    rewards: Array
    colour: Array
    ram: Array

    def batch(self, spec: AgentSpec, indices: np.ndarray) -> Batch:
        seeds = np.array([state_seed(self.seeds[index], self.steps[index]) for index in indices])
        return Batch(
            observations=self.observations[indices],
            previous=self.previous[indices],
            memories=self.memories[indices],
            actions=spec.best_actions(spec.masked(self.scores[indices], self.memories[indices])),
            seeds=seeds,
            played=self.actions[indices],
        )


@dataclass(frozen=True)
class Recording(Steps):
    """`spread` and `clip` index the steps that get maps."""

    spread: Array
    clip: Array

    @property
    def explained(self) -> np.ndarray:
        return np.union1d(self.spread, self.clip)

    def write(self, path: Path, agent_checksum: str) -> None:
        write_arrays(path, FORMAT, {**vars(self), "agent": agent_checksum})

    @classmethod
    def read(cls, path: Path, agent_checksum: str) -> "Recording":
        fix = "run `dvc repro record_episode`"
        arrays = read_arrays(path, FORMAT, fix)
        if str(arrays.pop("agent", None)) != agent_checksum or arrays.keys() != cls.__dataclass_fields__.keys():
            raise InputError(f"{path} is not a recording of this agent; {fix}")
        return cls(**arrays)


@dataclass(frozen=True)
class Maps:
    maps: np.ndarray
    """Raw float32 (N, H, W)."""
    indices: np.ndarray
    """Each map's step in the recording, ascending."""
    passes: float
    """Network passes per map."""

    def at(self, indices: np.ndarray) -> np.ndarray:
        return self.maps[np.searchsorted(self.indices, indices)]

    def write(self, path: Path, recording_checksum: str) -> None:
        arrays = {"maps": self.maps, "indices": self.indices, "passes": self.passes, "recording": recording_checksum}
        write_arrays(path, FORMAT, arrays)

    @classmethod
    def read(cls, path: Path, recording_checksum: str) -> "Maps":
        arrays = read_arrays(path, FORMAT, "run `dvc repro`")
        if str(arrays.get("recording")) != recording_checksum:
            raise InputError(f"{path} holds the maps of another recording; run `dvc repro`")
        return cls(arrays["maps"], arrays["indices"], float(arrays["passes"]))


@dataclass(frozen=True)
class RecordedGames(AgentJob[Steps]):
    rules: Rules
    seeds: tuple[int, ...]
    starts: Starts

    returns = Steps
    cache_folder = "recordings"
    urgent = True

    @property
    def seconds(self) -> float:
        return 3 * len(self.seeds) * self.rules.step_limit * self.agent.speed.step

    def run(self) -> Steps:
        agent = self.agent.load()
        player = starting_player(agent, self.seeds, self.starts)
        games: list[list[dict[str, np.ndarray | int]]] = [[] for _ in self.seeds]

        def policy(turn: Turn) -> np.ndarray:
            memories = player.recall(turn)
            outputs = agent.outputs(turn.observations, memories)
            for index, (slot, game) in enumerate(zip(turn.slots, turn.games, strict=True)):
                games[slot].append(
                    {
                        "seeds": game.seed,
                        "steps": game.steps,
                        "observations": turn.observations[index],
                        "previous": game.frames[-2],
                        "memories": memories[index],
                        "scores": outputs.scores[index],
                        "values": outputs.value[index],
                        "colour": game.screen,
                        "ram": game.editable(),
                    }
                )
            return player.act(turn, outputs)

        def watch(turn: Turn, actions: np.ndarray, rewards: np.ndarray) -> None:
            for slot, action, reward in zip(turn.slots, actions, rewards, strict=True):
                games[slot][-1].update(actions=action, rewards=reward)

        play_from(agent, self.rules, self.seeds, self.starts, policy, watch)
        steps = [step for game in games for step in game]
        return Steps(**{key: np.stack([step[key] for step in steps]) for key in steps[0]})


def pick_states(steps: Steps, plan: RecordingPlan) -> Recording:
    spread = spread_evenly(plan.spread, len(steps.seeds))
    # The clip is the end of the longest game, where its play is furthest along.
    seeds, lengths = np.unique(steps.seeds, return_counts=True)
    longest = np.flatnonzero(steps.seeds == seeds[lengths.argmax()])[::CLIP_STRIDE]
    clip = longest[max(0, len(longest) - plan.clip) :]
    return Recording(**vars(steps), spread=spread, clip=clip)


def record(
    agent: AgentRef, rules: Rules, plan: RecordingPlan, seeds: Sequence[int], starts: Starts
) -> Workflow[Recording]:
    rules = rules.model_copy(update={"step_limit": plan.steps})
    steps = yield from result_of(RecordedGames(agent, rules, tuple(seeds), starts_of(starts, seeds)))
    return pick_states(steps, plan)
