"""What a map explains: the best action, the one that was played, a named one, or the state's value."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator

from atari_saliency.agents.agent import Agent
from atari_saliency.core.errors import InputError
from atari_saliency.environments.interface import EnvironmentSpec
from atari_saliency.environments.states import Batch

BEST = "best"
PLAYED = "played"
VALUE = "value"
Targets = Literal["any", "actions", "none"]
"""What a method can be aimed at. `actions` is for one that compares the actions with each other."""


def _as_text(target: object) -> object:
    return str(target) if type(target) is int else target


def _spelt_as_ours(target: str) -> str:
    """Actions are named in capitals."""
    return target.lower() if target.lower() in (BEST, PLAYED, VALUE) else target.upper()


Target = Annotated[str, BeforeValidator(_as_text), AfterValidator(_spelt_as_ours)]
"""One of the three words, or an action's or a dimension's name or number."""


def refuse_foreign_action(target: str, environment: EnvironmentSpec) -> None:
    """Refuse a target that is no action of this environment."""
    known = (BEST, PLAYED, VALUE, *environment.action_names)
    if target not in (*known, *map(str, range(len(environment.action_names)))):
        raise InputError(
            f"{environment.name} has no action {target} to explain; set `target` to one of: {', '.join(known)}"
        )


def aimed(agent: Agent, batch: Batch, target: str) -> tuple[Agent, Batch]:
    """Return an agent and a batch in which `batch.actions` is the target, so that no method need know of targets."""
    if target == BEST:
        return agent, batch
    if target == VALUE:
        return agent.once(Agent.of_value), replace(batch, actions=np.zeros(len(batch), int))
    if target == PLAYED:
        if batch.played is None:
            raise InputError("`target: played` needs the actions that were played; give them as `played`")
        return agent, replace(batch, actions=batch.played)
    refuse_foreign_action(target, agent.spec.game)
    names = agent.spec.game.action_names
    index = names.index(target) if target in names else int(target)
    return agent, replace(batch, actions=np.array([agent.spec.head.action_at(index)] * len(batch)))
