"""The one loop that plays episodes: `rollout` runs a policy under interventions, and returns its trajectories."""

import heapq
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import array_digest, fingerprint
from atari_saliency.core.records import Array
from atari_saliency.core.seeds import draws, state_seeds
from atari_saliency.environments.edits import Move
from atari_saliency.environments.interface import UNREPEATABLE, Action, Environment, EnvironmentSpec, Snapshot, Step
from atari_saliency.environments.rules import Rules, imposed_actions
from atari_saliency.environments.states import CompressedImages, Inputs, RecordedStates, States

LOCKSTEP = 16
"""Undisturbed episodes that are played side by side. It is fixed, since a batch's size moves Q-values by rounding."""
LOOP_STEPS = 500
"""An Atari episode is stuck after this many steps in which every observation has been seen since the last reward."""


class Decision(NamedTuple):
    """What a policy does in the running episodes. A policy without a network gives only its actions."""

    actions: np.ndarray
    best: Any = None
    """The best actions, which differ from the others for a policy that samples."""
    scores: Any = None
    values: Any = None


@dataclass(frozen=True)
class Turn:
    """The episodes that are still running, at one step."""

    spec: EnvironmentSpec
    environments: list[Environment]
    slots: np.ndarray
    """Each episode's place in the list of seeds."""
    observations: np.ndarray

    def only(self, rows: np.ndarray | list[int]) -> "Turn":
        """Return the turn of some of the episodes."""
        return Turn(self.spec, [self.environments[row] for row in rows], self.slots[rows], self.observations[rows])

    @cached_property
    def vectors(self) -> np.ndarray:
        """All that the observations hold beside their images."""
        return np.stack([environment.vectors for environment in self.environments])

    def states(self, memories: np.ndarray, best: np.ndarray, played: np.ndarray) -> States:
        """Return the episodes' present states, in the form that methods explain."""
        episodes, steps = np.array([(each.seed, each.steps) for each in self.environments]).T
        previous = np.stack([environment.frames[-2] for environment in self.environments])
        seeds = state_seeds(episodes, steps)
        return States(self.observations, previous, memories, best, seeds, played, episodes=episodes, steps=steps)


class Policy:
    """Chooses actions. This base class draws them at random, and so defines chance."""

    def recall(self, turn: Turn) -> np.ndarray:
        """Return the `memories` with which the policy gets this turn's observations."""
        return turn.vectors

    def act(self, turn: Turn, inputs: Inputs) -> Decision:
        """Choose an action for each of the turn's episodes."""
        generators = (draws(each.seed, "chance", each.steps) for each in turn.environments)
        return Decision(np.concatenate([turn.spec.random_actions(random, 1) for random in generators]))


RANDOM_POLICY = Policy()


class Intervention:
    """Takes part in a rollout, at any of five points. One that only observes changes nothing."""

    needs_screens = False
    """Whether the environments must keep their colour screens for it."""

    def moves(self, slot: int, step: int) -> Mapping[Hashable, Move]:
        """Return the object edits under which the observation of this step is also to be drawn."""
        return {}

    def inputs(self, turn: Turn, given: Inputs) -> Inputs:
        """Return what the policy gets in place of `given`."""
        return given

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        """See the true inputs and the policy's decision, before the environments take their step."""

    def actions(self, turn: Turn, chosen: np.ndarray) -> np.ndarray:
        """Return the actions to play in place of the policy's."""
        return chosen

    def stops(self, slot: int, environment: Environment, step: Step) -> bool:
        """Say whether this episode is to be cut after the step that it has just taken."""
        return False


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One episode, or its rest from a snapshot on. The seed and the actions give its observations again."""

    seed: int
    steps: Array
    actions: Array
    """Those that were sent to the environment."""
    played: Array
    """Those that it took. They differ where it forced a serve."""
    rewards: Array
    lives: Array
    """The lives before each step, and after the last."""
    checksums: Array
    """For each step, a checksum of the observation and the reward that followed it."""
    episode_return: float
    clipped_return: int | float
    """In Atari, the return with every reward counted as +1 or -1. Elsewhere it is the return."""
    end: str
    """`over`, `limit` or `idle`; or `loop` if it was stuck, and then the repeated steps are left out."""
    digest: str
    """It is equal for episodes that repeat each other."""

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def lost_lives(self) -> np.ndarray:
        """The steps at which a life was lost."""
        return self.steps[np.diff(self.lives) < 0]


def checksum_of(environment: Environment, step: Step) -> int:
    """Return a checksum of all that the last step has given."""
    checksum = zlib.crc32(np.append(np.array([step.reward, step.over], np.float32), environment.vectors).data)
    return zlib.crc32(np.ascontiguousarray(environment.frames[-1]).data, checksum)


class _Episode:
    """A trajectory while it is being played."""

    def __init__(
        self, spec: EnvironmentSpec, rules: Rules, environment: Environment, earlier: Trajectory | None
    ) -> None:
        self.environment = environment
        self.end = ""
        self._spec = spec
        self._rules = rules
        self._earlier = earlier
        self._imposed = imposed_actions(spec, environment.seed, rules)
        self._first_observation = environment.observation
        self._first_lives = environment.lives
        self._rows: list[tuple[int, Action, Action, float, int, int]] = []
        self._rewards: list[tuple[int, float]] = []
        self._seen_since_reward: set[int] = set()
        self._repeated_steps = 0

    def step(self, action: Action) -> Step:
        environment = self.environment
        now = environment.steps
        action = np.asarray(self._imposed.get(now, action), np.asarray(action).dtype)[()]
        step = environment.step(action)
        checksum = checksum_of(environment, step)
        self._check(action, checksum)
        self._rows.append((now, action, environment.last_action, step.reward, environment.lives, checksum))
        if step.reward:
            self._rewards.append((len(self._rows), step.reward))
            self._seen_since_reward.clear()
        if step.over:
            self.end = "over"
        elif len(self._rows) >= self._rules.step_limit:
            self.end = "limit"
        elif len(self._rows) - (self._rewards[-1][0] if self._rewards else 0) >= self._rules.idle_limit:
            self.end = "idle"
        elif self._rules.ends_loops and self._is_stuck():
            self.end = "loop"
        return step

    def _is_stuck(self) -> bool:
        stack = hash(tuple(row[-1] for row in self._rows[-len(self.environment.frames) :]))
        self._repeated_steps = self._repeated_steps + 1 if stack in self._seen_since_reward else 0
        self._seen_since_reward.add(stack)
        return self._repeated_steps >= LOOP_STEPS

    def _check(self, action: Action, checksum: int) -> None:
        """Check that an episode which is played again comes out as before, until an action differs."""
        earlier, index = self._earlier, len(self._rows)
        if earlier is None or index >= len(earlier) or np.any(earlier.actions[index] != action):
            self._earlier = None
        elif earlier.checksums[index] != checksum:
            raise InputError(
                f"with seed {earlier.seed} and the same actions, step {index + 1} came out otherwise than before: "
                f"{UNREPEATABLE}"
            )

    def trajectory(self) -> Trajectory:
        kept = self._rows[:-LOOP_STEPS] if self.end == "loop" else self._rows
        steps, actions, played, rewards, lives, checksums = map(np.array, zip(*kept, strict=True))
        sizes = np.array([size for _, size in self._rewards])
        # Outside Atari an episode may have a single reward, however it went.
        digest = fingerprint(self._rewards) if self._spec.console else array_digest(self._first_observation, *actions)
        return Trajectory(
            seed=int(self.environment.seed),
            steps=steps,
            actions=actions,
            played=played,
            rewards=rewards.astype(np.float32),
            lives=np.append(self._first_lives, lives),
            checksums=checksums,
            episode_return=float(sizes.sum()),
            clipped_return=int(np.sign(sizes).sum()) if self._spec.console else float(sizes.sum()),
            end=self.end,
            digest=digest[:8],
        )


def rollout(
    policy: Policy,
    spec: EnvironmentSpec,
    rules: Rules,
    seeds: Sequence[int],
    *interventions: Intervention,
    starts: Mapping[int, Snapshot] | None = None,
    earlier: Sequence[Trajectory] = (),
    opened: Sequence[Environment] = (),
) -> list[Trajectory]:
    """Play one episode for each seed, side by side.

    Args:
        policy: chooses the actions of the episodes that are still running.
        spec: the environment.
        rules: how an episode starts and ends.
        seeds: one for each episode.
        *interventions: change or observe the episodes, in this order.
        starts: by seed, a snapshot to go on from. Without them, the episodes begin at a reset.
        earlier: the same episodes as they were played before. Until an action differs, they must come out the same.
        opened: environments to play in, which stay open. By default new ones are opened and closed.

    Returns:
        A trajectory for each seed.
    """

    def moves(slot: int, step: int) -> dict[Hashable, Move]:
        return {key: move for each in interventions for key, move in each.moves(slot, step).items()}

    needs_screens = any(each.needs_screens for each in interventions)
    environments = opened or [spec.open(rules.wait_frames, needs_screens) for _ in seeds]
    episodes = []
    for slot, (seed, environment) in enumerate(zip(seeds, environments, strict=True)):
        if starts:
            environment.restore(starts[seed])
        else:
            environment.moves = moves(slot, 0)
            environment.step_limit = rules.step_limit
            environment.reset(seed)
        episodes.append(_Episode(spec, rules, environment, earlier[slot] if earlier else None))
    while slots := [slot for slot, episode in enumerate(episodes) if not episode.end]:
        running = [environments[slot] for slot in slots]
        turn = Turn(spec, running, np.array(slots), np.stack([environment.observation for environment in running]))
        given = true = Inputs(turn.observations, policy.recall(turn))
        for intervention in interventions:
            given = intervention.inputs(turn, given)
        decision = policy.act(turn, given)
        actions = decision.actions
        for intervention in interventions:
            intervention.observe(turn, true, decision)
            actions = intervention.actions(turn, actions)
        for slot, environment, action in zip(slots, running, actions, strict=True):
            environment.moves = moves(slot, environment.steps + 1)
            step = episodes[slot].step(action)
            is_stopped = [each.stops(slot, environment, step) for each in interventions]
            if any(is_stopped) and not episodes[slot].end:
                episodes[slot].end = "limit"
    for environment in () if opened else environments:
        environment.close()
    return [episode.trajectory() for episode in episodes]


class _RecordedActions(Policy, Intervention):
    def __init__(self, trajectories: Sequence[Trajectory]) -> None:
        self._actions = [trajectory.actions for trajectory in trajectories]

    def act(self, turn: Turn, inputs: Inputs) -> Decision:
        return Decision(np.array([self._actions[slot][turn.environments[0].steps] for slot in turn.slots]))

    def stops(self, slot: int, environment: Environment, step: Step) -> bool:
        return environment.steps == len(self._actions[slot])


def replay(spec: EnvironmentSpec, rules: Rules, trajectories: Sequence[Trajectory], *observers: Intervention) -> None:
    """Play the recorded actions again for the observers, and check that the episodes come out as before."""
    recorded = _RecordedActions(trajectories)
    rollout(recorded, spec, rules, [each.seed for each in trajectories], recorded, *observers, earlier=trajectories)


class StateSampler(Intervention):
    """Keeps `count` states of each episode.

    Every step draws a seeded lot, and an episode keeps its highest. So it is covered evenly, however long it is.
    """

    def __init__(self, seeds: Sequence[int], count: int, purpose: str = "state sample") -> None:
        self._lots = [draws(seed, purpose) for seed in seeds]
        self._count = count
        self._kept: list[list[tuple[float, States]]] = [[] for _ in seeds]

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        for row, slot in enumerate(turn.slots):
            lot, kept = self._lots[slot].random(), self._kept[slot]
            if len(kept) < self._count or lot > kept[0][0]:
                state = turn.only([row]).states(true.memories[[row]], decision.best[[row]], decision.actions[[row]])
                keep = heapq.heappush if len(kept) < self._count else heapq.heapreplace
                keep(kept, (lot, state))

    @property
    def states(self) -> States:
        """The kept states, episode after episode, and in a seeded order within each."""
        return States.joined([state for kept in self._kept for _, state in sorted(kept, reverse=True)])


class Recorder(Intervention):
    """Keeps every state of each episode, with its screen and the policy's outputs."""

    needs_screens = True

    def __init__(self) -> None:
        self._images: dict[int, dict[str, Any]] = defaultdict(lambda: defaultdict(CompressedImages))
        self._rows: dict[int, list[tuple[np.ndarray, ...]]] = defaultdict(list)

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        for row, environment in enumerate(turn.environments):
            images = self._images[environment.seed]
            images["observations"].append(turn.observations[row])
            images["previous"].append(environment.frames[-2])
            images["colour"].append(environment.screen)
            images["memories"].append(true.memories[row])
            outputs = (column[row] for column in decision)
            self._rows[environment.seed].append((*outputs, environment.editable()))

    def states(self, trajectory: Trajectory) -> RecordedStates:
        """Return all states of one episode. Their images stay compressed until some states are picked by index."""
        chosen, best, scores, values, ram = map(np.array, zip(*self._rows[trajectory.seed], strict=True))
        episodes = np.full(len(trajectory), trajectory.seed)
        return RecordedStates(
            **self._images[trajectory.seed],
            actions=best,
            seeds=state_seeds(episodes, trajectory.steps),
            played=trajectory.played,
            episodes=episodes,
            steps=trajectory.steps,
            rewards=trajectory.rewards,
            lives=trajectory.lives[:-1],
            scores=scores,
            values=values,
            chosen=chosen,
            ram=ram,
        )


class StepCounter(Intervention):
    """Tells a progress bar of each step."""

    def __init__(self, update: Callable[[int], object]) -> None:
        self._update = update

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        self._update(len(turn.slots))


def distinct_episodes(trajectories: Iterable[Trajectory]) -> int:
    """Return how many of the episodes repeat no other."""
    return len({trajectory.digest for trajectory in trajectories})
