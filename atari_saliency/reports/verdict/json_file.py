"""metrics/verdict.json: the verdict's figures and sentences, for programs and for citing."""

from atari_saliency.core.files import rounded
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.interface import AgentVerdict, Verdict
from atari_saliency.evaluation.overall import Overall, over_agents, with_every_row, without_tuning
from atari_saliency.evaluation.registry import TESTS
from atari_saliency.evaluation.verdict import skill_of
from atari_saliency.reports.verdict import sentences

FORMAT = 1
META = "_meta"


def _about_agent(agent: AgentVerdict) -> Json:
    methods = {name: result.provenance.method for name, result in agent.results.items()}
    return {
        "checksum": agent.checksum,
        "game": agent.environment,
        "answer": sentences.answer(agent),
        "covers": sentences.covers(agent),
        "skill": (skill := skill_of(agent)) and skill._asdict(),
        "versions": agent.versions,
        "method_versions": {name: method.versions for name, method in methods.items() if method.versions},
        "method_files": {name: method.files for name, method in methods.items() if method.files},
        "agent_files": next(iter(agent.results.values())).provenance.agent.files,
        "left_out": agent.left_out,
        **{key: value for test in TESTS for key, value in test.about(agent).items()},
        "focus": rounded(agent.focus_pairs),
        "agreement": rounded(agent.report_data.agreement),
    }


def _overall(overall: Overall, answer: list[str]) -> Json:
    kept = {key: getattr(overall, key) for key in ("table", "incomplete", "agreement")}
    return {"games": overall.environments, **kept, "answer": answer}


def verdict_json(verdict: Verdict) -> Json:
    overall = over_agents(verdict)
    whole = with_every_row(verdict, overall)
    untuned = without_tuning(verdict)
    meta = {
        "format": FORMAT,
        "agents": {name: _about_agent(agent) for name, agent in verdict.items()},
        **{key: value for test in reversed(TESTS) for key, value in test.meta(verdict).items()},
        "overall": overall and _overall(overall, sentences.overall_answer(overall, verdict)),
        "every_row": whole and _overall(whole, sentences.overall_answer(whole, verdict)),
        "untuned": untuned and _overall(untuned[1], sentences.untuned_answer(verdict)),
        "protocol_text": sentences.protocol_paragraph(verdict),
    }
    return {**{name: agent.table for name, agent in verdict.items()}, META: meta}
