"""Recorded games, and the maps of the states that were picked from them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.errors import InputError
from atari_saliency.evaluation.trials.protocol import RecordingPlan
from atari_saliency.evaluation.trials.starts import Starts, play_from, starting_player
from atari_saliency.files import read_arrays, write_arrays
from atari_saliency.games.play import Turn
from atari_saliency.games.seeds import derived_seed
from atari_saliency.games.spec import Rules
from atari_saliency.methods.interface import Batch

FORMAT = 1
CLIP_STRIDE = 2


def state_seed(game_seed: int, step: int) -> int:
    return derived_seed(game_seed, "map", step)


@dataclass(frozen=True)
class Recording:
    """One entry per step, game after game. `spread` and `clip` index the steps that get maps."""

    seeds: np.ndarray
    steps: np.ndarray
    observations: np.ndarray
    previous: np.ndarray
    memories: np.ndarray
    """Before the step."""
    scores: np.ndarray
    values: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    colour: np.ndarray
    ram: np.ndarray
    spread: np.ndarray
    clip: np.ndarray

    @property
    def explained(self) -> np.ndarray:
        return np.union1d(self.spread, self.clip)

    def batch(self, indices: np.ndarray) -> Batch:
        seeds = np.array([state_seed(self.seeds[index], self.steps[index]) for index in indices])
        actions = self.scores[indices].argmax(-1)
        return Batch(self.observations[indices], self.previous[indices], self.memories[indices], actions, seeds)

    def write(self, path: Path, agent_checksum: str) -> None:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        write_arrays(path, FORMAT, {**arrays, "agent": agent_checksum})

    @classmethod
    def read(cls, path: Path, agent_checksum: str) -> "Recording":
        fix = "run `dvc repro record_episode`"
        arrays = read_arrays(path, FORMAT, fix)
        if str(arrays.pop("agent", None)) != agent_checksum or arrays.keys() != {field.name for field in fields(cls)}:
            raise InputError(f"{path} is not a recording of this agent; {fix}")
        return cls(**arrays)


def record(agent: Agent, rules: Rules, plan: RecordingPlan, seeds: Sequence[int], starts: Starts) -> Recording:
    player = starting_player(agent, seeds, starts)
    games: list[list[dict[str, Any]]] = [[] for _ in seeds]

    def policy(turn: Turn) -> np.ndarray:
        memories, previous = player.memories[turn.slots], turn.previous
        outputs = agent.outputs(turn.observations, memories)
        for row, (slot, game) in enumerate(zip(turn.slots, turn.games, strict=True)):
            seen = {"observations": turn.observations[row], "previous": previous[row], "memories": memories[row]}
            said = {"scores": outputs.scores[row], "values": outputs.value[row]}
            place = {"seeds": game.seed, "steps": game.steps, "colour": game.colour, "ram": game.ram()}
            games[slot].append({**seen, **said, **place})
        return player.act(turn, outputs)

    def watch(turn: Turn, actions: np.ndarray, rewards: np.ndarray) -> None:
        for slot, action, reward in zip(turn.slots, actions, rewards, strict=True):
            games[slot][-1].update(actions=action, rewards=reward)

    play_from(agent, rules.model_copy(update={"step_limit": plan.steps}), seeds, starts, policy, watch)
    steps = [step for game in games for step in game]
    columns = {key: np.stack([step[key] for step in steps]) for key in steps[0]}
    spread = np.unique(((np.arange(plan.spread) + 0.5) * len(steps) / plan.spread).astype(int))
    # The clip is the end of the longest game, where its play is furthest along.
    longest = int(np.argmax([len(game) for game in games]))
    clip = np.flatnonzero(columns["seeds"] == seeds[longest])[::CLIP_STRIDE][-plan.clip :]
    return Recording(**columns, spread=spread, clip=clip)


@dataclass(frozen=True)
class Maps:
    maps: np.ndarray
    """Raw float32 (N, H, W)."""
    indices: np.ndarray
    """Each map's step in the recording, ascending."""
    passes: float
    """Network passes per map."""
    recording: str
    """The recording's checksum."""

    def at(self, indices: np.ndarray) -> np.ndarray:
        return self.maps[np.searchsorted(self.indices, indices)]

    def write(self, path: Path) -> None:
        write_arrays(path, FORMAT, asdict(self))

    @classmethod
    def read(cls, path: Path, recording_checksum: str) -> "Maps":
        arrays = read_arrays(path, FORMAT, "run `dvc repro`")
        if str(arrays.get("recording")) != recording_checksum:
            raise InputError(f"{path} holds the maps of another recording; run `dvc repro`")
        return cls(arrays["maps"], arrays["indices"], float(arrays["passes"]), recording_checksum)
