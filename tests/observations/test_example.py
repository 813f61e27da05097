"""The tutorial's reaching task, run as its README says."""

import json
import re
import shlex
import shutil

import pytest
from helpers import ROOT, run

EXAMPLE = ROOT / "examples/reaching"


@pytest.mark.slow
@pytest.mark.long
def test_the_tutorial_tells_the_two_policies_apart(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "reaching")
    for commands in re.findall(r"```sh\n(.*?)```", (folder / "README.md").read_text("utf-8"), re.DOTALL):
        for command in commands.splitlines():
            run(*shlex.split(command), cwd=folder)
    for file in ("recorded", "played"):
        tables = json.loads((folder / f"{file}.json").read_text())
        listens, deaf = (tables[f"policies:{name}"]["instruction"] for name in ("listens", "deaf"))
        assert listens["changes_low"] > 0.3 and deaf["changes_high"] < 0.05
    assert listens["finding"] == "relies" and deaf["score_low"] > 0.95
