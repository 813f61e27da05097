"""Acting on a finding: saved audits, requirements, and the wrapper for training."""

import csv
import json
import re
import shlex

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ROOT, example, page
from lamps import REGIONS, Lamps, Task
from markdown_it import MarkdownIt

import atari_saliency
from atari_saliency import InputError, ResampleObservation
from atari_saliency.core.files import write_csv
from atari_saliency.reports.audit.markdown import write_audits_page

TASK = Task("always", 20, (2,))
WORLD = """
import numpy as np
from lamps import Lamps, Task
def make():
    return Lamps(Task("copies", 20, (0, 1, 2)))
def first(observation):
    return Task("always", 20, (0,)).policy(observation)
def second(observation):
    return Task("always", 20, (1,)).policy(observation)
"""


@pytest.fixture(scope="module")
def audit():
    agent = atari_saliency.load_agent(TASK.policy, env=lambda: Lamps(TASK))
    return atari_saliency.audit(agent, regions=REGIONS, games=10)


def status_of(cli, *words):
    try:
        cli(*words)
    except SystemExit as stop:
        return stop.code
    return 0


def test_the_returns_are_those_of_the_policy_in_its_own_environment(audit):
    assert audit.returns == {"agent": 20, "random": pytest.approx(10, abs=2)}
    assert audit.plain()["_meta"]["agents"]["agent"]["returns"] == audit.returns


def test_a_saved_audit_opens_with_the_same_figures_words_and_page(audit, tmp_path):
    audit.save(tmp_path / "audit.json")
    loaded = atari_saliency.load_audit(tmp_path / "audit.json")
    assert (loaded.table, loaded.returns, repr(loaded)) == (audit.table, audit.returns, repr(audit))
    assert loaded.page() == audit.page()


def test_an_audit_of_release_0_3_opens_and_says_how_little_it_saw():
    stored = atari_saliency.load_audit(ROOT / "tests/stored/1/audit.json")
    assert "saw only the first 400 steps" in stored.answer and "saw only the first 400 steps" in stored.page()
    assert "ignores" not in {row["finding"] for row in stored.table.values()}
    as_published = [0.56, 0.52, 0.60, 0.01, -0.06, 0.08]
    keys = [figure + end for figure in ("changes", "score") for end in ("", "_low", "_high")]
    assert [round(stored.table["ball"][key], 2) for key in keys] == as_published


def test_the_first_format_of_a_saved_audit_opens():
    assert atari_saliency.load_audit(ROOT / "tests/stored/1/saved_audit.json").table["lamp 2"]["finding"] == "relies"


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"_meta": 3}', '{"about": {}}', '{"_meta": {"format": 1}}', "7"])
def test_a_file_that_holds_no_audit_is_refused_in_one_line(text, tmp_path):
    (tmp_path / "audit.json").write_text(text)
    with pytest.raises(InputError, match=r"audit\.json"):
        atari_saliency.load_audit(tmp_path / "audit.json")


def test_a_requirement_holds_only_if_the_whole_interval_meets_it(audit):
    row = audit.table["lamp 2"]
    assert audit.check("lamp 0.changes<0.05") and audit.check(" return >= 20 ") and not audit.check("return>20")
    assert audit.check(f"lamp 2.score<{row['score_high'] + 0.01}")
    undecided = audit.check(f"lamp 2.score<{row['score'] + 0.01}")
    assert not undecided and "more episodes may decide it" in undecided.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--require", "ball.changes"], "write it in quotes"),
        (["--require", "ball.changes<1.2.3"], "cannot read"),
        (["--require", "ball.chnges<0.1"], "names no figure"),
        (["--require", "ball.changes<5"], "write 0.05"),
        (["--require", "bal.changes<0.1"], "did you mean 'ball'"),
        (["--only", "paddle", "--require", "ball.changes<0.1"], "unknown part 'ball'"),
        (["--only", "brick"], "did you mean 'bricks'"),
        (["--region", "a\tb=0,0,5,5"], "control character"),
        (["--against", ROOT / "tests/stored/1/audit.json"], "versions 2 and 1"),
        (["--against", ROOT / "tests/stored/1/saved_audit.json"], "is an audit in Lamps"),
    ],
)
def test_a_bad_gate_is_refused_before_any_episode(refused, arguments, message):
    assert message in refused("audit", "agent2", *arguments)


@pytest.mark.slow
def test_against_fails_where_a_new_dependence_appears_and_passes_for_the_same_agent(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gated_world.py").write_text(WORLD)
    env = "--env", "gated_world:make"
    regions = "--region", "a=0,0,4,4", "--region", "b=0,4,4,8"
    (tmp_path / "first.json").write_text(cli("audit", "gated_world:first", *env, *regions, "--games", 12, "--json").out)
    assert status_of(cli, "audit", "gated_world:first", *env, "--against", "first.json") == 0
    assert status_of(cli, "audit", "gated_world:second", *env, "--against", "first.json", "--json") == 3
    printed = capsys.readouterr()
    assert "FAILS: --against, in the change of action for the region b" in printed.err
    assert "the region a" not in printed.err and json.loads(printed.out)


def test_names_stay_text_in_markdown_and_in_spreadsheets(tmp_path):
    names = ["left|right", "<score>", "*a* `b`", "[c](d)", "e\\|f &amp;", "=1+1", "@x", "-2+3"]
    agent = atari_saliency.load_agent(TASK.policy, env=lambda: Lamps(TASK))
    found = atari_saliency.audit(agent, regions=dict.fromkeys(names, REGIONS["lamp 2"]), games=5, only=names)
    write_audits_page(tmp_path / "audits.md", found.results)
    tokens = MarkdownIt("commonmark").enable("table").parse((tmp_path / "audits.md").read_text())
    cells = [tokens[index + 2].children for index, token in enumerate(tokens) if token.type == "tr_open"]
    assert [[(each.type, each.content) for each in cell] for cell in cells[1:]] == [[("text", name)] for name in names]
    write_csv(tmp_path / "audit.csv", ["part", "value"], [{"part": name, "value": -1.5} for name in names[-3:]])
    rows = list(csv.reader((tmp_path / "audit.csv").read_text().splitlines()))
    assert rows[1:] == [[f"'{name}", "-1.5"] for name in names[-3:]]


def paired_observations(make, steps=400, **part):
    """The true and the resampled observations of the same episodes, whose rewards must be the same."""
    plain, wrapped = make(), ResampleObservation(make(), **part)
    pairs = [[env.reset(seed=3)[0] for env in (plain, wrapped)]]
    for action in np.random.default_rng(0).integers(plain.action_space.n, size=steps):
        true, shown = (env.step(action) for env in (plain, wrapped))
        assert true[1:4] == shown[1:4]
        pairs.append([env.reset()[0] for env in (plain, wrapped)] if true[2] else [true[0], shown[0]])
    return zip(*pairs, strict=True)


def differing(part, key):
    true, shown = (np.stack([each[key] for each in side]) for side in paired_observations(lambda: Lamps(TASK), **part))
    return true != shown


@pytest.mark.parametrize("probability", [0, 0.5, 1])
def test_a_region_alone_is_replaced_as_often_as_asked(probability):
    differs = differing({"region": REGIONS["lamp 1"], "probability": probability}, "image")
    assert differs[:, 0, 4].mean() == pytest.approx(probability / 2, abs=0.07)
    assert differs.sum() == differs[:, :4, 4:8].sum()


def test_an_entry_a_feature_and_an_object_are_each_replaced_alone():
    assert differing({"entry": "state"}, "state").mean(0).min() > 0.7
    assert not differing({"entry": "state"}, "image").any()
    assert differing({"entry": "state", "feature": 1}, "state").any(0).tolist() == [False, True]
    assert np.flatnonzero(differing({"thing": "ball"}, "image").any((0, 2, 3))).tolist() == [8]
    assert differing({"thing": "ball"}, "state").mean(0).tolist() == [pytest.approx(0.95, abs=0.05), 0]


def test_pongs_opponent_alone_is_moved_in_a_stack_with_its_frames_first():
    def pong():
        frames = gymnasium.wrappers.AtariPreprocessing(gymnasium.make("ale_py:PongNoFrameskip-v4"))
        return gymnasium.wrappers.FrameStackObservation(frames, 4)

    for part, columns in (({"thing": "opponent"}, {8, 9, 10}), ({"region": (20, 70, 70, 76)}, set(range(70, 76)))):
        true, shown = map(np.stack, paired_observations(pong, 200, **part))
        assert (true != shown).any((2, 3)).mean() > 0.3
        assert (true != shown)[..., list(columns)].sum() > 0.97 * (true != shown).sum()


def test_the_wrapper_passes_gymnasiums_checks_and_can_be_made_again_from_its_spec():
    env = ResampleObservation(gymnasium.make("CartPole-v1"), feature=[1, 3], probability=0)
    with pytest.warns(UserWarning):
        check_env(env, skip_render_check=True)
    assert gymnasium.make(env.spec).probability == 0


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ({}, "one of `region`"),
        ({"region": (0, 0, 4, 4), "thing": "ball"}, "nest it"),
        ({"region": (0, 0, 40, 4)}, "within 16 by 24"),
        ({"entry": "stat"}, "did you mean 'state'"),
        ({"feature": 0}, "name the `entry`"),
        ({"entry": "state", "feature": 2}, "no feature 2"),
        ({"entry": "state", "probability": 50}, "from 0 to 1"),
    ],
)
def test_a_part_that_is_not_there_is_refused(part, message):
    with pytest.raises(InputError, match=message):
        ResampleObservation(Lamps(TASK), **part)


@pytest.mark.slow
def test_the_tutorial_finds_a_shortcut_and_trains_it_out(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "signals.py").write_text(example("shortcuts.md", "signals.py"))
    trainings = re.findall(r"```python\n(from [^`]*)```", page("shortcuts.md"))
    first, second = map(shlex.split, re.findall(r"```sh\natari-saliency (.*)\n```", page("shortcuts.md")))
    exec(trainings[0], {})
    assert status_of(cli, *first) == 3
    said = capsys.readouterr().out
    assert "It relies on the region light" in said and "FAILS: light.changes" in said and "holds: return>19" in said
    exec(trainings[1], {})
    said = cli(*second).out
    assert said.count("holds: ") == 3 and "FAILS" not in said
