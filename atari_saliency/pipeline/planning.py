"""The results that params.yaml asks for: their settings, and the key that says whether one is stale."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import Any, TypeVar

from atari_saliency.agents import storage
from atari_saliency.auditing.parts import AuditPlan
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.own_code import OwnFiles, changed_files
from atari_saliency.core.records import Key
from atari_saliency.core.settings import Count, Json, Settings, Whole
from atari_saliency.evaluation.closed_loop.protocol import DeletionPlan, Protocol, RecordingPlan
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.results import Assessment, AssessmentPlan, MethodResult, ResultName
from atari_saliency.evaluation.verdict import VERSIONS
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import AgentEntry, Params
from atari_saliency.pipeline.yaml_files import differences, flattened

MAKING_KEYS = [key for key in AgentEntry.model_fields if key not in ("protocol", "assessment")]
"""The other keys of an agent's entry say how it is tested."""
Section = TypeVar("Section", Protocol, AssessmentPlan)


class _MethodShare(Settings):
    games: Whole
    states: Count


@lru_cache(maxsize=256)
def _section(params: Params, kind: type[Section], section: str, agent: str | None) -> Any:
    shared = kind.parse(params.written(section), section)
    return kind.parse(params.written(section, agent), f"agents.{agent}.{section}") if agent else shared


def protocol_of(params: Params, agent: str | None) -> Protocol:
    """Return the protocol of closed-loop deletion on this agent, or for None the study's."""
    return _section(params, Protocol, "protocol", agent)


def assessment_of(params: Params, agent: str | None) -> AssessmentPlan:
    """Return the plan under which this agent is assessed, or for None the study's."""
    return _section(params, AssessmentPlan, "assessment", agent)


def recording_plan(params: Params) -> RecordingPlan:
    """Return the study's `recording`."""
    return RecordingPlan.parse(params.sections.recording, "recording")


def audit_plan(params: Params) -> AuditPlan:
    """Return the study's `audit`."""
    return AuditPlan.parse({key: value for key, value in params.written("audit").items() if value is not None}, "audit")


def deletion_plan(params: Params, agent: str | None, method: str) -> DeletionPlan:
    """Return the closed-loop episodes that the method plays on this agent."""
    where = f"methods.{method}.deletion"
    given = params.methods[method].deletion
    for key in given.keys() - DeletionPlan.model_fields.keys():
        raise unknown("key", key, DeletionPlan.model_fields).at(where)
    most = protocol_of(params, agent).games
    plan = DeletionPlan.parse({"games": most, **params.for_agent(where, given, agent)}, where)
    if agent and plan.games > most:
        raise InputError(
            f"{where}.games is {plan.games}, but the baselines play only {most}; lower it, or raise protocol.games"
        )
    return plan


def assessed_share(params: Params, agent: str | None, method: str) -> tuple[int, int]:
    """Return how many of the assessment's episodes and states the method gets. With 0 episodes it is left out."""
    where = f"methods.{method}.assessment"
    plan = assessment_of(params, agent)
    given = params.for_agent(where, params.methods[method].assessment, agent)
    wanted = _MethodShare.parse({"games": plan.games, "states": plan.states, **given}, where)
    return min(wanted.games, plan.games), min(wanted.states, plan.states)


@lru_cache(maxsize=8)
def planned(params: Params) -> list[ResultName]:
    """Return the results that params ask for. It refuses bad settings, also those that no result uses."""
    recording_plan(params)
    for agent in (None, *params.agents):
        protocol_of(params, agent)
        assessment_of(params, agent)
    for method in params.methods:
        deletion_plan(params, None, method)
        assessed_share(params, None, method)
    pairs = product(params.agents, params.methods)
    played = [ResultName(ClosedLoopResult, *pair) for pair in pairs if pair[0] in params.methods[pair[1]].agents]
    pairs = product(params.agents_of("assessment"), params.methods)
    return played + [ResultName(Assessment, *pair) for pair in pairs if assessed_share(params, *pair)[0]]


def methods_on(params: Params, kind: type[MethodResult], agent: str) -> list[str]:
    """Return the methods for which such a result is planned on this agent."""
    return [name.method for name in planned(params) if (name.kind, name.agent) == (kind, agent)]


def possible(params: Params) -> list[ResultName]:
    """Return the planned results whose methods fit their agents, now that these are made."""
    access = {agent: storage.read_access(paths.agent(agent)) for agent in params.agents}
    return [name for name in planned(params) if not params.method(name.method).misfit(access[name.agent])]


def is_comparable(params: Params, agent: str, result: MethodResult) -> bool:
    """Say whether a result has this agent's settings. Seeds count up, so the number of episodes may differ."""
    if isinstance(result, Assessment):
        wanted, found = assessment_of(params, agent).plain(), AssessmentPlan.parse(result.settings, "").plain()
    else:
        wanted, found = protocol_of(params, agent).plain(), result.settings
    return found | {"games": 0} == wanted | {"games": 0}


def deciding_params(params: Params, agent: str | None, *sections: str, method: str | None = None) -> Json:
    """Return by their dotted paths the written values that make this agent, those of these sections, and a method's.

    No user's code is needed for that, so it can be worked out for any revision.
    """
    values: Json = {name: params.written(name, agent) for name in sections if name != "deletion"}
    if agent:
        values["agents"] = {
            agent: {key: value for key, value in params.raw["agents"][agent].items() if key in MAKING_KEYS}
        }
    if method:
        entry = params.methods[method]
        shares = {key: params.for_agent("", getattr(entry, key), agent) for key in sections if hasattr(entry, key)}
        values["methods"] = {method: {"method": entry.method or method, "settings": entry.settings, **shares}}
    plain = json.loads(json.dumps(values, default=str))
    return {".".join(path): value for path, value in flattened(plain).items() if value != {}}


def result_params(params: Params, name: ResultName) -> Json:
    """Return the part of params.yaml that decides this result."""
    sections = ("assessment",) if name.kind is Assessment else ("protocol", "recording", "deletion")
    return deciding_params(params, name.agent, *sections, method=name.method)


def key_of(params: Params, values: Json, agent: str, method: str | None = None) -> Key:
    """Return the key to store in a result: these values, and the files that params name for its agent and method."""
    files = [*params.agent_sources(agent), *(params.method_sources(method) if method else ())]
    return Key(params=values, files={file.as_posix(): params.digest(file) for file in files})


def stale_reason(result: Any, wanted: Json, changed: Callable[[OwnFiles], list[str]] = changed_files) -> str | None:
    """Say why a result or an audit is not what the `wanted` params would give, or return None if it is.

    `changed` finds the files that now hold something else.
    """
    made = getattr(result, "provenance", result)
    method = getattr(made, "method", None)
    files = made.agent.files | (method.files if method else {}) | (result.key.files if result.key else {})
    if edited := changed(files):
        return f"{edited[0]} has changed since it was measured"
    if result.key:
        stored = result.key.params
    else:
        # A result from before there were keys is held to the settings that it states.
        stated = {result.SECTION: result.settings, "settings": method.settings if method else {}}
        by_path = {".".join(path): value for path, value in flattened(stated).items()}
        stored = {path: by_path.get(re.sub(r"^methods\.[^.]+\.", "", path), value) for path, value in wanted.items()}
    return next(
        ("it was made with {} = {}, but params.yaml has {}".format(*each) for each in differences(stored, wanted)), None
    )


def read_current(params: Params, name: ResultName) -> MethodResult:
    """Read the result that a stage has made here, and refuse it if it is stale."""
    result = name.kind.read(paths.made(name))
    is_of_this_agent = result.provenance.agent.checksum == params.agent_ref(name.agent).identity.checksum
    reason = stale_reason(result, result_params(params, name)) or result.provenance.other_version(VERSIONS)
    if reason or not is_of_this_agent:
        raise InputError(f"{paths.made(name)} is stale: {reason or 'its agent has changed since'}; run `dvc repro`")
    return result
