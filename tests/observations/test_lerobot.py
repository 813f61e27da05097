"""LeRobot's own policies, on a dataset that it wrote itself. It needs Python 3.12, and so an environment of its own."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import ROOT, run

LEROBOT = "lerobot[dataset,diffusion]==0.7.1"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """ATARI_SALIENCY_LEROBOT_PYTHON may name an interpreter that has both, which spares the installation."""
    if named := os.environ.get("ATARI_SALIENCY_LEROBOT_PYTHON"):
        return named
    base = sys.executable if sys.version_info >= (3, 12) else shutil.which("python3.12")
    folder = tmp_path_factory.mktemp("lerobot")
    if not base or run(base, "-m", "venv", folder, cwd=ROOT, check=False).returncode:
        pytest.fail("LeRobot needs Python 3.12; put a python3.12 on the PATH")
    run(folder / "bin/pip", "install", "--quiet", "--no-compile", ROOT, LEROBOT, cwd=ROOT)
    return folder / "bin/python"


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.timeout(1800)
def test_act_and_diffusion_are_played_audited_and_explained_as_they_are(python, tmp_path):
    done = run(python, Path(__file__).with_name("with_lerobot.py"), cwd=tmp_path, HF_HUB_OFFLINE="1")
    assert done.stdout.count("is audited and explained") == 2
