"""metrics/verdict.json: the verdict's figures and sentences, for programs and for citing."""

from atari_saliency.core.files import rounded
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.closed_loop.findings import ClosedLoopFindings
from atari_saliency.evaluation.overall import Overall, over_agents, with_every_row, without_tuning
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.twins.test import fullest_twins
from atari_saliency.evaluation.verdict import METRICS, AgentVerdict, Verdict, against_auc, cross_check, skill_of
from atari_saliency.reports.verdict import sentences
from atari_saliency.reports.verdict.assessment import best_method
from atari_saliency.reports.verdict.closed_loop import check_notes

FORMAT = 1
META = "_meta"
WITH_PAIRS = [TRUST.name, *(name for name in reversed(METRICS) if name not in ("trust", "twins", "scenery", "auc"))]
"""The pairs of `twins` and `scenery` would make the file twice as large, and the report has them."""


def _about_assessment(agent: AgentVerdict) -> Json:
    decisions, twins, things = map(agent.findings.get, ("decisions", "twins", "things"))
    plants = fullest_twins(twins.results.values()).plants if twins else {}
    correlation, count = cross_check(agent, "trust", "things")
    return {
        "decisions_refusal": decisions and decisions.refusal,
        "alike_actions": next(iter(decisions.results.values())).alike_actions if decisions else [],
        "plants": {trigger: facts.model_dump() for trigger, facts in plants.items()},
        "twins_refusal": twins and twins.refusal,
        "things": things
        and rounded({"ceiling": things.fullest.things_ceiling, "methods": count, "trust_correlation": correlation}),
        "best": agent.trust and best_method(agent, agent.trust),
        "assessment": agent.trust and agent.trust.fullest.provenance.plan,
        "against_auc": agent.trust and against_auc(agent),
    }


def _about_closed_loop(played: ClosedLoopFindings | None) -> Json:
    return {
        "protocol": played and played.protocol.plain(),
        "games": played.games if played else 0,
        "distinct_games": played.distinct_games if played else 0,
        "undeleted": played and played.undeleted,
        "chance": played and played.chance,
        "could_be_best_by_auc": played.by_auc.could_be_best(played.methods) if played else [],
        "evidence": played.checks if played else [],
        "evidence_notes": check_notes(played) if played else [],
    }


def _pairs(verdict: Verdict, metric: str) -> Json:
    return {name: agent.comparisons[metric].pairs for name, agent in verdict.items() if metric in agent.comparisons}


def _about_agent(agent: AgentVerdict) -> Json:
    methods = {name: result.provenance.method for name, result in agent.results.items()}
    return {
        "checksum": agent.checksum,
        "game": agent.environment,
        "answer": sentences.answer(agent).sentences,
        "covers": sentences.covers(agent),
        "skill": (skill := skill_of(agent)) and skill._asdict(),
        "versions": agent.versions,
        "method_versions": {name: method.versions for name, method in methods.items() if method.versions},
        "method_files": {name: method.files for name, method in methods.items() if method.files},
        "agent_files": next(iter(agent.results.values())).provenance.agent.files,
        "left_out": agent.left_out,
        **_about_assessment(agent),
        **_about_closed_loop(agent.played),
        "focus": rounded(agent.focus_pairs),
        "agreement": rounded(agent.report_data.agreement),
    }


def _overall(overall: Overall, answer: list[str]) -> Json:
    kept = {"table": overall.table, "incomplete": list(overall.incomplete), "agreement": overall.agreement}
    return {"games": overall.environments, **kept, "answer": answer}


def verdict_json(verdict: Verdict) -> Json:
    overall = over_agents(verdict)
    whole = with_every_row(verdict, overall)
    untuned = without_tuning(verdict)
    played = {name: agent.played for name, agent in verdict.items() if agent.played}
    meta = {
        "format": FORMAT,
        "agents": {name: _about_agent(agent) for name, agent in verdict.items()},
        "protocol": next((each.protocol.plain() for each in played.values()), None),
        "pairs": {name: played[name].by_auc.pairs if name in played else [] for name in verdict},
        "refusals": {name: each.refusal for name, each in played.items() if each.refusal},
        **{f"{metric}_pairs": _pairs(verdict, metric) for metric in WITH_PAIRS},
        "overall": overall and _overall(overall, sentences.overall_answer(overall, verdict).sentences),
        "every_row": whole and _overall(whole, sentences.overall_answer(whole, verdict).sentences),
        "untuned": untuned and _overall(untuned[1], sentences.untuned_answer(verdict)),
        "protocol_text": sentences.protocol_paragraph(verdict),
    }
    return {**{name: agent.table for name, agent in verdict.items()}, META: meta}
