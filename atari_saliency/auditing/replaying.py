"""The blocks of an audit that play recorded episodes again, and ask the agent about changed observations on the way."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from atari_saliency.auditing.donors import Donors
from atari_saliency.auditing.interventions import Intervention
from atari_saliency.auditing.records import Example
from atari_saliency.auditing.sampling import Sampled, Sampling
from atari_saliency.auditing.screening import Screened, Screening
from atari_saliency.environments.edits import Move
from atari_saliency.environments.play import Turn
from atari_saliency.environments.rollout import Trajectory, replay
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.action_change import ActionChange
from atari_saliency.experiments.agent_blocks import AgentBlock
from atari_saliency.results.records import Array


@dataclass(frozen=True)
class Replayed:
    screened: list[list[Screened]]
    sampled: list[list[Sampled]]
    """Both are by intervention, and then by episode."""
    examples: dict[int, Example]
    frame: Array


@dataclass(frozen=True)
class Replay(AgentBlock[Replayed]):
    """One replay serves the screening and the sampled states, since the environment's steps are most of its cost."""

    screened: tuple[Intervention, ...]
    sampled: tuple[Intervention, ...]
    rules: Rules
    trajectories: tuple[Trajectory, ...]
    states: int
    donors: Donors
    change: ActionChange

    returns = Replayed
    cache_folder = "audits"
    urgent = True

    @property
    def seconds(self) -> float:
        asking = 3 * len(self.trajectories) * self.states * len(self.sampled) * self.agent.speed.network_pass
        return sum(map(len, self.trajectories)) * self.agent.speed.step + asking

    def run(self) -> Replayed:
        agent = self.agent.load()
        screening = Screening(agent, self.screened, self.donors, self.rules, self.trajectories)
        sampling = Sampling(agent, self.sampled, self.donors, self.change, self.trajectories, self.states)

        def look(turn: Turn) -> None:
            screening.look(turn)
            sampling.look(turn)

        def moves(slot: int, step: int) -> dict[Hashable, Move]:
            return screening.moves(slot, step) | sampling.moves(slot, step)

        def is_needed(slot: int) -> bool:
            return bool(self.sampled) or screening.is_needed(slot)

        replay(agent.spec.game, self.rules, self.trajectories, look, moves, is_needed)
        return Replayed(screening.results(), sampling.sampled, sampling.examples, sampling.frame)


@dataclass(frozen=True)
class ChangesBy(AgentBlock[list[bool]]):
    """For each intervention, whether it changes an action of one episode by a given step."""

    interventions: tuple[Intervention, ...]
    rules: Rules
    trajectory: Trajectory
    step: int
    donors: Donors

    returns = list[bool]
    cache_folder = "audits"

    @property
    def seconds(self) -> float:
        return self.step * self.agent.speed.step + len(self.interventions) * self.agent.speed.network_pass

    def run(self) -> list[bool]:
        agent = self.agent.load()
        whole = self.trajectory
        start = [replace(whole, actions=whole.actions[: self.step + 1], checksums=whole.checksums[: self.step + 1])]
        first_step = 0 if agent.spec.memory else self.step
        screening = Screening(agent, self.interventions, self.donors, self.rules, start, first_step)
        replay(agent.spec.game, self.rules, start, screening.look, screening.moves, screening.is_needed)
        return [screened.first_change is not None for (screened,) in screening.results()]
