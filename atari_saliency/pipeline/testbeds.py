"""Keep an agent's states and detectors in the study, so that whoever has it is assessed on the very same ones."""

import tempfile
from pathlib import Path

from atari_saliency.core.errors import InputError
from atari_saliency.experiments.assessment import BLOCK_GAMES, detector_name, prepare_testbed, states_name
from atari_saliency.experiments.interface import in_blocks
from atari_saliency.experiments.shipped import shipped_folder
from atari_saliency.experiments.states import States
from atari_saliency.experiments.twins.detector import Detector
from atari_saliency.pipeline.agents import make_agent
from atari_saliency.pipeline.inputs import read_agent
from atari_saliency.pipeline.params import Params
from atari_saliency.results.records import write_record
from atari_saliency.study import open_scheduler


def ship_testbed(params: Params, name: str) -> Path:
    plan = params.assessment_of(name)
    with tempfile.TemporaryDirectory() as scratch, open_scheduler("Making twins") as scheduler:
        scheduler.run(make_agent(params, name, Path(scratch, name)))
        agent = read_agent(params, name, Path(scratch, name))
        if agent.runs_own_code:
            raise InputError(
                f"{name} runs your own code, which its states would outlive; they stay in the store instead"
            )
        testbed = scheduler.run(prepare_testbed(agent, plan))
    folder = shipped_folder(agent, Path())
    for seeds, states in zip(in_blocks(plan.seeds, BLOCK_GAMES), testbed.states, strict=True):
        write_record(folder / states_name(plan, seeds), States, states)
    for family, detector in testbed.detectors.items():
        write_record(folder / detector_name(plan, family), Detector, detector)
    return folder
