"""No number outlives its code: versions, their pinned numbers, and what becomes of results of another version."""

import json
import re
import shutil

import numpy as np
import pins
import pytest
from helpers import ROOT, commit, edit, run
from simulated import judged, results_of_agents, row, simulated

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import write_json
from atari_saliency.methods import controls
from atari_saliency.pipeline.comparing import find_changes
from atari_saliency.reports.verdict.json_file import verdict_json
from atari_saliency.reports.verdict.terminal import verdict_text

pytestmark = pytest.mark.xdist_group("versions")
ROUNDING = 2e-3
"""Processors round differently."""


def assert_as_pinned(name):
    assert name in pins.stored(), "run `python tests/pins.py`"
    assert pins.PINNED[name]() == pytest.approx(pins.stored()[name], abs=ROUNDING), f"raise the version of {name}"


@pytest.mark.parametrize("name", pins.PINNED)
def test_numbers_move_only_with_their_version(name):
    assert_as_pinned(name)


def test_a_pin_notices_a_small_change(monkeypatch):
    motion = controls.motion
    monkeypatch.setattr(controls, "motion", lambda agent, batch: motion(agent, batch) ** 1.02)
    with pytest.raises(AssertionError, match="raise the version"):
        assert_as_pinned("method motion, version 1")


def aged(result, tests=None, method=None):
    provenance = result.provenance
    changes = {
        "versions": provenance.versions | (tests or {}),
        "method": provenance.method.model_copy(update={"versions": method or {}}),
    }
    return result.model_copy(update={"provenance": provenance.model_copy(update=changes)})


def assessed(level, **about):
    return simulated(np.random.default_rng(0), level, level, **about)


@pytest.mark.parametrize("age", [{"tests": {"twins": 0}}, {"method": {"lrp": 0}}])
def test_a_result_of_another_version_is_named_and_not_ranked_beside_current_ones(age):
    verdict = judged({"agent": {"old": aged(assessed(0.9), **age), "new": assessed(0.6)}})
    assert list(verdict["agent"].table) == ["new"]
    said = " ".join(verdict_text(verdict).split())
    assert "Use new" in said and re.search("Not ranked: old, made with version 0 of (twins|lrp)", said)


def test_a_published_run_stays_whole_when_one_of_its_methods_moves_on():
    rows = {"old": aged(assessed(0.9), method={"lrp": 0}), "other": assessed(0.6)}
    verdict = judged({"agent": rows}, as_published=True)
    assert list(verdict["agent"].table) == ["old", "other"]
    assert "not current: they come from version 0 of lrp" in " ".join(verdict_text(verdict).split())


def test_a_run_that_is_wholly_of_another_version_opens_and_says_so_everywhere(cli, tmp_path, monkeypatch):
    old = {name: aged(row("lrp", level), {"closed_loop": 0}) for name, level in (("a", 0.1), ("b", 0.6))}
    verdict = judged({"agent": {**old, "older": aged(row("lrp", 0.0), {"closed_loop": -1})}})
    assert [row["rank"] for row in verdict["agent"].table.values()] == [1, 2]
    notice = "These figures are not current: they come from version 0 of closed"
    assert notice in " ".join(verdict_text(verdict).split())
    monkeypatch.chdir(tmp_path)
    write_json(tmp_path / "metrics/verdict.json", verdict_json(verdict))
    assert notice in cli("figure").out and notice in (tmp_path / "ranking.tex").read_text()


def test_no_mean_over_agents_and_no_comparison_mixes_two_versions_of_a_test():
    agents = {game: {"lrp": assessed(0.8, game=game)} for game in ("pong", "qbert", "breakout")}
    agents["breakout"] = {"lrp": aged(agents["breakout"]["lrp"], {"decisions": 0})}
    assert list(verdict_json(judged(agents))["_meta"]["overall"]["games"]) == ["pong", "qbert"]
    with pytest.raises(InputError, match="version 0 of decisions"):
        find_changes(results_of_agents({"a": agents["breakout"]}), results_of_agents({"a": agents["pong"]}))


@pytest.mark.slow
@pytest.mark.long
def test_the_toy_test_of_the_contributors_page_shows_up_everywhere(tmp_path):
    """With one new file and one line, in a copy of the library."""
    page = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    file, source = re.search(r"```python\n# (atari_saliency/evaluation/\S+)\n(.*?)```", page, re.DOTALL).groups()
    assert len(source.splitlines()) <= 15 and source.count("from atari_saliency") <= 2
    (line,) = re.findall(r'^ +"brightness:\w+",\n', page, re.MULTILINE)
    run("atari-saliency", "init", tmp_path, cwd=ROOT)
    shutil.copytree(ROOT / "atari_saliency", tmp_path / "atari_saliency")
    shutil.copytree(ROOT / "models/assessments", tmp_path / "models/assessments")
    (tmp_path / file).write_text(source)
    edit(tmp_path / "atari_saliency/evaluation/assessment.py", "TEST_NAMES = (\n", f"TEST_NAMES = (\n{line}")
    (tmp_path / "params.yaml").write_text(
        "assessment: {agents: [agent2], games: 8, plants: [plain]}\n"
        "methods: {mine: {method: random_foreground}, lrp: {}}\nagents: {agent2: {file: models/pretrained/agent2}}"
    )

    def command(*words):
        return run("python", "-m", "atari_saliency", *words, cwd=tmp_path).stdout

    said = command("run")
    mine = json.loads((tmp_path / "metrics/verdict.json").read_text())["agent2"]["mine"]
    assert 0.2 < mine["brightness_low"] < mine["brightness"] < mine["brightness_high"] < 0.8
    interval = f"{mine['brightness_low']:.2f} to {mine['brightness_high']:.2f}"
    report = (tmp_path / "plots/report.html").read_text("utf-8")
    assert "brightness" in said and f"{mine['brightness']:.2f}" in said
    assert f"<td>{interval}</td>" in report and '">brightness</button>' in report
    assert json.loads((tmp_path / "metrics/trust/mine.json").read_text())["agent2"]["brightness"] > 0.2
    commit(tmp_path)
    edit(tmp_path / "params.yaml", "random_foreground", "random")
    command("run")
    assert re.search(rf"mine +brightness +changed +{mine['brightness']:.2f}", command("compare", "HEAD"))
