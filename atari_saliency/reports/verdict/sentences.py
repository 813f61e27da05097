"""The verdict in plain sentences: each test's own, and those that concern all of them."""

from collections.abc import Iterable
from statistics import median

from atari_saliency.core.phrases import agents_and_environments, counted, environment_title, listed, some_of
from atari_saliency.evaluation.overall import FEWEST_ENVIRONMENTS, Overall, without_tuning
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.verdict import AgentVerdict, Skill, Verdict, skill_of
from atari_saliency.methods.registry import BUILT_IN
from atari_saliency.reports.tables import with_interval
from atari_saliency.reports.verdict.assessment import (
    Answer,
    assessment_covers,
    assessment_protocol,
    assessment_remarks,
    trust_answer,
)
from atari_saliency.reports.verdict.closed_loop import (
    baselines_text,
    closed_loop_answer,
    closed_loop_covers,
    closed_loop_limits,
    closed_loop_protocol,
)

LITTLE_EFFECT = 0.05
"""Where a smaller share of the deleted pixels really changed, the verdict says so."""


def _focus(agent: AgentVerdict) -> list[str]:
    if not agent.lead or not (pairs := agent.focus_pairs.get(agent.lead.name)):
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
    return [f"By {agent.lead.name}, {agent.focus} {listed(parts)}."]


def _little_effect(agent: AgentVerdict) -> list[str]:
    idle = []
    for name in agent.methods:
        shares = [
            share for key in ("decisions_effective", "effective") if (share := agent.table[name][key]) is not None
        ]
        if shares and min(shares) < LITTLE_EFFECT:
            idle.append(f"{name} ({100 * min(shares):.0f} %)")
    if not idle:
        return []
    return [
        f"Deletion changed almost none of the pixels chosen by {some_of(idle)}: such maps mostly mark what is "
        "as usual, where there is nothing to delete."
    ]


def outdated_sentence(versions: Iterable[str | None]) -> str:
    """Empty if there are none."""
    distinct = dict.fromkeys(filter(None, versions))
    return f"These figures are not current: they come from {'; and '.join(distinct)}." if distinct else ""


def about_versions(*agents: AgentVerdict) -> list[str]:
    outdated = outdated_sentence(why for agent in agents for why in agent.outdated)
    sentences = [outdated] if outdated else []
    left_out: dict[str, dict[str, None]] = {}
    for name, why in (item for agent in agents for item in agent.left_out.items()):
        left_out.setdefault(why, {})[name] = None
    return sentences + [f"Not ranked: {some_of(list(names), 5)}, made with {why}." for why, names in left_out.items()]


def _scores(skill: Skill) -> str:
    return (
        f"scores {skill.score:,.1f} and a random player {skill.chance:,.1f}, "
        f"in {counted(skill.games, 'game')} of up to {counted(skill.steps, 'step')}"
    )


def _own_method_note(name: str | None, agents: Iterable[AgentVerdict]) -> list[str]:
    """If the row is of a method that we tuned."""
    row = next((agent.table[name] for agent in agents if name in agent.table), None) if name else None
    if not row or not (method := BUILT_IN.get(row["method"])) or not method.tuned_on:
        return []
    environments = listed(map(environment_title, method.tuned_on))
    return [f"{name} is our own method, and we tuned it on the decisions and twin tests, in {environments}."]


def _tests_answer(agent: AgentVerdict) -> Answer:
    if agent.trust and TRUST.is_in(agent.table):
        return trust_answer(agent, agent.trust)
    if agent.played:
        return closed_loop_answer(agent.played)
    return Answer(["No method can be recommended for this agent: trust needs both tests."])


def _lack_of_skill(agent: AgentVerdict) -> list[str]:
    if not (skill := skill_of(agent)) or skill.beats_chance:
        return []
    return [
        f"This agent is not shown to play better than chance: it {_scores(skill)}.",
        "Check that it has its own environment and preprocessing. Until then, what follows explains no skill.",
    ]


def leader(agent: AgentVerdict) -> str | None:
    """The row that the headline names."""
    return None if _lack_of_skill(agent) else _tests_answer(agent).leader


def headline(agent: AgentVerdict) -> list[str]:
    """The answer's first sentence, and the note that must go with it."""
    first, *_ = _lack_of_skill(agent) or _tests_answer(agent).sentences
    return [first, *_own_method_note(leader(agent), [agent])]


def answer(agent: AgentVerdict) -> list[str]:
    """Which method to use, and how sure that is. The first sentence is the headline."""
    found = _tests_answer(agent)
    first, *reasons = found.sentences
    notes = [*_own_method_note(found.leader, [agent]), *about_versions(agent)]
    remarks = assessment_remarks(agent) if agent.trust else []
    if agent.played and not skill_of(agent):
        remarks.append(baselines_text(agent.played))
    sentences = [*_lack_of_skill(agent), first, *notes, *reasons, *remarks, *_focus(agent), *_little_effect(agent)]
    if (skill := skill_of(agent)) and skill.beats_chance:
        sentences.append(f"The agent {_scores(skill)}.")
    return [*sentences, f"This holds for this checkpoint only ({agent.checksum[:12]})."]


def covers(agent: AgentVerdict) -> str:
    """Say how large the run was."""
    sentences = assessment_covers(agent, agent.trust) if agent.trust else []
    if agent.played:
        sentences.append(closed_loop_covers(agent.played, "Closed-loop deletion covers" if agent.trust else "Covers"))
    return " ".join(sentences)


def limits(agent: AgentVerdict) -> list[str]:
    """What the run is too small to show."""
    found = [
        f"It is one checkpoint ({agent.checksum[:12]}) in one environment, {environment_title(agent.environment)}. "
        "Other agents may order the methods differently."
    ]
    if lead := agent.lead:
        estimates = [lead.of(agent.table[name]) for name in agent.methods]
        widths = [high - low for _, low, high in estimates if low is not None and high is not None]
        pairs = [
            pair for pair in agent.comparisons[lead.name].pairs if {pair["better"], pair["worse"]} <= {*agent.methods}
        ]
        if widths and (undecided := sum(not pair["separated_alone"] for pair in pairs)):
            found.append(
                f"It cannot tell apart {undecided} of {counted(len(pairs), 'pair')} of methods: a usual interval of "
                f"{lead.name} is {median(widths):.2f} wide."
            )
    if not agent.trust:
        found.append("It has no twin test, so a map that ignores the agent can come first.")
    return found + closed_loop_limits(agent)


def protocol_paragraph(verdict: Verdict) -> str:
    """Say how the figures were made, for a paper's methods section."""
    assessed = {name: agent for name, agent in verdict.items() if agent.trust}
    sentences = assessment_protocol(assessed) if assessed else []
    if played := {name: agent.played for name, agent in verdict.items() if agent.played}:
        sentences.append(closed_loop_protocol(played))
    return " ".join(sentences)


def overall_answer(overall: Overall, verdict: Verdict) -> list[str]:
    if not (best := overall.leader):
        return [f"No method has a {TRUST.name} on all agents."]
    row = overall.table[best]
    sentences = [
        f"Over {agents_and_environments(overall.environments)}, {best} has the highest mean "
        f"({with_interval(TRUST, row)}).",
    ]
    sentences += [*_own_method_note(best, verdict.values()), *about_versions(*verdict.values())]
    if unskilled := [name for name, agent in verdict.items() if (skill := skill_of(agent)) and not skill.beats_chance]:
        sentences.insert(
            0, f"Not shown to play better than chance, but counted in what follows: {some_of(unskilled, 5)}."
        )
    if len(overall.environments) > 1:
        worst = row["worst_game"]
        sentences.append(f"It does worst in {environment_title(worst)}, at {row['by_game'][worst]:.2f}.")
    correlations = {
        "training runs": overall.agreement["between_training_runs"],
        "kinds of agent": overall.agreement["between_kinds"],
        "environments": overall.agreement["between_games"],
    }
    if known := [f"{value:.2f} between {what}" for what, value in correlations.items() if value is not None]:
        sentences.append(f"The order of the methods has a mean rank correlation of {listed(known)}.")
    if overall.incomplete:
        sentences.append(f"Left out, for lack of a {TRUST.name} on some agent: {some_of(overall.incomplete, 5)}.")
    return sentences


def answer_over_agents(overall: Overall, verdict: Verdict) -> list[str]:
    """With the untuned environments, and the place of the method that the user asked about."""
    order = list(overall.table)
    asked = {agent.focus for agent in verdict.values()}
    places = [f"{name} is number {place} of {len(order)}." for place, name in enumerate(order, 1) if name in asked]
    return [*overall_answer(overall, verdict), *untuned_answer(verdict), *places]


def overall_limits(overall: Overall) -> list[str]:
    count = len(overall.environments)
    if count < FEWEST_ENVIRONMENTS:
        return [
            f"With {counted(count, 'environment')} there is no interval over them; that takes {FEWEST_ENVIRONMENTS}."
        ]
    single = [environment_title(name) for name, agents in overall.environments.items() if len(agents) == 1]
    found = [f"The intervals rest on {count} environments, so they are wide. Choose an agent for sharper comparisons."]
    return found + ([f"There is only one agent for {some_of(single, 6)}."] if single else [])


def untuned_answer(verdict: Verdict) -> list[str]:
    if not (found := without_tuning(verdict)):
        return []
    tuned, untuned = found
    tuned_row = untuned.table[tuned]
    where = counted(len(untuned.environments), "environment")
    sentence = f"In the {where} that it was not tuned on, {tuned} has {with_interval(TRUST, tuned_row)}."
    rivals = {name: row for name, row in untuned.table.items() if name != tuned and not row["control"]}
    if not rivals:
        return [sentence]
    rival, row = next(iter(rivals.items()))
    first = sum(
        all(value > each["by_game"][name] for each in rivals.values()) for name, value in tuned_row["by_game"].items()
    )
    opening = "The next is" if tuned_row[TRUST.name] > row[TRUST.name] else "Ahead of it is"
    return [f"{sentence} It is first in {first} of them. {opening} {rival}, with {row[TRUST.name]:.2f}."]
