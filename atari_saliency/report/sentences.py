"""The verdict in plain sentences. Each one is derived from the figures, and says no more than they do."""

from atari_saliency.analysis.overall import OUR_METHOD, Overall, on_untuned_games
from atari_saliency.analysis.trust_verdict import TrustVerdict
from atari_saliency.analysis.twins import MISSED
from atari_saliency.analysis.verdict import AgentVerdict, Summary, Verdict
from atari_saliency.report import deletion_sentences
from atari_saliency.report.phrases import (
    agents_and_games,
    counted,
    departures,
    game_title,
    listed,
    some_of,
    with_interval,
)
from atari_saliency.results.assessment import AssessmentPlan

LOW_TRUST = 0.5
LITTLE_EFFECT = 0.05
"""Where a smaller share of the deleted pixels really changed, the verdict says so."""


def trust_figure(row: Summary) -> str:
    return with_interval("trust", row["trust"], row["trust_low"], row["trust_high"])


def missed_plants(row: Summary) -> list[str]:
    return [plant for plant, score in row["plants"].items() if score < MISSED]


def _misses(row: Summary) -> str:
    missed = missed_plants(row)
    if len(missed) == len(row["plants"]):
        return "misses every plant"
    return f"misses the {listed(missed)} plant{'s' * (len(missed) > 1)}" if missed else "misses no plant"


def best_method(agent: AgentVerdict) -> str | None:
    """The method to use: the highest `trust` of those that are shown to beat blind maps."""
    return next((name for name in agent.methods if agent.trust and name in agent.trust.above_blind), None)


def _rivals(agent: AgentVerdict, trust: TrustVerdict, best: str) -> str:
    rivals = [name for name in agent.methods if name != best and agent.table[name]["could_be_best"]]
    if not rivals:
        alone = sum(agent.table[name]["trust_low"] is not None for name in agent.methods) == 1
        return "No other method was compared with it." if alone else "No other method here could be the best."
    described = [f"{name} ({agent.table[name]['trust']:.2f}, {_misses(agent.table[name])})" for name in rivals]
    sentence = f"The best could also be {some_of(described, 4, 'or')}."
    pair = trust.comparisons["trust"].between(best, rivals[0])
    if pair and pair["more_games"] is None:
        return f"{sentence} No practical number of games would tell it from {rivals[0]}."
    if pair and pair["more_games"]:
        return f"{sentence} Telling it from {rivals[0]} would take about {counted(pair['more_games'], 'more game')}."
    return sentence


def _best_single_pass(agent: AgentVerdict, trust: TrustVerdict, best: str) -> list[str]:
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
    return [f"At one pass a map, the best is {useful[0]} (trust {row['trust']:.2f}), which {_misses(row)}."]


def _closed_loop(agent: AgentVerdict) -> str:
    against = agent.against_auc
    if agent.deletion and agent.deletion.refusal:
        return f"Closed-loop deletion gives no check on this: {agent.deletion.refusal}."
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


def _trust_answer(agent: AgentVerdict, trust: TrustVerdict) -> list[str]:
    best = best_method(agent)
    if best is None:
        judged = [name for name in agent.methods if agent.table[name]["trust_low"] is not None]
        why = (
            "none is shown to beat a blind map, whose trust is 0" if judged else "none has enough games for an interval"
        )
        return [f"No method can be recommended for this agent: {why}."]
    row = agent.table[best]
    headline = f"Use {best} for this agent ({trust_figure(row)})."
    if (row["trust"] or 0) < LOW_TRUST:
        headline = f"Of these methods {best} is the best for this agent, but its trust is low ({trust_figure(row)})."
    return [
        headline,
        f"It {_misses(row)}, and costs {row['passes']:,.0f} network pass{'es' * (round(row['passes']) != 1)} a map.",
        _rivals(agent, trust, best),
        *_best_single_pass(agent, trust, best),
        _closed_loop(agent),
    ]


def _why_no_trust(agent: AgentVerdict, trust: TrustVerdict) -> list[str]:
    reasons = [
        f"The {test} test is refused: {reason}."
        for test, reason in (("decisions", trust.decisions_refusal), ("twin", trust.twins_refusal))
        if reason
    ]
    unseen = [name for name, each in trust.assessments.items() if each.misses_the_branch]
    if unseen and not trust.twins_refusal:
        reasons.append(
            f"There is no trust for {some_of(unseen, 4)}: on this agent the twins' detector lies beside the layers "
            "that such a method reads."
        )
    return reasons


def _focus(agent: AgentVerdict) -> list[str]:
    measure = "trust" if agent.has_trust else "auc"
    if not (pairs := agent.focus_pairs.get(measure)):
        return []
    beaten = [pair["worse"] for pair in pairs if pair["separated"] and pair["better"] == agent.focus]
    beating = [pair["better"] for pair in pairs if pair["separated"] and pair["worse"] == agent.focus]
    parts = [f"beats {len(beaten)} of the {len(pairs)} other rows"]
    parts += [f"is beaten by {some_of(beating, 4)}"] if beating else []
    undecided = [
        f"{pair['worse'] if pair['better'] == agent.focus else pair['better']} "
        + (f"(about {counted(pair['more_games'], 'more game')})" if pair["more_games"] else "(too close to settle)")
        for pair in pairs
        if not pair["separated"]
    ]
    parts += [f"is not separated from {some_of(undecided, 4, 'or')}"] if undecided else []
    return [f"By {measure}, {agent.focus} {listed(parts)}."]


def _little_effect(agent: AgentVerdict) -> list[str]:
    idle = []
    for name in agent.methods:
        shares = [
            share
            for share in (agent.table[name]["effective"], agent.table[name]["decisions_effective"])
            if share is not None
        ]
        if shares and min(shares) < LITTLE_EFFECT:
            idle.append(f"{name} ({100 * min(shares):.0f} %)")
    if not idle:
        return []
    return [
        f"Deletion changed almost none of the pixels chosen by {some_of(idle)}: such maps mark the background, "
        "where there is nothing to delete."
    ]


def answer(agent: AgentVerdict) -> list[str]:
    """Which method to use, and how sure that is. The first sentence is the headline."""
    if agent.trust and agent.has_trust:
        sentences = _trust_answer(agent, agent.trust)
    elif agent.deletion:
        sentences = deletion_sentences.answer(agent.deletion)
    else:
        sentences = ["No method can be recommended for this agent: trust needs both tests."]
    sentences += _why_no_trust(agent, agent.trust) if agent.trust else []
    sentences += [*_focus(agent), *_little_effect(agent)]
    return [*sentences, f"This holds for this checkpoint only ({agent.checksum[:12]})."]


def covers(agent: AgentVerdict) -> str:
    """How large the run was."""
    parts = []
    if agent.trust:
        plan = agent.trust.plan
        fewer = [name for name, row in agent.table.items() if 0 < row["assessed_games"] < plan.games]
        parts.append(
            f"Decisions and twins use {counted(plan.states, 'state')} from the first {counted(plan.steps, 'step')} of "
            f"each of {counted(plan.games, 'game')}" + (f", and fewer games for {some_of(fewer, 5)}." if fewer else ".")
        )
    if agent.deletion:
        parts.append(deletion_sentences.covers(agent.deletion, "Closed-loop deletion covers" if parts else "Covers"))
    return " ".join(parts)


def check_notes(agent: AgentVerdict) -> list[str]:
    return deletion_sentences.check_notes(agent.deletion) if agent.deletion else []


def _assessment_paragraph(plans: dict[str, AssessmentPlan]) -> str:
    plan = next(iter(plans.values()))
    return (
        f"For decisions, we drew {counted(plan.states, 'state')} from the first {counted(plan.steps, 'step')} of each "
        f"undeleted game, with seeds from {plan.seed} on. We set the top {listed(plan.percentages)} % of each map to "
        "the game's background, and averaged the chance that the action changed over log percent. For twins, two "
        "copies of the agent were each wired to act on one of two marks, and a map scored by how far its top pixels "
        "lay at its own twin's mark and not at the other. Trust is the geometric mean of twins and of the lead in "
        "decisions over random maps, so a map that ignores the agent gets 0. Intervals are 95 % jackknife intervals "
        "with the game as the unit." + departures({name: each.plain() for name, each in plans.items()}, "ran")
    )


def protocol_paragraph(verdict: Verdict) -> str:
    """How the figures were made, for a paper's methods section."""
    plans = {name: agent.trust.plan for name, agent in verdict.items() if agent.trust}
    played = {name: agent.deletion for name, agent in verdict.items() if agent.deletion}
    paragraphs = [_assessment_paragraph(plans)] if plans else []
    if len({verdict[name].game for name in plans}) > 1:
        paragraphs.append(
            "Over all agents, we averaged each Atari game's agents first. Those intervals are t intervals with the "
            "Atari game as the unit."
        )
    return " ".join(paragraphs + ([deletion_sentences.protocol_paragraph(played)] if played else []))


def overall_answer(overall: Overall) -> list[str]:
    methods = [name for name, row in overall.table.items() if not row["control"]]
    if not methods:
        return ["No method has a trust on all agents."]
    row = overall.table[methods[0]]
    sentences = [
        f"Over {agents_and_games(overall.games)}, {methods[0]} has the highest mean "
        f"({with_interval('trust', row['trust'], row['trust_low'], row['trust_high'])})."
    ]
    if len(overall.games) > 1:
        sentences.append(
            f"Its worst game is {game_title(row['worst_game'])}, at {row['by_game'][row['worst_game']]:.2f}."
        )
    correlations = {
        "training runs": overall.agreement["between_training_runs"],
        "kinds of agent": overall.agreement["between_kinds"],
        "games": overall.agreement["between_games"],
    }
    if known := [f"{value:.2f} between {what}" for what, value in correlations.items() if value is not None]:
        sentences.append(f"The order of the methods has a mean rank correlation of {listed(known)}.")
    if overall.incomplete:
        sentences.append(f"Left out, for lack of a trust on some agent: {some_of(overall.incomplete, 5)}.")
    return sentences


def untuned_answer(verdict: Verdict) -> list[str]:
    if not (untuned := on_untuned_games(verdict)):
        return []
    ours = untuned.table[OUR_METHOD]
    figure = with_interval("trust", ours["trust"], ours["trust_low"], ours["trust_high"])
    sentence = f"On the {counted(len(untuned.games), 'game')} that it was not tuned on, {OUR_METHOD} has {figure}."
    rivals = {name: row for name, row in untuned.table.items() if name != OUR_METHOD and not row["control"]}
    if not rivals:
        return [sentence]
    rival, row = next(iter(rivals.items()))
    first = sum(all(own > other["by_game"][game] for other in rivals.values()) for game, own in ours["by_game"].items())
    standing = "The next is" if ours["trust"] > row["trust"] else "Ahead of it is"
    return [f"{sentence} It is first on {first} of them. {standing} {rival}, with {row['trust']:.2f}."]
