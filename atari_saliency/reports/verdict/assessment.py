"""What the tests on recorded states found. Each sentence follows from the figures, and says no more than they do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from atari_saliency.core.phrases import counted, deleted_units, departures, listed, replaced, some_of
from atari_saliency.core.statistics import ALPHA, FEWEST_EPISODES_FOR_INTERVAL, Row
from atari_saliency.evaluation.assessment import TESTS
from atari_saliency.evaluation.decisions import fills_of
from atari_saliency.evaluation.results import Assessment
from atari_saliency.evaluation.things import THINGS
from atari_saliency.evaluation.trust import FULL_CREDIT, NO_CREDIT, TRUST, TrustFindings, upper_bound
from atari_saliency.evaluation.twins.test import MISSED, fullest_twins
from atari_saliency.evaluation.verdict import AgentVerdict, Verdict, against_auc, cross_check
from atari_saliency.reports.tables import in_few_words, with_interval

LOW_TRUST = 0.5
MUCH_STATIC = 0.25
SOME_TWINS = 0.05
CONTINUOUS = (
    "A continuous action counts as changed by how far it moves, up to the distance between two unrelated states' "
    "actions."
)


Topic = Literal["ranking", "twins", "things", "cost", "closed_loop", "method"]
"""The section of the report that a note belongs to."""


@dataclass
class Answer:
    """Which method to use, how sure that is, and all that a reader should know about it."""

    opening: list[str]
    """The headline, and then how sure it is."""
    leader: str | None = None
    """The row that the headline recommends, or calls the leader."""
    caveats: list[str] = field(default_factory=list)
    """The weightiest comes first."""
    notes: dict[Topic, list[str]] = field(default_factory=dict)

    def note(self, topic: Topic, sentences: Iterable[str]) -> None:
        """Add sentences on one topic."""
        self.notes.setdefault(topic, []).extend(sentences)

    @property
    def brief(self) -> list[str]:
        """What the terminal and the report's first screen say: the opening, and the weightiest caveat."""
        headline, *certainty = self.opening
        kept = in_few_words([headline, *self.caveats[:1], *certainty])
        return [sentence for sentence in (*self.opening, *self.caveats) if sentence in kept]

    @property
    def sentences(self) -> list[str]:
        """The whole answer."""
        return list(dict.fromkeys(chain(self.opening, self.caveats, *self.notes.values())))


def misses(row: Row) -> str:
    """Say which kinds of planted trigger a method misses."""
    missed = [trigger for trigger, score in row["plants"].items() if score < MISSED]
    if len(missed) == len(row["plants"]):
        return "misses every kind of planted trigger"
    if not missed:
        return "finds every kind of planted trigger"
    return f"misses the {listed(missed)} {'triggers' if len(missed) > 1 else 'trigger'}"


def best_method(agent: AgentVerdict, trust: TrustFindings) -> str | None:
    """Return the method to use: that with the highest `trust`, of those for which it is shown to be above 0."""
    return next((name for name in agent.methods if name in trust.above_controls), None)


def _rivals(agent: AgentVerdict, best: str) -> list[str]:
    return [name for name in agent.methods if name != best and agent.table[name]["could_be_best"]]


def _certainty(agent: AgentVerdict, best: str) -> str:
    if rivals := _rivals(agent, best):
        described = [f"{name} ({agent.table[name]['trust']:.2f})" for name in rivals]
        return f"The best could also be {some_of(described, 2, 'or')}."
    alone = sum(agent.table[name]["trust_low"] is not None for name in agent.methods) == 1
    return "No other method was compared with it." if alone else "No other method here could be the best."


def _to_settle(agent: AgentVerdict, trust: TrustFindings, best: str) -> list[str]:
    if not (rivals := _rivals(agent, best)) or not (pair := trust.comparisons["trust"].between(best, rivals[0])):
        return []
    if pair["more_games"] is None:
        return [f"No practical number of episodes would tell {best} from {rivals[0]}."]
    more = counted(pair["more_games"], "more episode")
    return [f"Telling {best} from {rivals[0]} would take about {more}."] if pair["more_games"] else []


def _cost(agent: AgentVerdict, trust: TrustFindings, best: str) -> list[str]:
    passes = agent.table[best]["passes"]
    cost = f"{best} costs {passes:,.0f} network {'pass' if round(passes) == 1 else 'passes'} a map."
    cheap = [
        name
        for name in agent.methods
        if 0 < agent.table[name]["passes"] <= 1 and agent.table[name]["trust_low"] is not None
    ]
    if not cheap or cheap[0] == best:
        return [cost]
    if not (useful := [name for name in cheap if name in trust.above_controls]):
        return [cost, "No method that costs one pass is shown to beat the controls."]
    row = agent.table[useful[0]]
    return [cost, f"At one pass a map, the best is {useful[0]} (trust {row['trust']:.2f}), which {misses(row)}."]


def _closed_loop(agent: AgentVerdict) -> str:
    against = against_auc(agent)
    if (played := agent.played) and played.refusal:
        return f"Closed-loop deletion gives no check on the ranking: {played.refusal}."
    if not against or against["decisions_correlation"] is None:
        return "Too few methods played in closed loop to check that the changed actions cost return."
    flips = [f"{worse} above {better}" for better, worse in against["reversed"]]
    order = (
        f"puts {some_of(flips)}, which auc separates the other way" if flips else "reverses no pair that auc separates"
    )
    return (
        f"Over {against['methods']} rows, decisions has a rank correlation of {against['decisions_correlation']:.2f} "
        f"with closed-loop auc, and {order}."
    )


def _static_background(agent: AgentVerdict, best: str) -> list[str]:
    share = agent.table[best]["scenery"] or 0
    if share < MUCH_STATIC or (agent.trust and agent.trust.fullest.is_vector):
        return []
    return [
        f"{100 * share:.0f} % of the top pixels of {best} lie on static background, which decides nothing. Read only "
        "its marks on what can change."
    ]


def _fail_randomisation(agent: AgentVerdict) -> list[str]:
    """Name the methods that fail the randomisation check, where that costs them something that shows."""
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
        f"The randomisation check lowers the trust of {some_of(names, 4)}: maps of a randomised network change the "
        "action almost as often."
    ]


def _why_none(agent: AgentVerdict, trust: TrustFindings) -> Answer:
    opening = "No method can be recommended for this agent"
    rated = [name for name in agent.methods if agent.table[name]["trust"] is not None]
    if not rated:
        return Answer([f"{opening}: {'none has a trust' if agent.methods else 'only controls were assessed'}."])
    judged = [name for name in rated if agent.table[name]["trust_low"] is not None]
    if not judged:
        least = FEWEST_EPISODES_FOR_INTERVAL
        return Answer([f"{opening}: none has enough episodes for an interval, which takes at least {least}."])
    row = agent.table[judged[0]]
    if not row["trust_low"]:
        return Answer([f"{opening}: none is shown to beat the controls, which ignore the agent."])
    question = "that it beats" if len(judged) == 1 else f"which of {len(judged)} methods beat"
    advice = f" That would take about {counted(trust.episodes_needed, 'episode')}." if trust.episodes_needed else ""
    sentences = [
        f"{judged[0]} leads ({with_interval(TRUST, row)}), but on too few episodes for a recommendation.",
        f"{counted(row['assessed_games'], 'episode')} cannot prove {question} the controls.{advice}",
    ]
    return Answer(sentences, judged[0])


def trust_answer(agent: AgentVerdict, trust: TrustFindings) -> Answer:
    """Say which method has the highest `trust`, or why none can be recommended."""
    if (best := best_method(agent, trust)) is None:
        return _why_none(agent, trust)
    row = agent.table[best]
    headline = f"Use {best} for this agent ({with_interval(TRUST, row)})."
    if (row["trust"] or 0) < LOW_TRUST:
        headline = (
            f"Of these methods {best} is the best for this agent, but its trust is low ({with_interval(TRUST, row)})."
        )
    answer = Answer([headline, _certainty(agent, best)], best, _static_background(agent, best))
    answer.note("ranking", [*_static_background(agent, best), *_to_settle(agent, trust, best)])
    answer.note("twins", [f"{best} {misses(row)}."])
    if min(row["plants"].values(), default=1) < MISSED:
        answer.caveats.append(f"{best} {misses(row)}.")
    answer.note("cost", _cost(agent, trust, best))
    answer.note("closed_loop", [_closed_loop(agent)])
    return answer


def _without_twins(results: Mapping[str, Assessment]) -> list[str]:
    reasons = {
        "on this agent the planted trigger lies beside the layers that such a method reads": [
            name for name, each in results.items() if each.misses_the_branch
        ],
        "such a method's maps depend on the agent, but are the same for both backdoored copies. It reads something "
        "that holds no trigger, such as a critic or your own module, so 0 would say nothing about it": [
            name for name, each in results.items() if each.misses_the_plant
        ],
    }
    sentences = [f"There is no trust for {some_of(names, 4)}: {reason}." for reason, names in reasons.items() if names]
    bounded = {name: bound for name, each in results.items() if (bound := upper_bound(each)) is not None}
    if bounded:
        highest = max(bounded, key=bounded.__getitem__)
        sentences.append(
            f"By their `decisions`, none of those could exceed a trust of {bounded[highest]:.2f} ({highest})."
        )
    return sentences


def _add_things(answer: Answer, agent: AgentVerdict) -> None:
    """Set the leading method against the controls in `things`. Where it is not ahead, that is a caveat."""
    rated = {name: row["things"] for name, row in agent.table.items() if row["things_low"] is not None}
    controls = [name for name in rated if agent.table[name]["control"]]
    first = answer.leader or next(iter(agent.methods), "")
    if first not in rated or not controls:
        return
    is_ahead = all(agent.comparisons["things"].p_better(first, control) <= ALPHA for control in controls)
    rival = max(controls, key=rated.__getitem__)
    sentence = (
        f"When the environment itself moves objects, {first} is {'shown' if is_ahead else 'not shown'} to mark those "
        f"that decide the action better than the controls do: it gets {rated[first]:.2f}, {rival} {rated[rival]:.2f}, "
        f"and about {agent.findings['things'].fullest.things_ceiling:.2f} is attainable."
    )
    answer.note("things", [sentence])
    if not is_ahead:
        answer.caveats.append(sentence)
    correlation, count = cross_check(agent, "trust", "things")
    if correlation is not None:
        agreement = f"Over {count} methods, `things` has a rank correlation of {correlation:z.2f} with trust."
        answer.note("things", [agreement])


def add_assessment_remarks(answer: Answer, agent: AgentVerdict) -> None:
    """Add which tests are refused, which methods have a lower `trust` or none, and what `things` shows."""
    refusals = [
        f"The test `{test.name}` is refused: {findings.refusal}."
        for test in TESTS
        if (findings := agent.findings.get(test.name)) and findings.refusal
    ]
    lacking = [] if agent.findings["twins"].refusal else _without_twins(agent.findings["twins"].results)
    answer.caveats[:0] = refusals
    answer.note("ranking", [*refusals, *_fail_randomisation(agent), *lacking])
    _add_things(answer, agent)
    answer.caveats += lacking
    assert agent.trust
    scope = _scope(agent.trust.fullest)
    answer.opening[1:1] = scope
    answer.note("method", scope)


def _replaced(assessment: Assessment) -> str:
    return replaced(*fills_of(assessment), is_vector=assessment.is_vector)


def _drawn_states(assessment: Assessment) -> str:
    """Say from where in an episode the states come."""
    plan = assessment.settings
    stretch = "all steps" if assessment.is_recorded else f"the first {counted(plan['steps'], 'step')}"
    return f"{counted(plan['states'], 'state')} from {stretch}"


def _scope(assessment: Assessment) -> list[str]:
    """Say so if the figures hold only for recorded states, or only for one entry."""
    sentences = ["This holds on the recorded states; no episode was played."] if assessment.is_recorded else []
    if assessment.entry:
        sentences.append(f"Only maps of the entry {assessment.entry} were tested.")
    return sentences


def assessment_covers(agent: AgentVerdict, trust: TrustFindings) -> list[str]:
    """Say how large the assessment was."""
    first = next(iter(trust.results.values()))
    fills = fills_of(first)
    sentences = [f"For decisions, deleted {deleted_units(first.is_vector)} are {_replaced(first)}."]
    if alike := [" = ".join(names) for names in first.alike_actions]:
        sentences.append(f"A change between actions that do the same does not count ({some_of(alike, 3)}).")
    if len(fills) < len(first.settings["fills"]):
        sentences.append("The per-pixel mode is left out, since the whole image moves here.")
    if first.action_rule == "continuous":
        sentences.append(CONTINUOUS)
    if "things" in agent.findings and not THINGS.is_in(agent.table):
        sentences.append("Too few objects clearly did or did not decide the action, so there is no `things`.")
    plan = trust.fullest.settings
    fewer = [
        name
        for name, each in trust.results.items()
        if len(each.games) < plan["games"] or "own_states" in each.provenance.plan
    ]
    sentences.append(
        f"Decisions and twins use {_drawn_states(trust.fullest)} "
        f"of each of {counted(plan['games'], 'episode')}" + (f", and fewer for {some_of(fewer, 5)}." if fewer else ".")
    )
    return sentences


def assessment_protocol(verdict: Verdict) -> list[str]:
    """Say how these assessed agents were measured, for a paper's methods section."""
    trusts = {name: agent.findings["trust"] for name, agent in verdict.items()}
    results = next(iter(trusts.values())).results.values()
    first = next(iter(results))
    plan = first.settings
    sentences = [
        f"For decisions, we drew {_drawn_states(first)} "
        f"of each episode, with seeds from {plan['seed']} on. The top {listed(plan['percentages'])} % of each map's "
        f"{deleted_units(first.is_vector)} were {_replaced(first)}. We averaged the probability that the action "
        "changed over log percent"
        + (", and counted actions that do the same as one." if plan["merge_actions"] else ".")
    ]
    if any(trust.fullest.action_rule == "continuous" for trust in trusts.values()):
        sentences.append(CONTINUOUS)
    sentences.append(
        "For twins, two backdoored copies of the agent each acted on one of two marks. A map earned the share of "
        "its top pixels at its own copy's mark, less the share at the other."
    )
    if any(trust.fullest.is_vector for trust in trusts.values()):
        sentences.append("In a vector, a mark is an unusual value of one feature.")
    if (pairs := fullest_twins(results).pairs) > 1:
        sentences.append(f"Each kind of trigger had {pairs} pairs of marks, and the intervals cover their draw.")
    if any("things" in agent.findings for agent in verdict.values()):
        sentences.append(
            "For `things`, the emulator drew each object of those states 5 and 10 units elsewhere. The figure is the "
            "area under the ROC curve with which a map's share on an object tells states in which half of these edits "
            "changed the action from states in which none did."
        )
    sentences.append(
        "Trust is the geometric mean of twins and of the lead in decisions over random maps, so a map that ignores "
        "the agent gets 0."
    )
    if all(agent.versions["trust"] > 1 for agent in verdict.values()):
        sentences.append(
            f"That lead counts in full if {100 * FULL_CREDIT:g} % of it is lost when the maps are made for a "
            f"randomised network, and not at all below {100 * NO_CREDIT:g} %."
        )
    plans = {name: trust.fullest.provenance.plan for name, trust in trusts.items()}
    sentences.append("Intervals are 95 % jackknife intervals with the episode as the unit." + departures(plans, "ran"))
    if len({agent.environment for agent in verdict.values()}) > 1:
        sentences.append(
            "Over all agents, we averaged each environment's agents first. Those intervals are t intervals with "
            "the environment as the unit."
        )
    return sentences
