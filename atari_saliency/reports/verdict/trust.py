"""Which method to use, by `trust`. Each sentence is derived from the figures, and says no more than they do."""

from atari_saliency.core.phrases import counted, some_of
from atari_saliency.core.statistics import FEWEST_GAMES
from atari_saliency.evaluation.closed_loop.findings import played_on
from atari_saliency.evaluation.interface import AgentVerdict, Answer
from atari_saliency.evaluation.trust.definition import FULL_CREDIT, TRUST
from atari_saliency.evaluation.trust.findings import TrustFindings, against_auc
from atari_saliency.evaluation.twins.declaration import misses
from atari_saliency.reports.tables import with_interval

LOW_TRUST = 0.5
MUCH_SCENERY = 0.25
SOME_TWINS = 0.05


def best_method(agent: AgentVerdict, trust: TrustFindings) -> str | None:
    """The method to use: the highest `trust` of those that are shown to beat blind maps."""
    return next((name for name in agent.methods if name in trust.above_blind), None)


def _rivals(agent: AgentVerdict, trust: TrustFindings, best: str) -> str:
    rivals = [name for name in agent.methods if name != best and agent.table[name]["could_be_best"]]
    if not rivals:
        alone = sum(agent.table[name]["trust_low"] is not None for name in agent.methods) == 1
        return "No other method was compared with it." if alone else "No other method here could be the best."
    described = [f"{name} ({agent.table[name]['trust']:.2f}, {misses(agent.table[name])})" for name in rivals]
    sentence = f"The best could also be {some_of(described, 4, 'or')}."
    pair = trust.comparisons["trust"].between(best, rivals[0])
    if pair and pair["more_games"] is None:
        return f"{sentence} No practical number of games would tell it from {rivals[0]}."
    if pair and pair["more_games"]:
        return f"{sentence} Telling it from {rivals[0]} would take about {counted(pair['more_games'], 'more game')}."
    return sentence


def _best_single_pass(agent: AgentVerdict, trust: TrustFindings, best: str) -> list[str]:
    cheap = [
        name
        for name in agent.methods
        if 0 < agent.table[name]["passes"] <= 1 and agent.table[name]["trust_low"] is not None
    ]
    if not cheap or cheap[0] == best:
        return []
    if not (useful := [name for name in cheap if name in trust.above_blind]):
        return ["No method that costs one pass is shown to beat a blind map."]
    row = agent.table[useful[0]]
    return [f"At one pass a map, the best is {useful[0]} (trust {row['trust']:.2f}), which {misses(row)}."]


def _closed_loop(agent: AgentVerdict) -> str:
    against = against_auc(agent)
    if (played := played_on(agent)) and played.refusal:
        return f"Closed-loop deletion gives no check on this: {played.refusal}."
    if not against or against["decisions_correlation"] is None:
        return "Too few methods played in closed loop to check that the changed decisions cost points."
    flips = [f"{worse} above {better}" for better, worse in against["reversed"]]
    order = (
        f"puts {some_of(flips)}, which auc separates the other way" if flips else "reverses no pair that auc separates"
    )
    return (
        f"Over {against['methods']} rows, decisions has a rank correlation of {against['decisions_correlation']:.2f} "
        f"with closed-loop auc, and {order}."
    )


def _scenery(agent: AgentVerdict, best: str) -> list[str]:
    share = agent.table[best]["scenery"] or 0
    if share < MUCH_SCENERY:
        return []
    return [
        f"But {100 * share:.0f} % of its top pixels lie on scenery, which never changes and so decides nothing: "
        "read only its marks on things that can change."
    ]


def _owing_little(agent: AgentVerdict) -> list[str]:
    """Only where this costs a method something that shows."""
    names = [
        name
        for name in agent.methods
        if (row := agent.table[name])["trust"] is not None
        and row["owed_to_agent"] is not None
        and row["owed_to_agent"] < FULL_CREDIT
        and row["twins"] >= SOME_TWINS
    ]
    if not names:
        return []
    return [
        f"Trust is lowered for {some_of(names, 4)}: maps made for a stand-in, which knows nothing of these pictures, "
        "do much of the same harm."
    ]


def _why_none(agent: AgentVerdict, trust: TrustFindings) -> Answer:
    opening = "No method can be recommended for this agent"
    rated = [name for name in agent.methods if agent.table[name]["trust"] is not None]
    if not rated:
        return Answer([f"{opening}: {'none has a trust' if agent.methods else 'only controls were assessed'}."])
    judged = [name for name in rated if agent.table[name]["trust_low"] is not None]
    if not judged:
        return Answer([f"{opening}: none has enough games for an interval, which takes at least {FEWEST_GAMES}."])
    row = agent.table[judged[0]]
    if not row["trust_low"]:
        return Answer([f"{opening}: none is shown to beat a blind map, whose trust is 0."])
    question = "that it beats" if len(judged) == 1 else f"which of {len(judged)} methods beat"
    advice = f" That would take about {counted(trust.games_needed, 'game')}." if trust.games_needed else ""
    sentences = [
        f"{judged[0]} leads ({with_interval(TRUST, row)}), but on too few games for a recommendation.",
        f"{counted(row['assessed_games'], 'game')} cannot prove {question} a blind map.{advice}",
    ]
    return Answer(sentences, judged[0])


def answer(agent: AgentVerdict, trust: TrustFindings) -> Answer:
    best = best_method(agent, trust)
    if best is None:
        none = _why_none(agent, trust)
        return Answer([*none.sentences, *_owing_little(agent)], none.leader)
    row = agent.table[best]
    headline = f"Use {best} for this agent ({with_interval(TRUST, row)})."
    if (row["trust"] or 0) < LOW_TRUST:
        headline = (
            f"Of these methods {best} is the best for this agent, but its trust is low ({with_interval(TRUST, row)})."
        )
    passes = "pass" if round(row["passes"]) == 1 else "passes"
    sentences = [
        headline,
        f"It {misses(row)}, and costs {row['passes']:,.0f} network {passes} a map.",
        *_scenery(agent, best),
        _rivals(agent, trust, best),
        *_best_single_pass(agent, trust, best),
        *_owing_little(agent),
        _closed_loop(agent),
    ]
    return Answer(sentences, best)
