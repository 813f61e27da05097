"""Recorded episodes, and the maps of the states that are picked from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from atari_saliency.agents.player import play
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import checksum, fingerprint, read_arrays, write_arrays
from atari_saliency.core.seeds import state_seeds
from atari_saliency.core.settings import Json
from atari_saliency.environments.rollout import Recorder
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import RecordedStates, spread_evenly
from atari_saliency.evaluation.closed_loop.baselines import Starts, starts_of
from atari_saliency.evaluation.closed_loop.protocol import RecordingPlan
from atari_saliency.jobs.job import Workflow, result_of

FORMAT = 1
CLIP_STRIDE = 2
STORED = ("steps", "observations", "previous", "memories", "scores", "values", "rewards", "colour", "ram")
"""The columns that a recording's file holds under their own names."""


@dataclass(frozen=True)
class RecordEpisodes(AgentJob[RecordedStates]):
    """Plays undisturbed episodes, and keeps all of their states."""

    rules: Rules
    seeds: tuple[int, ...]
    starts: Starts

    urgent = True

    @property
    def seconds(self) -> float:
        return 3 * len(self.seeds) * self.rules.step_limit * self.agent.speed.step

    def run(self) -> RecordedStates:
        recorder = Recorder()
        trajectories = play(self.agent.load(), self.rules, self.seeds, recorder, starts=self.starts)
        episodes = [replace(recorder.states(each), played=each.actions) for each in trajectories]
        return RecordedStates.joined([states[np.arange(len(states))] for states in episodes])


@dataclass(frozen=True)
class Recording:
    """Every state of a few episodes. `spread` and `clip` index those that get maps."""

    states: RecordedStates
    spread: np.ndarray
    clip: np.ndarray

    @property
    def explained(self) -> np.ndarray:
        """The indices of all states that get maps."""
        return np.union1d(self.spread, self.clip)

    def write(self, path: Path, agent: AgentRef) -> None:
        """Write the recording as an .npz file, which names its agent."""
        states = self.states
        arrays = {"seeds": states.episodes, **{key: states.columns[key] for key in STORED}, "actions": states.played}
        write_arrays(
            path, FORMAT, {**arrays, "spread": self.spread, "clip": self.clip, "agent": agent.identity.checksum}
        )

    @classmethod
    def read(cls, path: Path, agent: AgentRef) -> "Recording":
        """Read a recording of this agent. Its file holds no lives, and only the actions that were played."""
        fix = "run `dvc repro record_episode`"
        arrays = read_arrays(path, FORMAT, fix)
        if str(arrays.get("agent")) != agent.identity.checksum or not arrays.keys() > {*STORED, "seeds", "actions"}:
            raise InputError(f"{path} is not a recording of this agent; {fix}")
        head = agent.spec.head
        states = RecordedStates(
            **{key: arrays[key] for key in STORED},
            actions=head.best(head.masked(arrays["scores"], arrays["memories"])),
            seeds=state_seeds(arrays["seeds"], arrays["steps"]),
            episodes=arrays["seeds"],
            played=arrays["actions"],
            chosen=arrays["actions"],
            lives=np.zeros_like(arrays["steps"]),
        )
        return cls(states, arrays["spread"], arrays["clip"])


def record(
    agent: AgentRef, rules: Rules, plan: RecordingPlan, seeds: Sequence[int], starts: Starts
) -> Workflow[Recording]:
    """Record these episodes, and pick the states that get maps."""
    states = yield from result_of(
        RecordEpisodes(agent, rules.up_to(plan.steps), tuple(seeds), starts_of(starts, seeds))
    )
    # The clip is the end of the longest episode, where its play is furthest along.
    episodes, lengths = np.unique(states.episodes, return_counts=True)
    longest = np.flatnonzero(states.episodes == episodes[lengths.argmax()])[::CLIP_STRIDE]
    return Recording(states, spread_evenly(plan.spread, len(states)), longest[max(0, len(longest) - plan.clip) :])


@dataclass(frozen=True)
class Maps:
    """One method's maps of the recorded states at `indices`."""

    maps: np.ndarray
    """Raw float32 (N, H, W)."""
    indices: np.ndarray
    """Each map's step in the recording, ascending."""
    passes: float
    """Network passes per map."""

    def at(self, indices: np.ndarray) -> np.ndarray:
        """Return the maps of these recorded states."""
        return self.maps[np.searchsorted(self.indices, indices)]

    def write(self, path: Path, recording: Path, params: Json) -> None:
        """Write the maps as an .npz file, which names their recording and the method's params."""
        made_with = {"recording": checksum(recording), "params": fingerprint(params)}
        write_arrays(path, FORMAT, {"maps": self.maps, "indices": self.indices, "passes": self.passes, **made_with})

    @classmethod
    def read(cls, path: Path, recording: Path, params: Json) -> "Maps":
        """Read maps of this recording that were made with these params. Those of release 0.3 name no params."""
        arrays = read_arrays(path, FORMAT, "run `dvc repro`")
        has_other_params = str(arrays.get("params", fingerprint(params))) != fingerprint(params)
        if str(arrays.get("recording")) != checksum(recording) or has_other_params:
            raise InputError(f"{path} holds the maps of another recording or of other settings; run `dvc repro`")
        return cls(arrays["maps"], arrays["indices"], float(arrays["passes"]))
