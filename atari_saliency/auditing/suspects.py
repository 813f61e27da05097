"""Find which parts of a group are the ones that matter together.

At states where changing the whole group alters the action, its parts are changed one after the other, in many random
orders. A part is a suspect if it is ever the one that tips the action. A part that the agent never reads cannot be.
"""

from dataclasses import replace
from itertools import pairwise

from atari_saliency.auditing.parts import Part
from atari_saliency.auditing.replaying import ChangesBy
from atari_saliency.auditing.trials import Setting, Trial
from atari_saliency.core.seeds import draws
from atari_saliency.experiments.interface import Plan, result_of, results_of

STATES = 8
ORDERS = 64
"""Over all of those states together."""


def _tipping(setting: Setting, trial: Trial, episode: int, orders: int) -> Plan[set[int]]:
    parts = trial.intervention.parts
    trajectory = setting.undisturbed[episode]
    random = draws(trajectory.seed, "audit orders")
    shuffled = [random.permutation(len(parts)).tolist() for _ in range(orders)]
    chains = [[frozenset(order[:length]) for length in range(len(parts) + 1)] for order in shuffled]
    subsets = list(dict.fromkeys(subset for chain in chains for subset in chain[1:]))
    interventions = [
        replace(trial.intervention, parts=tuple(parts[index] for index in sorted(each))) for each in subsets
    ]
    step = trial.screened[episode].first_change
    assert step is not None
    changes = yield from result_of(
        ChangesBy(setting.agent, tuple(interventions), setting.rules, trajectory, step, setting.donors)
    )
    is_changed = {frozenset[int](): False, **dict(zip(subsets, changes, strict=True))}
    steps = (step for chain in chains for step in pairwise(chain))
    return {index for fewer, more in steps if is_changed[fewer] != is_changed[more] for index in more - fewer}


def suspects(setting: Setting, trial: Trial) -> Plan[list[Part]]:
    episodes = trial.altered[:STATES]
    found = yield from results_of(_tipping(setting, trial, episode, ORDERS // len(episodes)) for episode in episodes)
    return [part for index, part in enumerate(trial.intervention.parts) if any(index in own for own in found)]
