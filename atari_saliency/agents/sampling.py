"""States drawn from many undeleted games, each with the memory that the agent had."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import Player
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.core.files import TEMPLATE, fingerprint
from atari_saliency.core.records import Array, read_record
from atari_saliency.core.seeds import draws, state_seed
from atari_saliency.environments.play import Turn, Watcher, play
from atari_saliency.environments.rules import usual_rules
from atari_saliency.environments.states import Batch
from atari_saliency.jobs.job import Result, Workflow

FOLDER = Path("models/assessments")


@dataclass(frozen=True)
class States:
    """Game after game, and in a seeded order within each."""

    observations: Array
    previous: Array
    memories: Array
    actions: Array
    """The agent's best."""
    played: Array
    games: Array
    """Their seeds."""
    steps: Array

    @property
    def batch(self) -> Batch:
        seeds = np.array([state_seed(game, step) for game, step in zip(self.games, self.steps, strict=True)], np.int64)
        return Batch(self.observations, self.previous, self.memories, self.actions, seeds, self.played)

    @classmethod
    def joined(cls, parts: Sequence["States"]) -> "States":
        return cls(**{key: np.concatenate([vars(part)[key] for part in parts]) for key in vars(parts[0])})

    def of_games(self, seeds: Sequence[int]) -> "States":
        return self._where(np.isin(self.games, seeds))

    def first_of_each_game(self, count: int) -> "States":
        earlier = np.tril(self.games[:, None] == self.games, -1).sum(-1)
        return self._where(earlier < count)

    def _where(self, is_chosen: np.ndarray) -> "States":
        """Every method asks for its states, so all of them are not copied."""
        return self if is_chosen.all() else self[is_chosen]

    def __getitem__(self, chosen: np.ndarray) -> "States":
        return States(**{key: column[chosen] for key, column in vars(self).items()})


def spread_evenly(count: int, steps: int) -> np.ndarray:
    return np.unique(((np.arange(count) + 0.5) * steps / count).astype(int))


def sample_states(
    agent: Agent, seeds: Sequence[int], steps: int, per_game: int, watch: Watcher | None = None
) -> States:
    """Every step has a seeded lot, and each game keeps its highest. So a game that ends early is covered evenly too."""
    lots = [draws(seed, "state sample").random(steps) for seed in seeds]
    kept: list[dict[float, dict[str, np.ndarray | int]]] = [{} for _ in seeds]
    player = Player(agent, agent.blank_memories(len(seeds)))

    def policy(turn: Turn) -> np.ndarray:
        memories = player.recall(turn)
        outputs = agent.outputs(turn.observations, memories)
        played = player.act(turn, outputs)
        for index, (slot, game) in enumerate(zip(turn.slots, turn.games, strict=True)):
            lot = lots[slot][game.steps]
            if len(kept[slot]) == per_game:
                if lot < min(kept[slot]):
                    continue
                del kept[slot][min(kept[slot])]
            kept[slot][lot] = {
                "observations": turn.observations[index].copy(),
                "previous": game.frames[-2],
                "memories": memories[index],
                "actions": agent.spec.best_actions(agent.spec.masked(outputs.scores[index], memories[index])),
                "played": played[index],
                "games": game.seed,
                "steps": game.steps,
            }
        return played

    play(agent.spec.game, usual_rules(agent.spec.game, step_limit=steps), seeds, policy, watch=watch)
    states = [game[lot] for game in kept for lot in sorted(game, reverse=True)]
    return States(**{key: np.stack([state[key] for state in states]) for key in states[0]})


@dataclass(frozen=True)
class SampleStates(AgentJob[States]):
    seeds: tuple[int, ...]
    steps: int
    per_game: int

    returns = States
    cache_folder = "states"
    urgent = True

    @property
    def seconds(self) -> float:
        return len(self.seeds) * self.steps * self.agent.speed.step

    def run(self) -> States:
        return sample_states(self.agent.load(), self.seeds, self.steps, self.per_game)


def shipped_folder(agent: AgentRef, root: Path) -> Path:
    return root / FOLDER / agent.identity.checksum[:12]


def shipped_name(kind: str, made_with: Iterable[object]) -> str:
    return f"{kind}-{fingerprint(list(made_with))}.npz"


def shipped_or(agent: AgentRef, name: str, kind: type[Result], making: Workflow[Result]) -> Workflow[Result]:
    """From the study in the current folder, or from the library; or else made now."""
    for root in (Path(), TEMPLATE):
        if (file := shipped_folder(agent, root) / name).exists():
            return read_record(file, kind, "restore it from git, or install atari-saliency again")
    return (yield from making)
