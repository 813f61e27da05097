"""The verdict in plain sentences: each test's own, and those that concern all of them."""

from collections.abc import Iterable
from statistics import median

from atari_saliency.core.phrases import (
    agents_and_environments,
    counted,
    deleted_units,
    environment_title,
    listed,
    some_of,
)
from atari_saliency.evaluation.overall import FEWEST_ENVIRONMENTS, Overall, without_tuning
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.verdict import AgentVerdict, Skill, Verdict, skill_of
from atari_saliency.methods.registry import BUILT_IN
from atari_saliency.reports.tables import with_interval
from atari_saliency.reports.verdict.assessment import (
    Answer,
    add_assessment_remarks,
    assessment_covers,
    assessment_protocol,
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
NO_SKILL = [
    "This agent is not shown to play better than a random policy.",
    "Check its environment and preprocessing, since until then these maps explain no skill.",
]


def _focus(agent: AgentVerdict) -> list[str]:
    if not agent.lead or not (pairs := agent.focus_pairs.get(agent.lead.name)):
        return []
    beaten = [pair["worse"] for pair in pairs if pair["separated"] and pair["better"] == agent.focus]
    beating = [pair["better"] for pair in pairs if pair["separated"] and pair["worse"] == agent.focus]
    parts = [f"beats {len(beaten)} of the {len(pairs)} other rows"]
    parts += [f"is beaten by {some_of(beating, 4)}"] if beating else []
    undecided = [
        f"{pair['worse'] if pair['better'] == agent.focus else pair['better']} "
        + (f"(about {counted(pair['more_games'], 'more episode')})" if pair["more_games"] else "(too close to settle)")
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
    units = deleted_units(bool(agent.trust and agent.trust.fullest.is_vector))
    return [
        f"Deletion changed almost none of the {units} chosen by {some_of(idle)}: such maps mostly mark {units} that "
        "already have the value that deletion gives them."
    ]


def outdated_sentence(versions: Iterable[str | None]) -> str:
    """Say which outdated versions some figures come from. The text is empty if there are none."""
    distinct = dict.fromkeys(filter(None, versions))
    return f"These figures are not current: they come from {'; and '.join(distinct)}." if distinct else ""


def about_versions(*agents: AgentVerdict) -> list[str]:
    """Say which figures are outdated, and which rows are left out for their version."""
    outdated = outdated_sentence(why for agent in agents for why in agent.outdated)
    sentences = [outdated] if outdated else []
    left_out: dict[str, dict[str, None]] = {}
    for name, why in (item for agent in agents for item in agent.left_out.items()):
        left_out.setdefault(why, {})[name] = None
    return sentences + [f"Not ranked: {some_of(list(names), 5)}, made with {why}." for why, names in left_out.items()]


def _returns(skill: Skill) -> str:
    return (
        f"In {counted(skill.games, 'reference episode')} of up to {counted(skill.steps, 'step')}, the agent's mean "
        f"return is {skill.score:,.1f} and a random policy's {skill.chance:,.1f}."
    )


def _own_method_note(name: str | None, agents: Iterable[AgentVerdict]) -> list[str]:
    """Say so if the row is of a method that we tuned."""
    row = next((agent.table[name] for agent in agents if name in agent.table), None) if name else None
    if not row or not (method := BUILT_IN.get(row["method"])) or not method.tuned_on:
        return []
    return [f"It is our own method, tuned on these tests in {listed(map(environment_title, method.tuned_on))}."]


def _tests_answer(agent: AgentVerdict) -> Answer:
    if agent.trust and TRUST.is_in(agent.table):
        return trust_answer(agent, agent.trust)
    if agent.played:
        return closed_loop_answer(agent.played)
    return Answer(["No method can be recommended for this agent: trust needs both tests."])


def answer(agent: AgentVerdict) -> Answer:
    """Say which method to use, and how sure that is."""
    found = _tests_answer(agent)
    found.opening[1:1] = _own_method_note(found.leader, [agent])
    if agent.trust:
        add_assessment_remarks(found, agent)
    found.caveats[:0] = about_versions(agent)
    found.opening += _focus(agent)
    found.note("ranking", [*about_versions(agent), *_focus(agent), *_little_effect(agent)])
    if skill := skill_of(agent):
        found.note("method", [_returns(skill)])
        if not skill.beats_chance:
            found.opening[:0] = NO_SKILL
            found.leader = None
            found.caveats = about_versions(agent)
    elif agent.played:
        found.note("closed_loop", [baselines_text(agent.played)])
    found.note("method", [f"This holds for this checkpoint only ({agent.checksum[:12]})."])
    return found


def covers(agent: AgentVerdict) -> str:
    """Say how large the run was."""
    sentences = assessment_covers(agent, agent.trust) if agent.trust else []
    if agent.played:
        sentences.append(closed_loop_covers(agent.played, "Closed-loop deletion covers" if agent.trust else "Covers"))
    return " ".join(sentences)


def add_limits(found: Answer, agent: AgentVerdict) -> None:
    """Add what the run is too small to show, which only the report has room for."""
    if lead := agent.lead:
        estimates = [lead.of(agent.table[name]) for name in agent.methods]
        widths = [high - low for _, low, high in estimates if low is not None and high is not None]
        pairs = [
            pair for pair in agent.comparisons[lead.name].pairs if {pair["better"], pair["worse"]} <= {*agent.methods}
        ]
        if widths and (undecided := sum(not pair["separated_alone"] for pair in pairs)):
            sentence = (
                f"This run cannot tell apart {undecided} of {counted(len(pairs), 'pair')} of methods: a typical "
                f"interval of {lead.name} is {median(widths):.2f} wide."
            )
            found.note("ranking", [sentence])
    found.note("method", ["Other agents may order the methods differently."])
    found.note("closed_loop", closed_loop_limits(agent))


def protocol_paragraph(verdict: Verdict) -> str:
    """Say how the figures were made, for a paper's methods section."""
    assessed = {name: agent for name, agent in verdict.items() if agent.trust}
    sentences = assessment_protocol(assessed) if assessed else []
    if played := {name: agent.played for name, agent in verdict.items() if agent.played}:
        sentences.append(closed_loop_protocol(played))
    return " ".join(sentences)


def _things_over_agents(overall: Overall, best: str) -> list[str]:
    rated = {name: row["things"] for name, row in overall.table.items() if row["things"] is not None}
    controls = [name for name in rated if overall.table[name]["control"]]
    if best not in rated or not controls:
        return []
    rival = max(controls, key=rated.__getitem__)
    return [
        f"At marking the objects that decide the action, {best} gets {rated[best]:.2f} out of 1, and the best "
        f"control, {rival}, gets {rated[rival]:.2f}."
    ]


def overall_answer(overall: Overall, verdict: Verdict) -> Answer:
    """Say which method has the highest mean `trust` over the environments."""
    if not (best := overall.leader):
        return Answer([f"No method has a {TRUST.name} on all agents."])
    row = overall.table[best]
    headline = (
        f"Over {agents_and_environments(overall.environments)}, {best} has the highest mean "
        f"({with_interval(TRUST, row)})."
    )
    found = Answer([headline, *_own_method_note(best, verdict.values())], best)
    if unskilled := [name for name, agent in verdict.items() if (skill := skill_of(agent)) and not skill.beats_chance]:
        found.caveats.append(f"Not shown to play better than a random policy, but counted: {some_of(unskilled, 5)}.")
    found.caveats += about_versions(*verdict.values())
    found.note("ranking", found.caveats)
    found.caveats += _things_over_agents(overall, best)
    found.note("things", _things_over_agents(overall, best))
    if len(overall.environments) > 1:
        worst = row["worst_game"]
        found.note("ranking", [f"{best} does worst in {environment_title(worst)}, at {row['by_game'][worst]:.2f}."])
    correlations = {
        "agents of one kind": overall.agreement["between_training_runs"],
        "kinds of agent": overall.agreement["between_kinds"],
        "environments": overall.agreement["between_games"],
    }
    if known := [f"{value:.2f} between {what}" for what, value in correlations.items() if value is not None]:
        found.note("ranking", [f"The order of the methods has a mean rank correlation of {listed(known)}."])
    if overall.incomplete:
        lacking = some_of(list(overall.incomplete), 5)
        found.note("ranking", [f"Not ranked, for lack of a {TRUST.name} on some agent: {lacking}."])
    return found


def answer_over_agents(overall: Overall, verdict: Verdict) -> Answer:
    """Add the place of the method that the user asked about, and the environments that nothing was tuned on."""
    found = overall_answer(overall, verdict)
    order = list(overall.table)
    asked = {agent.focus for agent in verdict.values()}
    found.opening += [f"{name} is number {n} of {len(order)}." for n, name in enumerate(order, 1) if name in asked]
    untuned = untuned_answer(verdict)
    if _own_method_note(found.leader, verdict.values()):
        found.opening += untuned[:1]
    found.note("ranking", [" ".join(untuned)] if untuned else [])
    return found


def overall_limits(overall: Overall) -> list[str]:
    """Say what so few environments cannot show."""
    count = len(overall.environments)
    if count < FEWEST_ENVIRONMENTS:
        return [
            f"With {counted(count, 'environment')} there is no interval over them; that takes {FEWEST_ENVIRONMENTS}."
        ]
    single = [environment_title(name) for name, agents in overall.environments.items() if len(agents) == 1]
    found = [f"The intervals rest on {count} environments, so they are wide. Choose an agent for sharper comparisons."]
    return found + ([f"There is only one agent for {some_of(single, 6)}."] if single else [])


def untuned_answer(verdict: Verdict) -> list[str]:
    """Say how our own method does in the environments that we did not tune it on."""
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
    return [sentence, f"It is first in {first} of them. {opening} {rival}, with {row[TRUST.name]:.2f}."]
