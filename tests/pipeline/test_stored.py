"""Files in every released format go on opening. Never rewrite tests/stored/<version>; add the next one."""

import json
import shutil
from collections import Counter

import pytest
from helpers import ROOT, assert_close, finish, loaded, maps_of
from simulated import judged

from atari_saliency.agents import storage
from atari_saliency.agents.engines.interface import Placement
from atari_saliency.agents.references import AgentRef, load_folder
from atari_saliency.core.errors import InputError
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.closed_loop.baselines import read_starts
from atari_saliency.evaluation.closed_loop.protocol import RecordingPlan
from atari_saliency.evaluation.closed_loop.recording import Maps, Recording, record
from atari_saliency.evaluation.closed_loop.records import Baselines, ClosedLoopResult
from atari_saliency.evaluation.examples import Examples
from atari_saliency.evaluation.results import Assessment
from atari_saliency.pipeline import publishing
from atari_saliency.pipeline.published import Run

STORED = ROOT / "tests/stored/1"


def test_a_stored_agent_replays_its_stored_start_recording_and_maps():
    agent = load_folder(STORED / "agent", Placement())
    recording = Recording.read(STORED / "recording.npz", AgentRef.of_folder(STORED / "agent"))
    again = finish(record(loaded(agent), Rules(), RecordingPlan(steps=4), [0], read_starts(STORED / "starts.npz")))
    assert (again.states.observations == recording.states.observations).all()
    assert_close(again.states.scores, recording.states.scores)
    maps = Maps.read(STORED / "maps.npz", STORED / "recording.npz", {})
    assert_close(maps_of("lrp", agent, recording.states[maps.indices]), maps.maps, 1e-3)


def test_a_stored_row_gets_its_worked_auc():
    auc = judged({"agent": {"lrp": ClosedLoopResult.read(STORED / "row.json")}})["agent"].table["lrp"]["auc"]
    assert auc == pytest.approx(0.25 * 0.9 + 0.5 * 0.5 + 0.25 * 0.1)


@pytest.mark.parametrize("file", [
    "1/row.json", "0.1/metrics/games/follower/lower.json", "2/row.json", "0.2/metrics/games/follower/lower.json",
    "3/row.json", "2/assessment.json", "1/assessment.json", "0.2/metrics/assessments/follower/lower.json",
])  # fmt: skip
def test_a_stored_result_keeps_every_value_when_it_is_written_again(file, tmp_path):
    def leaves(value):
        if isinstance(value, dict | list):
            return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)]
        return [value]

    stored = json.loads((STORED.parent / file).read_text())
    (Assessment if "assessment" in file else ClosedLoopResult).read(STORED.parent / file).write(tmp_path / "row.json")
    again = json.loads((tmp_path / "row.json").read_text())
    assert again["games"] == stored["games"]
    assert (Counter(leaves(stored["about"])) - Counter(leaves(again["about"]))).keys() <= {None}
    versions = again["about"]["provenance"]["versions"]
    assert versions == stored["about"].get("provenance", {}).get("versions", dict.fromkeys(versions, 1))


def test_stored_examples_and_baselines_open():
    examples = Examples.read(STORED / "examples.npz")
    assert examples.marked["plain"].maps["lrp"].shape == (2, 84, 84)
    assert len(Baselines.read(STORED.parent / "0.2/data/baselines/follower.json").random_scores) == 2


def test_an_agent_is_written_with_the_bytes_that_its_first_release_gave_it(tmp_path):
    spec, model = storage.read_description(STORED / "agent")
    storage.write_description(tmp_path, spec, model)
    assert (tmp_path / "agent.json").read_bytes() == (STORED / "agent/agent.json").read_bytes()
    storage.write_description(tmp_path, spec.model_copy(update={"forget_at_lost_life": True}), model)
    assert storage.read_description(tmp_path)[0].forget_at_lost_life


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "row.json").write_text(json.dumps({**json.loads((STORED / "row.json").read_text()), "format": 99}))
    with pytest.raises(InputError, match="99"):
        ClosedLoopResult.read(tmp_path / "row.json")


@pytest.mark.slow
def test_a_run_that_release_0_2_published_is_rebuilt_from_its_plain_files(tmp_path):
    study, run = STORED.parent / "0.2", tmp_path / "theirs"
    for results in ("games", "assessments"):
        shutil.copytree(study / "metrics" / results, run / results)
    shutil.copytree(study / "data/baselines", run / "baselines")
    shutil.copy(study / "params.yaml", run)
    (run / "maps.json").write_text('{"format": 1}')
    (verdict,) = publishing.rebuild([Run(run)])
    then = json.loads((study / "metrics/verdict.json").read_text())["follower"]["lower"]
    for key in ("auc", "decisions"):
        assert verdict["follower"].table["lower"][key] == pytest.approx(then[key])
