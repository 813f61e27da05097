"""The claims of Helmboldt's thesis, other than its ratings."""

from itertools import combinations, product
from statistics import mean

from scipy.stats import binomtest

from atari_saliency.core.phrases import listed
from atari_saliency.evaluation.closed_loop.records import Mean
from atari_saliency.evaluation.verdict import Verdict

from .findings import (
    CONFIRMED,
    CONTRADICTED,
    UNDECIDED,
    Claim,
    Results,
    RowMissing,
    all_hold,
    claim,
    exceeds,
    finding,
    lies_below,
    percent,
)

GRADIENT = ("vanilla_gradients", "smoothgrad", "gradcam", "guided_gradcam", "lrp")
PERTURBATION = ("lime_quickshift", "lime_felzenszwalb", "rise")
AGENTS = ("agent2", "agent1")
Answer = tuple[str, str]


def _depends_on_agent(strong: Results, weak: Results) -> Answer:
    differing = [
        f"{strong.auc(name)} on agent2 against {weak.auc(name).removeprefix(name + ' ')} on agent1"
        for name in GRADIENT + PERTURBATION
        if lies_below(strong.auc_ends(name), weak.auc_ends(name)) != UNDECIDED
    ]
    said = "; ".join(differing) or "No method's intervals on the two agents lie apart"
    return f"{said}.", finding(bool(differing), False)


def correctness(full: Verdict) -> list[Claim]:
    best = (
        ("LRP is the most correct of the eight methods", "lrp", GRADIENT + PERTURBATION),
        (
            "Vanilla gradients beats SmoothGrad and guided GradCAM",
            "vanilla_gradients",
            ("smoothgrad", "guided_gradcam"),
        ),
        ("RISE is the best perturbation method", "rise", PERTURBATION),
    )
    claims = [
        claim(f"{text} ({agent})", Results(full, agent).best_among, method, family)
        for text, method, family in best
        for agent in AGENTS
    ]
    return [*claims, claim("Correctness depends on the agent", _depends_on_agent, *(Results(full, a) for a in AGENTS))]


def _all_point_at(results: Results, methods: tuple[str, ...], kind: str) -> Answer:
    found = {name: results.row(name)["objects"][kind] for name in methods}
    shares = ", ".join(f"{name} {percent(share['top'])}" for name, share in found.items())
    findings = [exceeds(share["top"], share["screen"]) for share in found.values()]
    return f"{shares}; the screen {percent(found[methods[-1]]['screen'])}.", all_hold(findings)


def _mostly_upper_right(results: Results, methods: tuple[str, ...]) -> Answer:
    """The most important feature must hold more of the top pixels than the rest of the wall, the ball or the paddle."""
    said, findings = [], []
    for name in methods:
        tops = {kind: share["top"] for kind, share in results.row(name)["objects"].items()}
        corner = tops["upper_right_bricks"]
        if corner["mean"] is None:
            raise RowMissing
        rivals = {
            "the other bricks": (tops["bricks"]["mean"] or 0) - corner["mean"],
            **{f"the {kind}": tops[kind]["mean"] or 0 for kind in ("ball", "paddle")},
        }
        rival = max(rivals, key=rivals.__getitem__)
        said.append(f"{name} {percent(corner)}, against {percent(rivals[rival])} on {rival}")
        one_episode = Mean(mean=corner["mean"], low=corner["mean"] / 2, high=corner["mean"] * 2)
        findings.append(exceeds(one_episode if corner["low"] is None else corner, rivals[rival]))
    return "; ".join(said) + ".", all_hold(findings)


def _families_differ(results: Results) -> Answer:
    within = [[results.overlap(*pair) for pair in combinations(family, 2)] for family in (GRADIENT, PERTURBATION)]
    between = [results.overlap(*pair) for pair in product(GRADIENT, PERTURBATION)]
    gradient, perturbation, across = (
        f"{percent(mean(shares))} ({100 * min(shares):.0f} to {100 * max(shares):.0f})" for shares in (*within, between)
    )
    said = (
        f"Top pixels in common, as the mean and range over pairs: {gradient} among gradient methods, "
        f"{perturbation} among perturbation methods, {across} between the two."
    )
    return said, finding(min(map(min, within)) > max(between), min(map(mean, within)) <= mean(between))


def highlights(full: Verdict, thesis: Verdict) -> list[Claim]:
    claims = []
    for agent in AGENTS:
        results = Results(full, agent)
        claims += [
            claim(f"All gradient methods point at the {text} ({agent})", _all_point_at, results, GRADIENT, kind)
            for text, kind in (("ball", "ball"), ("paddle", "paddle"), ("lower bricks", "lower_bricks"))
        ]
        claims.append(
            claim(f"Each family agrees within, and differs from the other ({agent})", _families_differ, results)
        )
    text = "Perturbation methods point most at the upper right bricks"
    cases = (
        ("agent2, `full`", Results(full, "agent2"), PERTURBATION),
        ("agent1, `full`", Results(full, "agent1"), PERTURBATION),
        ("agent2, `thesis`, plain RISE", Results(thesis, "agent2"), ("rise",)),
        ("agent2, `thesis`, centred RISE on the same states", Results(thesis, "agent2"), ("rise_centred",)),
        ("agent1, `thesis`, plain RISE", Results(thesis, "agent1"), ("rise",)),
    )
    return claims + [claim(f"{text} ({case})", _mostly_upper_right, *arguments) for case, *arguments in cases]


def _use_both(results: Results) -> Answer:
    said, findings = [], []
    for method, family in (("lrp", GRADIENT), ("rise", PERTURBATION)):
        earned = results.row(method)["recommended"]
        better = [other for other in family if results.beats(other, method) == CONFIRMED]
        beaten = f", and is beaten in its family by {listed(better)}" if better else ""
        said.append(f"{results.auc(method)} is{'' if earned else ' not'} separated from both random controls{beaten}.")
        findings.append(CONTRADICTED if better else finding(earned, False))
    return " ".join(said), all_hold(findings)


def recommendation(full: Verdict) -> list[Claim]:
    fused = "Our extension: their fusion beats both (agent2)"
    return [
        *(claim(f"Use LRP with RISE ({agent})", _use_both, Results(full, agent)) for agent in AGENTS),
        claim(fused, Results(full, "agent2").best_among, "fusion", ("lrp", "rise")),
    ]


def _cost(seconds: dict[str, float]) -> Answer:
    if not {*GRADIENT, *PERTURBATION} <= seconds.keys():
        raise RowMissing
    fast, slow = ([seconds[name] for name in family] for family in (GRADIENT, PERTURBATION))
    ratio, times = mean(slow) / mean(fast), (f"{name} {1000 * seconds[name]:,.1f}" for name in GRADIENT + PERTURBATION)
    said = (
        f"{ratio:.0f} times between the families' means, and {min(slow) / max(fast):.0f} to "
        f"{max(slow) / min(fast):,.0f} times between single methods. Milliseconds a map: {', '.join(times)}."
    )
    return said, CONFIRMED if 15 <= ratio <= 60 else CONTRADICTED


def _random_player(scores: list[float]) -> Answer:
    if not scores:
        raise RowMissing
    test = binomtest(sum(score <= 5 for score in scores), len(scores))
    low, high = test.proportion_ci()
    share = Mean(mean=test.statistic, low=low, high=high)
    fits = low <= 0.99 <= high
    return f"{percent(share)} of {len(scores):,} episodes.", finding(fits, not fits)


def other_claims(seconds: dict[str, float], random_scores: list[float]) -> list[Claim]:
    return [
        claim("Perturbation methods take about 30 times as long as gradient methods", _cost, seconds),
        claim("A random policy earns at most 5 in 99 % of its episodes", _random_player, random_scores),
    ]
