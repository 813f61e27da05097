"""The study in docs/results: it fits the shipped agents and the presets, and its pages follow from its games."""

import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT

from atari_saliency.experiments.assessment import BLOCK_GAMES, detector_name, states_name
from atari_saliency.experiments.interface import in_blocks
from atari_saliency.experiments.references import AgentRef
from atari_saliency.experiments.shipped import shipped_folder
from atari_saliency.experiments.twins.plants import FAMILIES
from atari_saliency.pipeline import paths, presets, publishing
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run
from atari_saliency.results.assessment import AssessmentProvenance
from atari_saliency.results.provenance import Provenance

RUNS = [file.parent.name for file in sorted((ROOT / paths.PUBLISHED).glob("*/params.yaml"))]


def with_preset(name):
    shutil.copyfile(ROOT / "presets/quick.yaml", paths.PARAMS)
    presets.apply_preset(name)
    return Params.load()


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", RUNS)
def test_every_row_was_made_with_its_preset_and_a_shipped_agent(name):
    params, run = with_preset(name), Run(ROOT / paths.PUBLISHED / name)
    rows = [(agent, method, row) for agent, rows in run.rows().items() for method, row in rows.items()]
    assert len(rows) == len(list(Path(run.folder, "games").glob("*/*.json"))) > 0
    for agent, method, row in rows:
        assert row.provenance == Provenance(
            agent=AgentRef.of_folder(ROOT / paths.PRETRAINED / agent).identity,
            method=params.method_ref(method).identity,
            protocol=params.protocol_of(agent),
            plan=params.plan(method, agent),
        )


def test_every_assessment_of_the_benchmark_was_made_with_its_preset_and_a_shipped_agent():
    params, run = with_preset("benchmark"), Run(ROOT / paths.PUBLISHED / "benchmark")
    published = run.assessments()
    assert sum(map(len, published.values())) == len(list(Path(run.folder, "assessments").glob("*/*.json"))) > 0
    for agent, assessments in published.items():
        identity = AgentRef.of_folder(ROOT / paths.PRETRAINED / agent).identity
        assert list(assessments) == params.assessed_methods(agent)
        for method, assessment in assessments.items():
            assert assessment.provenance == AssessmentProvenance(
                agent=identity, method=params.method_ref(method).identity, plan=params.assessment_of(agent)
            )


def test_an_entry_to_the_benchmark_finds_its_states_and_twins_shipped():
    entry = with_preset("benchmark_entry")
    assert (entry.rows(), entry.verdict.borrow) == ([], True)
    published = Run(ROOT / paths.PUBLISHED / "benchmark").assessments()
    assert set(entry.assessed_agents) == set(published), "one agent without rows empties the entry's leaderboard"
    for agent, assessments in published.items():
        plan = entry.assessment_of(agent)
        assert (plan, entry.assessed_methods(agent)) == (assessments["random"].provenance.plan, [])
        needed = {states_name(plan, seeds) for seeds in in_blocks(plan.seeds, BLOCK_GAMES)}
        needed |= {detector_name(plan, family) for family in FAMILIES.values()}
        folder = shipped_folder(AgentRef.of_folder(ROOT / paths.PRETRAINED / agent), ROOT)
        assert needed <= {file.name for file in folder.iterdir()}


def test_an_entry_plays_the_studys_games_and_explains_its_states():
    entry, full = with_preset("entry"), with_preset("full")
    assert (entry.rows(), entry.verdict.borrow, entry.protocol) == ([], True, full.protocol)
    assert entry.recording.model_dump(exclude={"random_games"}) == full.recording.model_dump(exclude={"random_games"})


def test_the_pages_follow_from_the_games():
    shutil.copytree(ROOT / paths.PUBLISHED, paths.PUBLISHED, ignore=shutil.ignore_patterns("figures", "*.md", "*.html"))
    runs = [Run(paths.PUBLISHED / name) for name in RUNS]
    publishing.rebuild_claims({run: publishing.rebuild(run, {}) for run in runs})
    pages = [*paths.PUBLISHED.rglob("*.md"), *paths.PUBLISHED.rglob("*.tex"), *paths.PUBLISHED.rglob("verdict.json")]
    assert paths.PUBLISHED / "claims.md" in pages
    stale = [page for page in pages if page.read_bytes() != (ROOT / page).read_bytes()]
    assert not stale, "run `atari-saliency report`"


def test_the_paper_quotes_each_agents_closed_loop():
    verdict = json.loads((ROOT / paths.PUBLISHED / "benchmark/verdict.json").read_text())
    paper = (ROOT / paths.PUBLISHED / "README.md").read_text()
    quoted = re.findall(r"^\| `(\w+)` \| `(\w+)` \| (\S+) \| (\S+) \| (\S+) \|", paper, re.MULTILINE)
    assert len(quoted) == len(verdict["_meta"]["overall"]["games"])
    for agent, best, *figures in quoted:
        assert figures == [f"{verdict[agent][name]['auc']:.2f}" for name in (best, "motion", "random_foreground")]


def test_the_readme_quotes_the_leaderboard():
    table = json.loads((ROOT / paths.PUBLISHED / "benchmark/verdict.json").read_text())["_meta"]["overall"]["table"]
    quoted = re.findall(r"^\| `(\w+)` \| (\S+) \| (\S+) to (\S+) \|", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert quoted
    for name, *figures in quoted:
        assert figures == [f"{table[name][key]:.2f}" for key in ("trust", "trust_low", "trust_high")]
