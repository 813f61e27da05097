"""What a map explains: the best action, the one that was played, a named one, or the state's value."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator

from atari_saliency.agents.agent import Agent
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.games.emulator import ALL_ACTIONS, action_names
from atari_saliency.games.spec import GameSpec
from atari_saliency.methods.batch import Batch

BEST = "best"
PLAYED = "played"
VALUE = "value"
Targets = Literal["any", "actions", "none"]
"""What a method can be aimed at. `actions` is for one that compares the actions with each other."""


def _spelt_as_ours(target: Any) -> str:
    known = {name.lower(): name for name in (BEST, PLAYED, VALUE, *ALL_ACTIONS)}
    if target.lower() not in known:
        raise unknown("target", target, known)
    return known[target.lower()]


Target = Annotated[str, AfterValidator(_spelt_as_ours)]


def refuse_foreign_action(target: str, game: GameSpec) -> None:
    names = action_names(game)
    if target in ALL_ACTIONS and target not in names:
        raise InputError(f"{game.rom} has no action {target} to explain; set `target` to one of: {', '.join(names)}")


def aimed(agent: Agent, batch: Batch, target: str) -> tuple[Agent, Batch]:
    """An agent and a batch in which `batch.actions` is the target. So no method has to know about targets."""
    if target == BEST:
        return agent, batch
    if target == VALUE:
        return agent.once(Agent.of_value), replace(batch, actions=np.zeros_like(batch.actions))
    if target == PLAYED:
        if batch.played is None:
            raise InputError("`target: played` needs the actions that were played; give them as `played`")
        return agent, replace(batch, actions=batch.played)
    refuse_foreign_action(target, agent.spec.game)
    return agent, replace(batch, actions=np.full_like(batch.actions, action_names(agent.spec.game).index(target)))
