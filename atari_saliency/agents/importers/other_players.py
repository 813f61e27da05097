"""Play the other players of a PettingZoo environment with the policies that the user gives."""

import copy
from collections import deque
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.importers.live_model import ImportOptions
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.own_code import is_entry, resolve
from atari_saliency.core.seeds import derived_seed, draws
from atari_saliency.environments.gym.making import Players, label_of, make

ANY_OTHER = "*"
OWN_OPTIONS = {"action_rule", "input_max", "frames_first", "memory", "checkpoint", "trusted", "chunk_steps"}
"""Others who play the same model read it with these options too."""

_in_this_process: dict[str, Any] = {}
_agents: dict[tuple[str, str, str], Agent] = {}


def _label(policy: Any) -> str:
    if isinstance(policy, str | Path):
        return str(policy)
    _in_this_process[label := f"<policy {id(policy)}>"] = policy
    return label


def players_label(env: Any, player: object, others: Any, model: Any, options: ImportOptions) -> str:
    """Return the text under which `make` builds the environment of one player. Without `others`, all play `model`."""
    by_name = others if isinstance(others, Mapping) else {ANY_OTHER: model if others is None else others}
    labels = {str(name): _label(policy) for name, policy in {ANY_OTHER: model, **by_name}.items()}
    own = options.model_dump(mode="json", include=OWN_OPTIONS, exclude_defaults=True)
    return Players(env=label_of(env), player=str(player), others=labels, model=_label(model), options=own).label


class _Playing:
    """An agent as another player in one episode."""

    def __init__(self, agent: Agent, space: Any, seed: int) -> None:
        self._agent = agent
        self._space = space
        self._random = draws(seed, "other player")
        self._memories = agent.blank_memories(1)
        self._planned: deque[Any] = deque()

    def __call__(self, observation: Any) -> Any:
        spec: Any = self._agent.spec
        if not self._planned:
            self._memories[:, spec.memory :] = spec.game.vectors_of(observation, self._random.integers(2**31), 0)
            outputs = self._agent.outputs(spec.game.form.pictures(observation), self._memories)
            self._memories = outputs.memories.copy()
            form = spec.game.action
            action = spec.head.sample(outputs.scores, [self._random]).reshape(form.chunk, *self._space.shape)
            self._planned.extend(
                (action[: form.chunk_steps] + getattr(self._space, "start", 0)).astype(self._space.dtype)
            )
        return self._planned.popleft()


@cache
def _gives_actions(label: str, env: str, name: Any) -> bool:
    """Say whether a policy is a plain function from one observation to its action, and no model."""
    policy = resolve(label) if is_entry(label) else _in_this_process.get(label)
    parallel = make(env)
    try:
        action = np.asarray(policy(parallel.reset(seed=0)[0][name]))  # type: ignore[misc]
        space = parallel.action_space(name)
        return action.shape == space.shape and (action.dtype.kind == "f") == (space.dtype.kind == "f")
    except Exception:
        # A model fails on an observation without a batch's axis, in whatever way its library has.
        return False
    finally:
        parallel.close()


def _agent(players: Players, label: str, name: Any, spaces: str) -> Agent:
    """Import a model once for all players with the same spaces. Meanwhile the others act at random."""
    from atari_saliency.agents.importers.imported import Imported

    source = _in_this_process.get(label, label)
    if isinstance(source, Agent):
        return source
    if (key := (label, players.label, spaces)) not in _agents:
        alone = players.model_copy(update={"player": str(name), "others": {}})
        options = ImportOptions.parse(players.options if label == players.model else {}, "")
        try:
            _agents[key] = Imported(source, {"env": alone.label}, options).agent
        except InputError as error:
            raise error.at(f"the policy of {name}") from None
    return _agents[key]


def _begin(players: Players, parallel: Any, name: Any, seed: int) -> Any:
    space = parallel.action_space(name)
    seed = derived_seed(seed, str(name))
    if not (label := players.others.get(str(name), players.others.get(ANY_OTHER))):
        space = copy.deepcopy(space)
        space.seed(seed)
        return lambda _: space.sample()
    if label != players.model and _gives_actions(label, players.env, name):
        return resolve(label) if is_entry(label) else _in_this_process[label]
    return _Playing(_agent(players, label, name, repr([parallel.observation_space(name), space])), space, seed)


def build(players: Players) -> Any:
    """Build the environment of one player."""
    from atari_saliency.environments.gym.one_player import OnePlayer

    parallel = make(players.env)
    environment = OnePlayer(parallel, players.player, partial(_begin, players, parallel))
    known = list(map(str, parallel.possible_agents))
    for name in players.others.keys() - {ANY_OTHER, *known}:
        raise unknown("player", name, known).at("others")
    return environment
