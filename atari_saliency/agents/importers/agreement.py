"""Whether two forms of a model are the same agent. Scores are held to the gaps that decide, and not to their size."""

from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.agent import Agent, input_gradient
from atari_saliency.agents.importers.feed import Trial
from atari_saliency.agents.spec import Level
from atari_saliency.core.runtime import or_tensorflow_error
from atari_saliency.environments.interface import EnvironmentSpec

OF_GAPS = 2e-3
BETWEEN_BATCHES = 2e-4
"""The same model does the same arithmetic on a batch and on one state."""
STATES_TO_ACTIONS = 10
"""An error that changes no action still shows in a map, if states differ this much less than actions do."""
OF_SIZE = 4e-6
"""What float32 may round away."""
COARSE_ROUNDINGS = 4
"""So many steps of a coarser type may be rounded away. Its sums are made in float32, so that errors add up less."""
OF_GRADIENT = 0.02
"""A share of its length. One rectifier that rounding tips over moves it a little."""
STEPS = 3
JITTER = 0.01
"""Noise of this size is added, since on a flat background a max-pool's winner is a matter of rounding."""


def scores_agree(
    ours: np.ndarray, theirs: np.ndarray, environment: EnvironmentSpec, of_gaps: float = OF_GAPS, rounding: float = 0
) -> bool:
    """The gaps are those between a state's best two actions, and those between states, which maps are made of."""
    if ours.shape != theirs.shape:
        return False
    gap = np.median(np.ptp(theirs, axis=0))
    if not environment.action_dimensions:
        gap = min(STATES_TO_ACTIONS * gap, np.median(np.diff(np.sort(theirs)[:, -2:])))
    of_size = max(OF_SIZE, COARSE_ROUNDINGS * rounding)
    return bool((abs(ours - theirs) <= of_gaps * gap + of_size * abs(theirs).max()).all())


@dataclass(frozen=True)
class Answers:
    """A model's outputs over a few steps, so that hidden states count too, however a form of it orders them."""

    scores: np.ndarray
    values: np.ndarray
    memories: np.ndarray

    @classmethod
    def of(cls, agent: Agent, trial: Trial) -> "Answers":
        """Run the agent for a few steps on the trial's states."""
        memories = trial.memories(agent.spec.memory)
        steps = []
        for step in range(STEPS):
            scores, values, memories = agent.outputs(np.roll(trial.x, step, 0), memories)
            steps.append((scores, values))
        all_scores, all_values = map(np.concatenate, zip(*steps, strict=True))
        return cls(all_scores, all_values, memories)


def trial_gradients(agent: Agent, trial: Trial, of_last: bool = False) -> np.ndarray | None:
    """Return the gradient of a seeded mix of the scores of all states or of the last, or None if there is none."""
    random = np.random.default_rng(0)
    x = abs(trial.x - JITTER * random.random(trial.x.shape, np.float32))
    weights = random.standard_normal((len(x), agent.spec.actions), np.float32)
    weights[:-1] *= not of_last
    try:
        gradients = agent.compiled(input_gradient)(x, Answers.of(agent, trial).memories, weights)
    except or_tensorflow_error(LookupError):
        return None
    return gradients.reshape(len(x), -1) if gradients is not None and np.isfinite(gradients).all() else None


def disagreement(rewritten: Agent, original: Agent, trial: Trial, gradients: np.ndarray) -> str | None:
    """Say in what the two agents differ, or return None. `gradients` are the original's."""
    ours, theirs = (Answers.of(agent, trial) for agent in (rewritten, original))
    if not scores_agree(ours.scores, theirs.scores, original.spec.game):
        return "scores"
    if original.spec.has_value and not np.allclose(
        ours.values, theirs.values, 0, 1e-3 * abs(theirs.values).max() + 1e-6
    ):
        return "values"
    our_gradients = trial_gradients(rewritten, trial)
    errors = None if our_gradients is None else np.linalg.norm(our_gradients - gradients, axis=1)
    if errors is None or errors.mean() > OF_GRADIENT * np.linalg.norm(gradients, axis=1).mean() + 1e-12:
        return "gradients"
    return None


def leaks_between_states(agent: Agent, trial: Trial) -> bool:
    """A gradient shows this even where the trial's states are too alike for the answers to."""
    gradients = trial_gradients(agent, trial, of_last=True) if agent.level > Level.OUTPUTS else None
    return gradients is not None and bool(gradients[:-1].any())


def depends_on_batch(agent: Agent, trial: Trial, rounding: float) -> bool:
    """Say whether a state's scores depend on the other states in its batch."""
    memories = trial.memories(agent.spec.memory)
    alone = [agent.outputs(x[None], memory[None]).scores for x, memory in zip(trial.x, memories, strict=True)]
    return not scores_agree(
        agent.outputs(trial.x, memories).scores, np.concatenate(alone), agent.spec.game, BETWEEN_BATCHES, rounding
    )
