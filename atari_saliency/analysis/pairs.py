"""Which methods are separated: paired tests on common seeds, Holm-corrected."""

from itertools import combinations

from typing_extensions import TypedDict

from atari_saliency.analysis.deletion import areas
from atari_saliency.analysis.statistics import ALPHA, FEWEST_GAMES, holm, paired_p
from atari_saliency.results.protocol import MAIN, RAISING_TREATMENTS
from atari_saliency.results.rows import Row


class Pair(TypedDict):
    better: str
    worse: str
    games: int
    difference: float
    """In clipped points, averaged as `auc` is."""
    p: float
    """Corrected."""
    separated: bool


def compare_pairs(rows: dict[str, Row], test: str = MAIN) -> list[Pair]:
    """Every pair with enough common games."""
    pairs = []
    for first, second in combinations(rows, 2):
        seeds = sorted(set(rows[first].seeds(test)) & set(rows[second].seeds(test)))
        if len(seeds) < FEWEST_GAMES:
            continue
        own = areas(rows[first], seeds, test)
        others = areas(rows[second], seeds, test)
        if own is None or others is None:
            continue
        difference = float((own - others).mean())
        first_is_better = (difference <= 0) != (test in RAISING_TREATMENTS)
        better, worse = (first, second) if first_is_better else (second, first)
        p = paired_p(own - others)
        pairs.append(
            Pair(better=better, worse=worse, games=len(seeds), difference=abs(difference), p=p, separated=False)
        )
    for pair, corrected in zip(pairs, holm([pair["p"] for pair in pairs]), strict=True):
        pair.update({"p": corrected, "separated": corrected <= ALPHA})
    return pairs


def separated(pairs: list[Pair]) -> set[tuple[str, str]]:
    """(better, worse) for each separated pair."""
    return {(pair["better"], pair["worse"]) for pair in pairs if pair["separated"]}
