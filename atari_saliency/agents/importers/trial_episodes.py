"""Play episodes with an imported agent, to settle what its file does not say and to check the import."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.importers.feed import NUMPY, Feed
from atari_saliency.agents.importers.imported import Imported
from atari_saliency.agents.importers.live_model import ImportOptions
from atari_saliency.agents.player import play
from atari_saliency.agents.storage import AgentFiles
from atari_saliency.core.errors import InputError
from atari_saliency.core.own_code import is_entry
from atari_saliency.core.seeds import derived_seed
from atari_saliency.core.settings import Json
from atari_saliency.environments.entries import OffLevelsError
from atari_saliency.environments.gym.inspection import rechecked
from atari_saliency.environments.gym.making import own_entries_in
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import Environment, Step
from atari_saliency.environments.layout import as_inputs
from atari_saliency.environments.rollout import RANDOM_POLICY, Decision, Intervention, Trajectory, Turn, rollout
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Inputs
from atari_saliency.jobs.job import Job

MOST_EPISODES = 3
ENOUGH_STEPS = 200
"""After so many steps in all, no further episode is begun."""
MOST_STEPS = 2_000
"""A trial episode is cut here. What comes later is checked when a run gets there."""
SEEDS = range(6)
STEPS = 500
CLEAR_LEAD = 4
"""The other setting must lead by so many standard errors, since a wrong switch would be worse than none."""


def _moments(observation: Any) -> dict[str | None, np.ndarray]:
    """The mean and the mean square of each entry. They do not depend on the order of its axes."""
    entries = observation if isinstance(observation, Mapping) else {None: observation}
    arrays = {key: np.asarray(entry) for key, entry in entries.items()}
    numbers = {key: array.astype(float) for key, array in arrays.items() if array.dtype.kind in "iubf"}
    return {key: np.array([array.mean(), (array**2).mean() ** 0.5]) for key, array in numbers.items()}


class _OurSteps(Intervention):
    """Keeps what is compared with the library's loop, and has an agent that samples play its best action."""

    def __init__(self, imported: Imported) -> None:
        self._imported = imported
        self._feed = Feed(imported.spec.game, takes_dicts=True)
        self.scores: list[np.ndarray] = []
        self.moments: list[dict[str | None, np.ndarray]] = []
        """By entry of the observation, as the model got it."""
        self.has_restarted: list[bool] = []

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        if np.isnan(decision.scores).any():
            raise InputError(f"the model gives NaN at step {len(self.scores)} of an episode; use an earlier checkpoint")
        self.scores.append(self._imported.spec.head.masked(decision.scores, true.memories)[0])
        if self._imported.library_model is not None:
            x = as_inputs(turn.observations)
            given = self._feed.inputs(self._feed.plain_signature, x, true.memories[:, :0], turn.vectors, NUMPY)
            self.moments.append(_moments(given[0]))

    def actions(self, turn: Turn, chosen: np.ndarray) -> np.ndarray:
        return self._imported.spec.head.best(self.scores[-1][None])

    def stops(self, slot: int, environment: Environment, step: Step) -> bool:
        self.has_restarted.append(environment.restarted)
        return False


def _differences(imported: Imported, episode: Trajectory, ours: _OurSteps) -> Iterator[str]:
    """Yield how our episode differs from the library's. Where two actions are tied, the library plays ours."""
    from atari_saliency.agents.importers.library_loop import LibraryLoop

    agent = imported.agent
    environment = agent.spec.game
    assert isinstance(environment, GymSpec)
    with closing(LibraryLoop(imported.library_model, environment, episode.seed)) as library:
        for step, our_action in enumerate(episode.actions):
            for key, theirs in _moments(library.observation).items():
                if key in ours.moments[step] and not np.allclose(ours.moments[step][key], theirs, 1e-3, 1e-5):
                    yield f"at step {step}, the model gets another {key or 'observation'} from us"
            action = library.predict()
            if not agent.spec.head.is_best(ours.scores[step], action):
                yield f"at step {step}, we play {np.round(our_action, 3)} where it plays {np.round(action, 3)}"
            library.step(np.reshape(our_action, np.shape(action)).astype(action.dtype))
            if ours.has_restarted[step]:
                # Here the library's episode ends with a lost life, while ours goes on to the last life.
                return
            if library.has_ended != (episode.end == "over" and step + 1 == len(episode)):
                yield f"at step {step}, the episode ends in only one of the two"
        reported = library.episode_return
        if reported is not None and not np.isclose(reported, episode.episode_return, 1e-4, 1e-4):
            yield f"our return is {episode.episode_return:g}, and its own {reported:g}"


def check_over_whole_episodes(imported: Imported) -> None:
    """Correct what the first look at the environment got wrong, or refuse an agent that we would play otherwise."""
    played = 0
    for index in range(MOST_EPISODES):
        assert isinstance(imported.spec.game, GymSpec)
        ours = _OurSteps(imported)
        rules = Rules(step_limit=MOST_STEPS, idle_limit=MOST_STEPS, random_steps=0)
        (episode,) = play(imported.agent, rules, [derived_seed(0, "import", index)], ours)
        environment, note = rechecked(imported.spec.game, episode)
        if note:
            imported.notes.append(note)
            imported.agent.spec = imported.spec.model_copy(update={"game": environment})
        if imported.library_model is not None and not environment.repeats:
            imported.notes.append("so its episodes could not be compared with those of the model's library")
            return
        if imported.library_model is not None and (difference := next(_differences(imported, episode, ours), None)):
            raise InputError(
                f"we do not play {imported.name} as its own `predict` does: {difference}; give a PyTorch module that "
                "returns the values or logits by which it chooses, in wrappers that do all the rest"
            )
        played += len(episode)
        if played >= ENOUGH_STEPS:
            return


def _clipped(episodes: list[Trajectory]) -> np.ndarray:
    return np.array([episode.clipped_return for episode in episodes], float)


def _clearly_above(scores: np.ndarray, others: np.ndarray) -> bool:
    # Episodes that happen to agree prove no certainty, so each counts as off by a point.
    error = np.sqrt((scores.var(ddof=1) + others.var(ddof=1) + 1) / len(scores))
    return bool(scores.mean() - others.mean() > CLEAR_LEAD * error)


def _with_setting(imported: Imported, key: str, value: Any) -> Imported:
    if key in ImportOptions.model_fields:
        return Imported(imported.source, imported.given, imported.options.model_copy(update={key: value}))
    return Imported(imported.source, {**imported.given, key: value}, imported.options)


def _agent_with(imported: Imported, key: str, value: Any) -> Agent:
    """Another range needs no second import, which takes a second."""
    if key == "input_max":
        return imported.agent.around(lambda call: lambda x, memories: call(value * x, memories))
    return _with_setting(imported, key, value).agent


def settled_by_play(imported: Imported, say: Callable[[str], None]) -> Imported:
    """Return the import with the other setting if that plays clearly better, and better than a random policy."""
    if isinstance(imported.spec.game, GymSpec):
        say("playing whole episodes, to check that we play them as your own loop does")
        check_over_whole_episodes(imported)
    for key, value in list(imported.doubts):
        say(f"playing {len(SEEDS)} short episodes with and without {key} = {value}")
        as_imported = _clipped(play(imported.agent, Rules(step_limit=STEPS), SEEDS))
        others = _clipped(play(_agent_with(imported, key, value), Rules(step_limit=STEPS), SEEDS))
        rewards = f"{others.mean():.1f} rewards in short episodes against {as_imported.mean():.1f}"
        if _clearly_above(as_imported, others):
            imported.doubts.remove((key, value))
            imported.notes.append(f"{key} = {value} plays worse ({rewards})")
        elif _clearly_above(others, as_imported) and _beats_chance(imported, others):
            imported = _with_setting(imported, key, value)
            imported.notes.append(f"{key} = {value} was chosen, since it plays better ({rewards})")
    return imported


def checked_import(
    source: Any, game: Mapping[str, Any], options: ImportOptions, say: Callable[[str, str], None] = lambda *_: None
) -> Imported:
    """Import a model, and check it in play. `say` gets the model's name, and what is being done."""
    try:
        first_look = Imported(source, game, options)
        return settled_by_play(first_look, partial(say, first_look.name))
    except OffLevelsError:
        if options.keep_floats:
            raise
    return checked_import(source, game, options.model_copy(update={"keep_floats": True}), say)


def _beats_chance(imported: Imported, scores: np.ndarray) -> bool:
    return _clearly_above(scores, _clipped(rollout(RANDOM_POLICY, imported.spec.game, Rules(step_limit=STEPS), SEEDS)))


@dataclass(frozen=True)
class ImportAgent(Job[AgentFiles]):
    """Imports a model, and returns the files of its agent folder."""

    source: str
    """A model file, or a `module:function` entry."""
    game: Json
    options: ImportOptions
    contents: str
    """A digest of the user's files behind it."""
    where: str = field(compare=False)
    """Its place in params.yaml, for errors."""

    urgent = True

    @property
    def volatile(self) -> bool:
        others = self.game.get("others")
        named = [self.source, self.game.get("preprocess"), *(others.values() if isinstance(others, dict) else [others])]
        return any(map(is_entry, named)) or bool(own_entries_in(self.game.get("env")))

    def run(self) -> AgentFiles:
        try:
            imported = checked_import(self.source, self.game, self.options)
        except InputError as error:
            raise error.at(self.where) from None
        with tempfile.TemporaryDirectory() as folder:
            imported.save(Path(folder))
            return AgentFiles.of(Path(folder), imported.describe())
