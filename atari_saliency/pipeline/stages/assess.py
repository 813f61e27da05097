"""The decisions test and the twin test, for all methods on one agent."""

from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.core.files import replacing, write_json
from atari_saliency.experiments.interface import Plan
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.inputs import assessable_methods, read_agent
from atari_saliency.pipeline.params import Params
from atari_saliency.study import AssessmentRequest, FinishedAssessments, assess_agent, open_scheduler


def plan(params: Params, agent: str, folder: Path) -> Plan[FinishedAssessments]:
    requests = {
        name: AssessmentRequest(params.method_ref(name), params.assessed_games(name, agent))
        for name in assessable_methods(params, agent, folder)
    }
    return assess_agent(read_agent(params, agent, folder), params.assessment_of(agent), requests)


def main(params: Params, agent: str) -> None:
    with open_scheduler("Assessing") as scheduler:
        finished = scheduler.run(plan(params, agent, paths.agent(agent)))
    print(scheduler.summary())
    if left_out := [name for name in params.assessed_methods(agent) if name not in finished.assessments]:
        print(f"Left out, since {storage.read_level(paths.agent(agent))[1]}: {', '.join(left_out)}.")
    with replacing(paths.ASSESSMENTS / agent) as folder:
        for method, assessment in finished.assessments.items():
            assessment.write(folder / paths.assessment(agent, method).name)
        finished.examples.write(folder / paths.assessment_examples(agent).name)
    write_json(paths.assessment_seconds(agent), finished.seconds)
