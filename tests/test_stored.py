"""Files in every released format go on opening. Never rewrite tests/stored/<version>; add the next one."""

import json

import pytest
from helpers import ROOT, assert_close, maps_of

from atari_saliency.agents.loading import load_folder
from atari_saliency.agents.storage import read_card
from atari_saliency.core.errors import InputError
from atari_saliency.results.protocol import Protocol
from atari_saliency.results.protocol import RecordingPlan
from atari_saliency.results.recording import Maps
from atari_saliency.results.recording import Recording
from atari_saliency.experiments.recording import record
from atari_saliency.results.rows import Row
from atari_saliency.results.starts import read_starts
from atari_saliency.analysis.verdict import judge
from atari_saliency.core.files import checksum

STORED = ROOT / "tests/stored/1"


def test_a_stored_agent_replays_its_stored_start_recording_and_maps():
    agent = load_folder(STORED / "agent")
    recording = Recording.read(STORED / "recording.npz", read_card(STORED / "agent")["checksum"])
    again = record(agent, Protocol(), RecordingPlan(steps=4), [0], read_starts(STORED / "starts.npz"))
    assert (again.observations == recording.observations).all()
    assert_close(again.scores, recording.scores)
    maps = Maps.read(STORED / "maps.npz", checksum(STORED / "recording.npz"))
    assert_close(maps_of("lrp", agent, recording.batch(maps.indices)), maps.maps, 1e-3)


def test_a_stored_row_gets_its_worked_auc():
    auc = judge({"agent": {"lrp": Row.read(STORED / "row.json")}})["agent"]["lrp"]["auc"]
    assert auc == pytest.approx(0.25 * 0.9 + 0.5 * 0.5 + 0.25 * 0.1)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "row.json").write_text(json.dumps({**json.loads((STORED / "row.json").read_text()), "format": 99}))
    with pytest.raises(InputError, match="99"):
        Row.read(tmp_path / "row.json")
