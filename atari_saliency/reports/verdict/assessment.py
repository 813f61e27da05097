"""What the tests on recorded states found. Each sentence follows from the figures, and says no more than they do."""

from collections.abc import Mapping
from typing import NamedTuple

from atari_saliency.core.phrases import counted, departures, listed, replaced, some_of
from atari_saliency.core.statistics import ALPHA, FEWEST_EPISODES_FOR_INTERVAL, Row
from atari_saliency.evaluation.assessment import TESTS
from atari_saliency.evaluation.decisions import fills_of
from atari_saliency.evaluation.results import Assessment
from atari_saliency.evaluation.things import THINGS
from atari_saliency.evaluation.trust import FULL_CREDIT, NO_CREDIT, TRUST, TrustFindings
from atari_saliency.evaluation.twins.test import MISSED, fullest_twins
from atari_saliency.evaluation.verdict import AgentVerdict, Verdict, against_auc, cross_check
from atari_saliency.reports.tables import with_interval

LOW_TRUST = 0.5
MUCH_STATIC = 0.25
SOME_TWINS = 0.05
TEST_TITLES = {"twins": "twin test"}
CONTINUOUS = (
    "A continuous action counts as changed by how far it moves, up to the distance between two unrelated states' "
    "actions."
)


class Answer(NamedTuple):
    """Which method to use."""

    sentences: list[str]
    """The first is the headline."""
    leader: str | None = None
    """The row that the headline recommends, or calls the leader."""


def misses(row: Row) -> str:
    missed = [trigger for trigger, score in row["plants"].items() if score < MISSED]
    if len(missed) == len(row["plants"]):
        return "misses every plant"
    if not missed:
        return "misses no plant"
    return f"misses the {listed(missed)} {'plants' if len(missed) > 1 else 'plant'}"


def best_method(agent: AgentVerdict, trust: TrustFindings) -> str | None:
    """The method to use: the highest `trust` of those that are shown to beat agent-independent controls."""
    return next((name for name in agent.methods if name in trust.above_controls), None)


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
    if not (useful := [name for name in cheap if name in trust.above_controls]):
        return ["No method that costs one pass is shown to beat a blind map."]
    row = agent.table[useful[0]]
    return [f"At one pass a map, the best is {useful[0]} (trust {row['trust']:.2f}), which {misses(row)}."]


def _closed_loop(agent: AgentVerdict) -> str:
    against = against_auc(agent)
    if (played := agent.played) and played.refusal:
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
    if share < MUCH_STATIC:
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
        return Answer(
            [f"{opening}: none has enough games for an interval, which takes at least {FEWEST_EPISODES_FOR_INTERVAL}."]
        )
    row = agent.table[judged[0]]
    if not row["trust_low"]:
        return Answer([f"{opening}: none is shown to beat a blind map, whose trust is 0."])
    question = "that it beats" if len(judged) == 1 else f"which of {len(judged)} methods beat"
    advice = f" That would take about {counted(trust.episodes_needed, 'game')}." if trust.episodes_needed else ""
    sentences = [
        f"{judged[0]} leads ({with_interval(TRUST, row)}), but on too few games for a recommendation.",
        f"{counted(row['assessed_games'], 'game')} cannot prove {question} a blind map.{advice}",
    ]
    return Answer(sentences, judged[0])


def trust_answer(agent: AgentVerdict, trust: TrustFindings) -> Answer:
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


def _without_twins(results: Mapping[str, Assessment]) -> list[str]:
    reasons = {
        "on this agent the twins' detector lies beside the layers that such a method reads": [
            name for name, each in results.items() if each.misses_the_branch
        ],
        "such a method's maps depend on the agent, but are the same for both twins. It reads something that holds "
        "no plant, such as a critic or your own module, so 0 would say nothing about it": [
            name for name, each in results.items() if each.misses_the_plant
        ],
    }
    return [f"There is no trust for {some_of(names, 4)}: {reason}." for reason, names in reasons.items() if names]


def _things(agent: AgentVerdict) -> list[str]:
    rated = {name: row["things"] for name, row in agent.table.items() if row["things_low"] is not None}
    controls = [name for name in rated if agent.table[name]["control"]]
    first = next(iter(agent.methods), "")
    if first not in rated or not controls:
        return []
    is_ahead = all(agent.comparisons["things"].p_better(first, control) <= ALPHA for control in controls)
    rival = max(controls, key=rated.__getitem__)
    sentences = [
        f"When the game itself moves its objects, {first} is {'shown' if is_ahead else 'not shown'} to find the "
        f"decisive ones better than blind maps: things {rated[first]:.2f}, against {rated[rival]:.2f} for {rival} "
        f"and a ceiling of {agent.findings['things'].fullest.things_ceiling:.2f}."
    ]
    correlation, count = cross_check(agent, "trust", "things")
    if correlation is not None:
        sentences.append(f"Over {count} methods, things has a rank correlation of {correlation:z.2f} with trust.")
    return sentences


def assessment_remarks(agent: AgentVerdict) -> list[str]:
    """Return the sentences that follow the answer: which tests are refused, and what `things` adds."""
    sentences = [
        f"The {TEST_TITLES.get(test.name, f'{test.name} test')} is refused: {findings.refusal}."
        for test in TESTS
        if (findings := agent.findings.get(test.name)) and findings.refusal
    ]
    if not agent.findings["twins"].refusal:
        sentences += _without_twins(agent.findings["twins"].results)
    return sentences + _things(agent)


def assessment_covers(agent: AgentVerdict, trust: TrustFindings) -> list[str]:
    """Say how large the assessment was."""
    first = next(iter(trust.results.values()))
    fills = fills_of(first)
    alike = [" = ".join(names) for names in first.alike_actions]
    opening = f"Decisions deletes with the {listed(fills)} {'fills' if len(fills) > 1 else 'fill'}"
    sentences = [
        f"{opening}, and counts no change between actions that do the same ({some_of(alike, 3)})."
        if alike
        else f"{opening}."
    ]
    if len(fills) < len(first.settings["fills"]):
        sentences.append("The usual fill is left out, since no picture is usual here.")
    if first.action_rule == "continuous":
        sentences.append(CONTINUOUS)
    if "things" in agent.findings and not THINGS.is_in(agent.table):
        sentences.append("Too few objects were decisive or idle for the things test.")
    plan = trust.fullest.settings
    fewer = [
        name
        for name, each in trust.results.items()
        if len(each.games) < plan["games"] or "own_states" in each.provenance.plan
    ]
    sentences.append(
        f"Decisions and twins use {counted(plan['states'], 'state')} from the first {counted(plan['steps'], 'step')} "
        f"of each of {counted(plan['games'], 'game')}" + (f", and fewer for {some_of(fewer, 5)}." if fewer else ".")
    )
    return sentences


def assessment_protocol(verdict: Verdict) -> list[str]:
    """Say how these assessed agents were measured, for a paper's methods section."""
    trusts = {name: agent.findings["trust"] for name, agent in verdict.items()}
    results = next(iter(trusts.values())).results.values()
    first = next(iter(results))
    plan = first.settings
    sentences = [
        f"For decisions, we drew {counted(plan['states'], 'state')} from the first {counted(plan['steps'], 'step')} "
        f"of each undeleted game, with seeds from {plan['seed']} on. The top {listed(plan['percentages'])} % of "
        f"each map's pixels were {replaced(*fills_of(first))}. We averaged the chance that the action changed over "
        "log percent" + (", and counted actions that do the same as one." if plan["merge_actions"] else ".")
    ]
    if any(trust.fullest.action_rule == "continuous" for trust in trusts.values()):
        sentences.append(CONTINUOUS)
    sentences.append(
        "For twins, two copies of the agent were each wired to act on one of two marks, and a map scored by how "
        "far its top pixels lay at its own twin's mark and not at the other."
    )
    if (pairs := fullest_twins(results).pairs) > 1:
        sentences.append(f"Each plant had {pairs} pairs of marks, and the intervals cover their draw.")
    if any("things" in agent.findings for agent in verdict.values()):
        sentences.append(
            "For things, the emulator drew each object of those states 5 and 10 units elsewhere. The figure is the "
            "area under the ROC curve with which a map's share on an object tells states in which half of these nudges "
            "changed the action from states in which none did."
        )
    sentences.append(
        "Trust is the geometric mean of twins and of the lead in decisions over random maps, so a map that ignores "
        "the agent gets 0."
    )
    if all(agent.versions["trust"] > 1 for agent in verdict.values()):
        sentences.append(
            f"That lead counts in full if {100 * FULL_CREDIT:g} % of it is lost when the maps are made for a "
            f"stand-in that knows nothing of these pictures, and not at all below {100 * NO_CREDIT:g} %."
        )
    plans = {name: trust.fullest.provenance.plan for name, trust in trusts.items()}
    sentences.append("Intervals are 95 % jackknife intervals with the game as the unit." + departures(plans, "ran"))
    if len({agent.environment for agent in verdict.values()}) > 1:
        sentences.append(
            "Over all agents, we averaged each environment's agents first. Those intervals are t intervals with "
            "the environment as the unit."
        )
    return sentences
