"""Read what earlier stages wrote, refusing files that belong to another agent, recording or params."""

from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import checksum
from atari_saliency.experiments.references import AgentRef
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.results.assessment import Assessment, AssessmentProvenance
from atari_saliency.results.provenance import Provenance, first_difference
from atari_saliency.results.recording import Maps, Recording
from atari_saliency.results.rows import Row


def read_agent(params: Params, agent: str, folder: Path | None = None) -> AgentRef:
    return AgentRef.of_folder(folder or paths.agent(agent), params.agent_code(agent))


def read_recording(agent: str) -> Recording:
    return Recording.read(paths.recording(agent), storage.read_card(paths.agent(agent))["checksum"])


def read_maps(agent: str, method: str) -> Maps:
    return Maps.read(paths.maps(agent, method), checksum(paths.recording(agent)))


def read_row(params: Params, agent: str, method: str) -> Row:
    row = Row.read(paths.row(agent, method))
    wanted = Provenance(
        agent=params.agent_identity(agent),
        method=params.method_ref(method).identity,
        protocol=params.protocol_of(agent),
        plan=params.plan(method, agent),
    )
    if reason := first_difference(row.provenance, wanted):
        raise InputError(f"{paths.row(agent, method)} is stale: {reason}; run `dvc repro`")
    return row


def assessable_methods(params: Params, agent: str, folder: Path | None = None) -> list[str]:
    """Of the methods that params ask for, those that need no more of the agent than it shows."""
    level, _ = storage.read_level(folder or paths.agent(agent))
    return [name for name in params.assessed_methods(agent) if params.method(name).level <= level]


def read_assessment(params: Params, agent: str, method: str) -> Assessment:
    assessment = Assessment.read(paths.assessment(agent, method))
    wanted = AssessmentProvenance(
        agent=params.agent_identity(agent),
        method=params.method_ref(method).identity,
        plan=params.assessment_of(agent).model_copy(update={"games": params.assessed_games(method, agent)}),
    )
    if reason := first_difference(assessment.provenance, wanted):
        raise InputError(f"{paths.assessment(agent, method)} is stale: {reason}; run `dvc repro`")
    return assessment
