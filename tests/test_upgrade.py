"""A study and a program that were made with release 0.1, and their results then, are in tests/stored/0.1."""

import json
import shutil
import sys

import pytest
from helpers import ROOT, run
from test_pipeline import edit

from atari_saliency.pipeline.yaml_files import flattened

RELEASED = ROOT / "tests/stored/0.1"


def assert_same_figures(found, expected):
    """New keys may have been added."""
    found, expected = flattened(found), flattened(expected)
    assert {key: found[key] for key in expected} == {
        key: pytest.approx(value, rel=1e-4) if isinstance(value, float) else value for key, value in expected.items()
    }


def test_a_released_program_gives_the_same_results(tmp_path):
    for name in ("own.py", "program.py"):
        shutil.copy(RELEASED / name, tmp_path)
    found = json.loads(run(sys.executable, "program.py", cwd=tmp_path).stdout)
    assert_same_figures(found, json.loads((RELEASED / "program.json").read_text()))


def test_a_released_study_says_how_to_upgrade_and_then_gives_the_same_results(tmp_path):
    run("atari-saliency", "init", tmp_path, cwd=ROOT)
    shutil.rmtree(tmp_path / "docs")
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    run("git", "add", "-A", cwd=tmp_path)
    run("git", "commit", "-qm", "released", cwd=tmp_path)
    one_line = "error: this study's stages/ are from an earlier atari-saliency; run `atari-saliency dag`\n"
    assert run("dvc", "repro", cwd=tmp_path, check=False).stderr.startswith(one_line + "ERROR: failed to reproduce")
    for script in ("train", "record", "saliency", "deletion", "verdict"):
        assert run(sys.executable, "-m", f"stages.{script}", cwd=tmp_path, check=False).stderr == one_line

    edit(tmp_path / "stages/verdict.py", "    print_ratings(verdict)\n", "    print('mine')\n")
    mine = (tmp_path / "stages/verdict.py").read_text()
    (tmp_path / "stages/train.py").write_bytes((RELEASED / "stages/train.py").read_bytes().replace(b"\n", b"\r\n"))
    said = run("atari-saliency", "dag", cwd=tmp_path).stdout
    assert said.count("Replaced") == 5 and "You edited stages/verdict.py" in said and 'run_stage("verdict")' in said
    assert (tmp_path / "stages/verdict.py").read_text() == mine
    (tmp_path / "stages/verdict.py").write_text(
        'from atari_saliency import run_stage\nrun_stage("verdict")\nprint("mine")'
    )

    said = run("dvc", "repro", cwd=tmp_path).stdout
    assert "Training " not in said and "\nmine\n" in said
    weights = "models/trained/weights.safetensors"
    assert (tmp_path / weights).read_bytes() == (RELEASED / weights).read_bytes()
    found, expected = (json.loads((folder / "metrics/verdict.json").read_text()) for folder in (tmp_path, RELEASED))
    assert_same_figures(found["follower"], expected["follower"])
    assert "1 are identical" in run("atari-saliency", "compare", "HEAD", cwd=tmp_path).stdout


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
