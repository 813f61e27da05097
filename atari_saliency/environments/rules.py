"""How episodes start and end."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from atari_saliency.core.seeds import draws
from atari_saliency.core.settings import Count, Settings, Share
from atari_saliency.environments.interface import Action, EnvironmentSpec

STEP_LIMIT = 27_000
WaitFrames = Annotated[int, Field(ge=0, le=1_000)]
Steps = Annotated[int, Field(ge=0, le=1_000_000)]
OPENING_STEPS = 100
"""Our emulator draws too little to make episodes differ, so a tenth of the actions in these first steps are random."""


class Rules(Settings):
    """How episodes start and end. Every method and both baselines play under the same rules."""

    ends_loops: ClassVar[bool] = False

    wait_frames: WaitFrames = 15
    """A seeded wait of up to this many single frames comes before each serve."""
    random_share: Share = 0.1
    random_steps: Steps = 300
    """`random_share` of the actions in an episode's first `random_steps` steps are seeded random ones."""
    lead_in: Steps = 0
    """A seeded number of steps, up to this many, is first played undeleted and unscored."""
    step_limit: Count = STEP_LIMIT
    idle_limit: Count = 1_000
    """An episode ends after this many steps without a reward."""

    def up_to(self, step_limit: int) -> Self:
        """Return the same rules with another step limit."""
        return self.model_copy(update={"step_limit": step_limit})


def usual_rules(spec: EnvironmentSpec, step_limit: int = STEP_LIMIT, random_actions: bool = True) -> Rules:
    """Only an Atari game is stopped for want of rewards. Elsewhere, an episode may pay nothing until its end."""
    rules = Rules(step_limit=step_limit) if spec.console else Rules(step_limit=step_limit, idle_limit=step_limit)
    return rules if random_actions else rules.model_copy(update={"random_share": 0.0})


class _WholeAtariEpisodes(Rules):
    ends_loops = True


def whole_episodes(spec: EnvironmentSpec, step_limit: int) -> Rules:
    """Return the rules under which a stretch without rewards ends no episode, unless an Atari game is stuck."""
    kind = _WholeAtariEpisodes if spec.console else Rules
    is_our_emulator = spec.console is spec
    return kind(step_limit=step_limit, idle_limit=step_limit, random_steps=OPENING_STEPS if is_our_emulator else 0)


def imposed_actions(spec: EnvironmentSpec, seed: int, rules: Rules) -> dict[int, Action]:
    """Return the seeded random actions that the rules impose on this episode, by their steps."""
    if spec.recorded_episodes:
        return {}
    random = draws(seed, "random start")
    when, which = random.random((rules.random_steps, 2)).T
    if spec.action_dimensions:
        actions = spec.random_actions(random, rules.random_steps)
    else:
        actions = (which * len(spec.action_names)).astype(int)
    return {int(step): actions[step] for step in np.flatnonzero(when < rules.random_share)}
