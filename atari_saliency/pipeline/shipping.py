"""Keep an agent's states, and what the tests prepare from them, in the study. Whoever has it then gets the same."""

import tempfile
from pathlib import Path

from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import SHIPPED_REFERENCE, ShippedStates
from atari_saliency.core.errors import InputError
from atari_saliency.core.records import write_record
from atari_saliency.evaluation.assessment.measuring import (
    BLOCK_GAMES,
    gather_evaluation_states,
    nudges_name,
    states_name,
)
from atari_saliency.evaluation.assessment.records import AssessmentPlan
from atari_saliency.evaluation.registry import ASSESSMENT
from atari_saliency.jobs.job import in_groups
from atari_saliency.jobs.scheduler import open_scheduler
from atari_saliency.pipeline.agents import make_agent
from atari_saliency.pipeline.params import Params


def ship_evaluation_states(params: Params, name: str) -> Path:
    with tempfile.TemporaryDirectory() as scratch, open_scheduler("Preparing") as scheduler:
        scheduler.run(make_agent(params, name, Path(scratch, name)))
        agent = AgentRef.of_folder(Path(scratch, name))
        if agent.own_entries:
            raise InputError(
                f"{name} runs your own code, which its states would outlive; they stay in the store instead"
            )
        evaluation = scheduler.run(gather_evaluation_states(agent, ASSESSMENT.settings_for(params, name)))
        plan = AssessmentPlan.within(evaluation.plan)
        blocks = in_groups(plan.seeds, BLOCK_GAMES)
        records: dict[str, object] = {}
        for naming, made in ((states_name, evaluation.states), (nudges_name, evaluation.nudged)):
            records |= {naming(plan, seeds): record for seeds, record in zip(blocks, made, strict=False)}
        records[SHIPPED_REFERENCE] = evaluation.practice
        for test in ASSESSMENT.state_tests:
            records |= test.shipped(evaluation, scheduler.run(test.prepare(evaluation)))
    folder = ShippedStates(agent).folder
    for file, record in records.items():
        write_record(folder / file, type(record), record, tight=True)
    return folder
