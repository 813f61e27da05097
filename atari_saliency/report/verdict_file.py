"""metrics/verdict.json: the verdict's figures and sentences, for programs and for citing."""

from pathlib import Path

from atari_saliency.analysis.verdict import AgentVerdict, Verdict
from atari_saliency.core.files import write_json
from atari_saliency.core.settings import Json
from atari_saliency.report import sentences

FORMAT = 1
META = "_meta"


def _about_agent(agent: AgentVerdict) -> Json:
    return {
        "checksum": agent.checksum,
        "game": agent.game,
        "games": agent.games,
        "distinct_games": agent.distinct_games,
        "undeleted": agent.undeleted,
        "chance": agent.chance,
        "answer": sentences.answer(agent),
        "covers": sentences.covers(agent),
        "evidence": agent.checks,
        "evidence_notes": sentences.check_notes(agent),
        "agreement": agent.agreement,
    }


def verdict_json(verdict: Verdict) -> Json:
    meta = {
        "format": FORMAT,
        "protocol": next(iter(verdict.values())).protocol.plain(),
        "agents": {name: _about_agent(agent) for name, agent in verdict.items()},
        "pairs": {name: agent.pairs for name, agent in verdict.items()},
        "refusals": {name: agent.refusal for name, agent in verdict.items() if agent.refusal},
        "protocol_text": sentences.protocol_paragraph(verdict),
    }
    return {**{name: agent.table for name, agent in verdict.items()}, META: meta}


def write_verdict(path: Path, verdict: Verdict) -> None:
    write_json(path, verdict_json(verdict))
