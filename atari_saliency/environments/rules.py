"""How scored games start and end."""

from typing import Annotated

from pydantic import Field

from atari_saliency.core.settings import Count, Settings, Share
from atari_saliency.environments.interface import EnvironmentSpec

STEP_LIMIT = 27_000
WaitFrames = Annotated[int, Field(ge=0, le=1_000)]
Steps = Annotated[int, Field(ge=0, le=1_000_000)]


class Rules(Settings):
    """How scored games start and end. Every method and both baselines play under the same rules."""

    wait_frames: WaitFrames = 15
    """A seeded wait of up to this many single frames comes before each serve."""
    random_share: Share = 0.1
    random_steps: Steps = 300
    """`random_share` of the actions in a game's first `random_steps` steps are seeded random ones."""
    lead_in: Steps = 0
    """A seeded number of steps, up to this many, is first played undeleted and unscored."""
    step_limit: Count = STEP_LIMIT
    idle_limit: Count = 1_000
    """A game ends after this many steps without a reward."""


def usual_rules(spec: EnvironmentSpec, step_limit: int = STEP_LIMIT, random_actions: bool = True) -> Rules:
    """Only an Atari game is stopped for want of rewards. Elsewhere, an episode may pay nothing until its end."""
    rules = Rules(step_limit=step_limit) if spec.console else Rules(step_limit=step_limit, idle_limit=step_limit)
    return rules if random_actions else rules.model_copy(update={"random_share": 0.0})
