"""Studies that were made with each release, and their results then, are in tests/stored/."""

import json
import shutil

import pytest
from helpers import ROOT, break_at, crash, run

from atari_saliency.agents.storage import read_card
from atari_saliency.pipeline.agents import training_of
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.released_trainings import adopt_released_training
from atari_saliency.pipeline.yaml_files import flattened, read_yaml
from atari_saliency.training.double_dqn import DoubleDqn

RELEASED = ROOT / "tests/stored/0.1"


def assert_same_figures(found, expected):
    """New keys may have been added."""
    found, expected = flattened(found), flattened(expected)
    assert {key: found[key] for key in expected} == {
        key: pytest.approx(value, rel=1e-4) if isinstance(value, float) else value for key, value in expected.items()
    }


@pytest.mark.parametrize("release", ["0.1", "0.2"])
@pytest.mark.slow
@pytest.mark.long
def test_a_released_study_opens_keeps_its_training_and_gives_the_same_results(release, tmp_path):
    """With the upgrade steps of CHANGELOG.md."""
    stored, study = RELEASED.parent / release, tmp_path / "study"
    run("atari-saliency", "init", study, cwd=ROOT)
    shutil.rmtree(study / "docs")
    shutil.copytree(stored, study, dirs_exist_ok=True)
    run("git", "add", "-A", cwd=study)
    run("git", "commit", "-qm", "released", cwd=study)
    run("atari-saliency", "figure", cwd=study)

    params = (study / "params.yaml").read_text().replace("protocol: {", "protocol: {fill: grey, merge_actions: false, ")
    (study / "params.yaml").write_text(
        params.replace("assessment: {agents", "assessment: {fills: [grey], merge_actions: false, agents")
    )
    shutil.rmtree(study / "stages")
    assert "Wrote stages/probe.py" in run("atari-saliency", "dag", cwd=study).stdout
    assert "Training " not in run("dvc", "repro", cwd=study, ATARI_SALIENCY_STORE=str(tmp_path / "store")).stdout
    weights = "models/trained/weights.safetensors"
    assert (study / weights).read_bytes() == (stored / weights).read_bytes()
    found, expected = (json.loads((folder / "metrics/verdict.json").read_text()) for folder in (study, stored))
    assert_same_figures(found["follower"], expected["follower"])
    assert found["_meta"]["agents"]["follower"]["checksum"] == expected["_meta"]["agents"]["follower"]["checksum"]
    compared = run("atari-saliency", "compare", "HEAD", cwd=study, check=False)
    if release == "0.1":
        assert "0 of 1 figures changed by more than their noise; 1 are" in compared.stdout
    else:
        assert "one side has version 1 of decisions" in compared.stderr


@pytest.mark.parametrize(
    "folder", ["c11842497d57574e", "c11842497d57574e-e99294c95103cffa", "c11842497d57574e-1a28f73ea8fa35af"]
)
@pytest.mark.slow
def test_a_released_checkpoint_is_resumed(folder, tmp_path, monkeypatch):
    """The folders' names are those that releases 0.1, 0.2 and 0.3 gave this training."""
    monkeypatch.setenv("ATARI_SALIENCY_STORE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    params = Params(read_yaml(RELEASED / "params.yaml"))
    training = training_of(params, "trained")
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("atari_saliency.training.run.CHECKPOINT_SECONDS", 0)
        break_at(patch, DoubleDqn, 120, crash)
        training.run(tmp_path / "out")
    training.folder.rename(training.folder.with_name(folder))
    adopt_released_training(params, "trained")
    break_at(monkeypatch, DoubleDqn, 60, crash)
    training.run(tmp_path / "out")
    assert read_card(tmp_path / "out")["runs"][0]["last_step"] == 200


@pytest.mark.slow
@pytest.mark.long
def test_the_advice_to_undo_a_preset_works_in_a_new_study_and_is_given_only_then(tmp_path):
    run("atari-saliency", "init", tmp_path, cwd=ROOT)
    before = (tmp_path / "params.yaml").read_text()
    assert (
        "`git checkout params.yaml dvc.yaml` undoes it"
        in run("atari-saliency", "preset", "thesis", cwd=tmp_path).stdout
    )
    assert "undoes" not in run("atari-saliency", "preset", "full", cwd=tmp_path).stdout
    run("git", "checkout", "params.yaml", "dvc.yaml", cwd=tmp_path)
    assert (tmp_path / "params.yaml").read_text() == before


def test_dvc_does_not_take_the_stored_study_for_a_second_pipeline(tmp_path):
    shutil.copy(ROOT / ".dvcignore", tmp_path)
    shutil.copytree(RELEASED, tmp_path / RELEASED.relative_to(ROOT))
    (tmp_path / "dvc.yaml").write_text("stages: {only: {cmd: exit}}")
    run("dvc", "init", "--no-scm", cwd=tmp_path)
    assert run("dvc", "stage", "list", "--all", "--name-only", cwd=tmp_path).stdout.split() == ["only"]
