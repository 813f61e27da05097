"""metrics/verdict.json: the verdict's figures and sentences, for programs and for citing."""

from dataclasses import asdict
from pathlib import Path

from atari_saliency.analysis.overall import on_untuned_games, over_agents
from atari_saliency.analysis.verdict import AgentVerdict, Verdict
from atari_saliency.core.files import rounded, write_json
from atari_saliency.core.settings import Json
from atari_saliency.report import sentences

FORMAT = 1
META = "_meta"


def _about_agent(agent: AgentVerdict) -> Json:
    played = agent.deletion
    trust = agent.trust
    return {
        "checksum": agent.checksum,
        "game": agent.game,
        "protocol": played and played.protocol.plain(),
        "games": played.games if played else 0,
        "distinct_games": played.distinct_games if played else 0,
        "undeleted": played and played.undeleted,
        "chance": played and played.chance,
        "answer": sentences.answer(agent),
        "best": sentences.best_method(agent),
        "covers": sentences.covers(agent),
        "assessment": trust and trust.plan.plain(),
        "plants": {plant: facts.model_dump() for plant, facts in trust.plants.items()} if trust else {},
        "decisions_refusal": trust and trust.decisions_refusal,
        "twins_refusal": trust and trust.twins_refusal,
        "against_auc": agent.against_auc,
        "could_be_best_by_auc": played.comparisons.could_be_best(played.methods) if played else [],
        "focus": rounded(agent.focus_pairs),
        "evidence": played.checks if played else [],
        "evidence_notes": sentences.check_notes(agent),
        "agreement": agent.agreement,
    }


def verdict_json(verdict: Verdict) -> Json:
    played = {name: agent.deletion for name, agent in verdict.items() if agent.deletion}
    assessed = {name: agent.trust for name, agent in verdict.items() if agent.trust}
    overall = over_agents(verdict)
    untuned = on_untuned_games(verdict)
    meta = {
        "format": FORMAT,
        "protocol": next((each.protocol.plain() for each in played.values()), None),
        "agents": {name: _about_agent(agent) for name, agent in verdict.items()},
        "pairs": {name: played[name].comparisons.pairs if name in played else [] for name in verdict},
        "trust_pairs": {name: each.comparisons["trust"].pairs for name, each in assessed.items()},
        "decisions_pairs": {name: each.comparisons["decisions"].pairs for name, each in assessed.items()},
        "refusals": {name: each.refusal for name, each in played.items() if each.refusal},
        "overall": overall and {**asdict(overall), "answer": sentences.overall_answer(overall)},
        "untuned": untuned and {**asdict(untuned), "answer": sentences.untuned_answer(verdict)},
        "protocol_text": sentences.protocol_paragraph(verdict),
    }
    return {**{name: agent.table for name, agent in verdict.items()}, META: meta}


def write_verdict(path: Path, verdict: Verdict) -> None:
    write_json(path, verdict_json(verdict))
