"""The study in docs/results: it fits the shipped agents and the presets, and its pages follow from its games."""

import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT

from atari_saliency.experiments.references import AgentRef
from atari_saliency.pipeline import paths, presets, publishing
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run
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


def test_an_entry_plays_the_studys_games_and_explains_its_states():
    entry, full = with_preset("entry"), with_preset("full")
    assert (entry.rows(), entry.verdict.borrow, entry.protocol) == ([], True, full.protocol)
    assert entry.recording.model_dump(exclude={"random_games"}) == full.recording.model_dump(exclude={"random_games"})


def test_the_pages_follow_from_the_games():
    shutil.copytree(ROOT / paths.PUBLISHED, paths.PUBLISHED, ignore=shutil.ignore_patterns("figures", "*.md", "*.html"))
    for name in RUNS:
        publishing.rebuild(Run(paths.PUBLISHED / name), {})
    pages = [*paths.PUBLISHED.rglob("*.md"), *paths.PUBLISHED.rglob("*.tex"), *paths.PUBLISHED.rglob("verdict.json")]
    assert paths.PUBLISHED / "claims.md" in pages
    stale = [page for page in pages if page.read_bytes() != (ROOT / page).read_bytes()]
    assert not stale, "run `atari-saliency report`"


def test_the_readme_quotes_the_verdict():
    table = json.loads((ROOT / paths.PUBLISHED / "verdict.json").read_text())["agent2"]
    quoted = re.findall(r"^\| `(\w+)` \| (\S+) \| (\S+) to (\S+) \|", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert quoted
    for name, *figures in quoted:
        assert figures == [f"{table[name][key]:.2f}" for key in ("auc", "auc_low", "auc_high")]
