"""Which methods are separated: paired tests on common seeds, Holm-corrected."""

from itertools import combinations
from typing import Any

from atari_saliency.evaluation.trials.protocol import MAIN
from atari_saliency.evaluation.trials.rows import Row
from atari_saliency.evaluation.trials.statistics import ALPHA, FEWEST_GAMES, holm, paired_p
from atari_saliency.evaluation.trials.treatments import TREATMENTS

Pair = dict[str, Any]


def compare_pairs(rows: dict[str, Row], test: str = MAIN) -> list[Pair]:
    """Every pair with enough common games. `difference` is in clipped points, averaged as `auc` is."""
    pairs: list[Pair] = []
    for (first, one), (second, other) in combinations(rows.items(), 2):
        seeds = sorted(set(one.seeds(test)) & set(other.seeds(test)))
        if len(seeds) < FEWEST_GAMES:
            continue
        own, others = one.areas(seeds, test), other.areas(seeds, test)
        if own is None or others is None:
            continue
        difference = float((own - others).mean())
        better, worse = (first, second) if (difference <= 0) == TREATMENTS[test].lower_is_better else (second, first)
        facts = {"games": len(seeds), "difference": abs(difference), "p": paired_p(own - others)}
        pairs.append({"better": better, "worse": worse, **facts})
    corrected = holm([pair["p"] for pair in pairs])
    return [{**pair, "p": p, "separated": p <= ALPHA} for pair, p in zip(pairs, corrected, strict=True)]


def separated(pairs: list[Pair]) -> set[tuple[str, str]]:
    """(better, worse) for each separated pair."""
    return {(pair["better"], pair["worse"]) for pair in pairs if pair["separated"]}
