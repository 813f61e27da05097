"""The study in docs/results: it fits the shipped agents and the presets, and its pages follow from its games."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from helpers import ROOT

from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import SHIPPED_REFERENCE, ShippedStates, shipped_name
from atari_saliency.evaluation.assessment import GROUP_EPISODES
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.results import TRIGGERS, Assessment, AssessmentPlan
from atari_saliency.evaluation.twins.test import detector_name
from atari_saliency.evaluation.verdict import VERSIONS
from atari_saliency.jobs.job import in_groups
from atari_saliency.pipeline import paths, presets, publishing
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import (
    assessed_share,
    deletion_plan,
    is_comparable,
    planned,
    protocol_of,
    recording_plan,
)
from atari_saliency.pipeline.published import Run

RUNS = [file.parent.name for file in sorted((ROOT / paths.PUBLISHED).glob("*/params.yaml"))]


def with_preset(name):
    shutil.copyfile(ROOT / "presets/quick.yaml", paths.PARAMS)
    presets.apply_preset(name)
    return Params.load()


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["benchmark", "full", "thesis"])
@pytest.mark.slow
def test_every_result_was_made_with_its_preset_and_a_shipped_agent(name):
    Path("models").symlink_to(ROOT / paths.PRETRAINED)
    published = Run(ROOT / paths.PUBLISHED / name)
    params = with_preset(name)
    results = published.results()
    assert len(results) == sum(len(list(published.folder.glob(f"{kind}/*/*.json*"))) for kind in paths.MADE)
    assert (Assessment if name == "benchmark" else ClosedLoopResult) in {kind for kind, _, _ in results}
    for (kind, agent, method), result in results.items():
        made = result.provenance
        assert made.agent == params.agent_ref(agent).identity and is_comparable(params, agent, result)
        assert made.other_version(VERSIONS) or made.method == params.method_ref(method).identity
        if kind is Assessment:
            share = made.plan["games"], made.plan.get("own_states", made.plan["states"])
            assert share == assessed_share(params, agent, method)
        else:
            assert (made.protocol, made.plan) == (protocol_of(params, agent), deletion_plan(params, agent, method))


def test_an_entry_to_the_benchmark_can_borrow_every_row_and_finds_its_states_shipped():
    entry = with_preset("benchmark_entry")
    assert (planned(entry), entry.verdict.borrow) == ([], True)
    results = Run(ROOT / paths.PUBLISHED / "benchmark").results()
    assessments = {name: result for name, result in results.items() if name.kind is Assessment}
    assert {name.agent for name in assessments} == set(entry.agents_of("assessment"))
    assert all(is_comparable(entry, name.agent, result) for name, result in assessments.items())
    assert not any(result.provenance.other_version(VERSIONS) for result in assessments.values())
    for agent in entry.agents_of("assessment"):
        plan = AssessmentPlan.parse(assessments[Assessment, agent, "random"].settings, "")
        groups = in_groups(plan.seeds, GROUP_EPISODES)
        needed = {shipped_name("states", [list(seeds), plan.steps, plan.states]) for seeds in groups}
        needed |= {SHIPPED_REFERENCE, *(detector_name(plan.seed, plant) for plant in TRIGGERS)}
        folder = ROOT / ShippedStates(AgentRef.of_folder(ROOT / paths.PRETRAINED / agent)).folder
        assert needed <= {file.name for file in folder.iterdir()}


def test_an_entry_plays_the_studys_games_and_explains_its_states():
    entry, full = with_preset("entry"), with_preset("full")
    assert (planned(entry), entry.verdict.borrow) == ([], True)
    assert protocol_of(entry, None) == protocol_of(full, None)
    ours, theirs = (recording_plan(each).model_dump(exclude={"random_games"}) for each in (entry, full))
    assert ours == theirs


@pytest.mark.slow
def test_the_pages_follow_from_the_games(monkeypatch):
    # The charts and report.html are not compared here, and drawing them takes a third of the time.
    monkeypatch.setattr("atari_saliency.reports.verdict.figures.save_charts", lambda *_: None)
    monkeypatch.setattr(publishing, "_write_report", lambda *_: None)
    shutil.copytree(ROOT / paths.PUBLISHED, paths.PUBLISHED, ignore=shutil.ignore_patterns("figures", "*.md", "*.html"))
    runs = [Run(paths.PUBLISHED / name) for name in RUNS]
    publishing.rebuild(runs)
    pages = [*paths.PUBLISHED.rglob("*.md"), *paths.PUBLISHED.rglob("verdict.json")]
    # The one table for a paper that is committed. A fresh clone has no others.
    pages.append(paths.PUBLISHED / "benchmark/figures/ranking.tex")
    assert paths.PUBLISHED / "claims.md" in pages
    stale = [page for page in pages if page.read_bytes() != (ROOT / page).read_bytes()]
    assert not stale, "run `atari-saliency report`"


def test_every_picture_that_the_study_shows_is_there():
    pages = [ROOT / "README.md", *(ROOT / paths.PUBLISHED).glob("*.md"), *(ROOT / paths.PUBLISHED).glob("*/*.md")]
    shown = {
        (page.parent / link).resolve()
        for page in pages
        if page.parent.name != "papers"
        for link in re.findall(r"\]\((\S+\.(?:png|svg))\)", page.read_text())
    }
    assert shown and not [file for file in shown if not file.exists()]


def test_the_readme_quotes_the_leaderboard():
    table = json.loads((ROOT / paths.PUBLISHED / "benchmark/verdict.json").read_text())["_meta"]["overall"]["table"]
    quoted = re.findall(r"^\| `(\w+)` \| (\S+) \| (\S+) to (\S+) \|", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert quoted
    for name, *figures in quoted:
        assert figures == [f"{table[name][key]:.2f}" for key in ("trust", "trust_low", "trust_high")]


def test_the_study_quotes_the_closed_loop():
    verdict = json.loads((ROOT / paths.PUBLISHED / "benchmark/verdict.json").read_text())
    section = (ROOT / paths.PUBLISHED / "README.md").read_text().split("### In closed loop")[1].split("###")[0]
    head, _, *rows = [re.findall(r"[\w.-]+", line) for line in section.splitlines() if line.startswith("|")]
    assert len(rows) == 9
    for agent, *figures in rows:
        assert figures == [f"{verdict[agent][method]['auc']:.2f}" for method in head[1:]]


def test_the_wheel_names_only_what_is_there_and_all_results_that_can_be_borrowed():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    included = {ROOT / name for name in wheel["hooks"]["custom"]["template"]}
    assert all(path.exists() for path in included)
    for results in ("assessments", "baselines", "games"):
        assert set((ROOT / paths.PUBLISHED).glob(f"*/{results}")) <= included
