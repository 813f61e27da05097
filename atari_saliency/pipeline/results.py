"""Gather a study's rows, assessments and clips."""

from dataclasses import dataclass

from atari_saliency.agents import storage
from atari_saliency.analysis.agreement import Agreement, agreements
from atari_saliency.core.files import read_json
from atari_saliency.games.emulator import action_names
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.inputs import assessable_methods, read_assessment, read_maps, read_recording, read_row
from atari_saliency.pipeline.params import Params
from atari_saliency.report.viewer import Clip
from atari_saliency.results.assessment import Assessments
from atari_saliency.results.rows import Study


def local_study(params: Params) -> Study:
    """The rows that params list."""
    study: Study = {}
    for agent, method in params.rows():
        study.setdefault(agent, {})[method] = read_row(params, agent, method)
    return study


def local_assessments(params: Params) -> Assessments:
    return {
        agent: {method: read_assessment(params, agent, method) for method in assessable_methods(params, agent)}
        for agent in params.assessed_agents
    }


@dataclass(frozen=True)
class ComparedMaps:
    clip: Clip
    agreement: list[Agreement]


def compare_maps(agent: str, methods: list[str]) -> ComparedMaps:
    spec, _ = storage.read_description(paths.agent(agent))
    recording = read_recording(agent)
    maps = {method: read_maps(agent, method) for method in methods}
    batch = recording.batch(recording.clip)
    clip = Clip(
        observations=batch.observations,
        screens=recording.colour[recording.clip],
        steps=recording.steps[recording.clip],
        seeds=batch.seeds,
        actions=[action_names(spec.game)[action] for action in batch.actions],
        fill=spec.fill,
        maps={method: stored.at(recording.clip) for method, stored in maps.items()},
    )
    return ComparedMaps(clip, agreements({method: stored.at(recording.spread) for method, stored in maps.items()}))


def measured_seconds(params: Params) -> dict[tuple[str, str], float]:
    files = {row: paths.seconds(*row) for row in params.rows()}
    seconds = {row: read_json(file, "delete it")["seconds_per_map"] for row, file in files.items() if file.exists()}
    for agent in params.assessed_agents:
        if (file := paths.assessment_seconds(agent)).exists():
            seconds |= {(agent, method): value for method, value in read_json(file, "delete it").items()}
    return seconds
