"""How far two figures order one agent's methods alike."""

import numpy as np

from atari_saliency.analysis.orders import CrossCheck, order_agreement
from atari_saliency.map_tests.interface import AgentVerdict
from atari_saliency.map_tests.registry import MEASURES


def _merits(agent: AgentVerdict, figure: str) -> np.ndarray:
    rows = [agent.table[name] for name in agent.methods]
    if figure not in MEASURES:
        return np.array([(row["fills"] or {}).get(figure) for row in rows], float)
    return np.array([row[figure] for row in rows], float) * (1 if MEASURES[figure].higher_is_better else -1)


def cross_check(agent: AgentVerdict, first: str, second: str) -> CrossCheck:
    """Each is a measure's name, or a fill's for `decisions` under it. Controls would only inflate the correlation."""
    return order_agreement(_merits(agent, first), _merits(agent, second))
