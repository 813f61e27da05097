"""params.yaml, the generated dvc.yaml and the presets, without running DVC."""

import re
from copy import deepcopy
from functools import cache, partial
from pathlib import Path

import pytest
from helpers import ROOT, finish

from atari_saliency.core.code import STATISTICS, library_files
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import LIBRARY
from atari_saliency.pipeline import dag, evaluation_stages, paths, presets
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import assessed_share, assessment_of, planned, protocol_of
from atari_saliency.pipeline.stage_graph import check as check_stage
from atari_saliency.pipeline.stage_graph import describe
from atari_saliency.pipeline.stages import Running
from atari_saliency.pipeline.yaml_files import read_yaml

QUICK = (ROOT / "presets/quick.yaml").read_text()
ALIASES = ", ".join(f"&a{n + 1} [x" + f", *a{n}" * 9 + "]" for n in range(9))


@cache
def quick_dag():
    dag.write_dag(describe(Params.load()))
    return Path("dvc.yaml").read_text()


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("params.yaml").write_text(QUICK)
    Path("models").mkdir()
    Path("models/pretrained").symlink_to(ROOT / "models/pretrained")
    Path("dvc.yaml").write_text(quick_dag())


def check():
    finish(check_stage(Running(Params.load())))


def edited(old, new):
    assert old in QUICK
    Path("params.yaml").write_text(QUICK.replace(old, new, 1))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("protocol:", "protocl:", "unknown key 'protocl'; did you mean 'protocol'"),
        ("step_limit:", "steplimit:", "protocol: unknown key 'steplimit'"),
        ("games: 24", "games: 0", "assessment.games: must be greater"),
        ("games: 24", "plants: [dim]", "'dark'"),
        ("{states: 4}", "{game: 4}", "assessment: unknown key 'game'"),
        ("focus: null", "focus: lpr", "verdict.focus: unknown method 'lpr'"),
        ("mode: shipped", "mode: shipped\n    protocol: {step_limit: 0}", "agents.agent1.protocol.step_limit"),
        ("mode: shipped", "mode: shipped\n    assessment: {sead: 1}", "agents.agent1.assessment: unknown key 'sead'"),
        ("games: 8", "games: ten", "protocol.games: must be a valid integer, not 'ten'"),
        ("[0.3, 2, 10]", "[0.3, 200]", "protocol.percentages.1: must be less than or equal to 100"),
        ("[0.3, 2, 10]", "[]", "list at least one"),
        ("{masks: 128}", "{maks: 128}", "methods.rise.settings: unknown key 'maks'"),
        (
            "gradcam: {",
            "gradcam: {settings: {relu: off}, ",
            "methods.gradcam.settings.relu: must be a valid boolean, not 'off'",
        ),
        ("  gradcam:", "  gradcan:", "did you mean 'gradcam'"),
        ("agents: [agent2]", "agents: [agent_2]", "unknown agent 'agent_2'; did you mean 'agent2'"),
        ("agents: [agent2]", "agents: agent2", "must be a list"),
        ("agents: [agent2]", "agents: [agent2, agent2]", "twice"),
        ("games: 1, block", "games: 20, block", "raise protocol.games"),
        ("games: 2, block", "games: {agent9: 2}, block", "unknown agent 'agent9'"),
        ("block: 8", "offline_checks: [insert]", "'insertion'"),
        ("  lrp_epsilon:", "  lrp $(x):", "cannot name a stage"),
        ("  lrp_epsilon:", "  lrp_mine:", "run `atari-saliency dag`"),
        ("  lrp_epsilon:", "  lrp:", "duplicate key"),
        ("The first run,", "2024-13-05,", "not valid UTF-8 YAML .month must be"),
        ("The first run,", "[" * 2000 + "]" * 2000 + ",", "nested too deeply"),
        ("The first run,", "&me [*me],", "an alias in it holds itself"),
        ("The first run,", f"[&a0 [x], {ALIASES}],", "aliases"),
        ("games: 24", "games: 10000\n  states: 100", "1,000,000, above the limit of 12,681 states"),
        ("seed: 0", "seed: 1e30", "assessment.seed: must be"),
        ("games: 24", "games: true", "must be a valid integer, not True"),
        ("mode: shipped", "mode: ship", "'shipped', 'continue' or 'scratch'"),
        ("rom: breakout", "rom: brakeout", "did you mean 'breakout'"),
        (
            "steps: 4000000",
            "steps: 4000000, batch: 32",
            "agents.agent1.training.batch is 32, .* `mode: continue` or `mode: scratch`",
        ),
        (
            "mode: shipped\n    game: {rom: breakout, serve: FIRE",
            "mode: scratch\n    game: {rom: breakout, serve: JUMP",
            "no action 'JUMP'",
        ),
        ("borrow: false", "borrow: true", "there is no run in docs/results"),
        ("seed: 0", "seed: [0", "line"),
        ("  lrp_epsilon:", "  RISE:", "RISE and rise would share their files"),
        ("  a3c_breakout:", "  Agent2:", "agent2 and Agent2 would share their files"),
        ("  a3c_breakout:", "  Pretrained:", "holds the shipped agents"),
        ("[0.3, 2, 10]", "[0.005, 2]", "protocol.percentages, on agent2: 0.005 % of 7,056 pixels deletes none"),
        ("block: 8", "extra_percentages: [1e-3]", "smoothgrad.deletion.extra_percentages, on agent2: .* deletes none"),
        ("steps: 4000000", "steps: 10000", "10,000 steps would learn nothing"),
        ("lead_in: 0", "wait_frames: 1e9", "protocol.wait_frames: must be less than or equal to 1000"),
        ("lead_in: 0", "random_steps: 1e12", "protocol.random_steps: must be less than"),
        ("steps: 4000000", "wait_frames: 1e9", "training.wait_frames: must be less than"),
        ("evaluation_games: 30", "evaluation_games: 1e6", "evaluation_games: must be less than"),
        (
            "shipped\n    game: {rom: breakout, serve: FIRE, crop: [34, 194]}\n    training: {",
            "scratch\n    game: {rom: breakout}\n    training: {buffer: 3e9, ",
            "training.buffer takes 19,714 GiB, and this machine has",
        ),
        (
            "shipped\n    game: {rom: breakout, serve: FIRE, crop: [34, 194]}\n    training: {steps: 4000000",
            "continue\n    game: {rom: breakout, serve: FIRE, crop: [34, 194]}\n    training: {steps: 810000",
            "already has 800,000 steps; to learn more, raise training.steps above 820,031",
        ),
        pytest.param(QUICK, "", "params.yaml holds no keys", id="empty"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(old, new, words):
    edited(old, new)
    with pytest.raises(InputError, match=words) as caught:
        check()
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "encode", [lambda text: text.replace("\n", "\r\n").encode(), lambda text: text.encode("utf-8-sig")]
)
def test_params_saved_on_windows_read_the_same(encode):
    clean = Params.load().raw
    Path("params.yaml").write_bytes(encode(QUICK))
    assert Params.load().raw == clean
    check()


def test_numbers_in_scientific_notation_are_numbers():
    edited("steps: 4000000", "steps: 4e6, learning_rate: 1e-5")
    recipe = Params.load().recipe("agent1").training
    assert (recipe.steps, recipe.learning_rate) == (4_000_000, 0.00001)


def test_capitals_and_quoted_numbers_are_read_as_meant():
    text = QUICK.replace("mode: shipped", "mode: SHIPPED").replace("[0.3, 2, 10]", "['0.3', '2', 10]")
    Path("params.yaml").write_text(text.replace("masks: 128", "masks: '128'").replace("games: 24", 'games: "24"'))
    params = Params.load()
    assert (params.agents["agent2"].mode, params.method("rise").settings["masks"]) == ("shipped", 128)
    assert (protocol_of(params, None).percentages, assessment_of(params, "agent2").games) == (
        (0.3, 2, 10),
        24,
    )
    check()


def test_lists_and_values_leave_the_dag_alone():
    edited("agents: []", "agents: [agent1, a3c_breakout]")
    check()
    edited("agents: [agent2]", "agents: [agent1, a3c_breakout]")
    check()
    edited("masks: 128", "masks: 64")
    assert not dag.write_dag(describe(Params.load()))
    edited("  gradcam: {", "  gradcam: {settings: {relu: true}, ")
    check()


def stage_keys(params):
    return {stage.name: stage.key() for group in describe(params) for stage in group.members() if stage.key}


def test_an_agent_s_own_assessment_reaches_its_assess_stage_and_no_other():
    raw = Params.load().raw
    raw["assessment"]["agents"] = ["agent1", "agent2"]
    before = stage_keys(Params(deepcopy(raw)))
    raw["agents"]["agent1"]["assessment"] = {"seed": 500, "games": 10}
    params = Params(raw)
    changed = {name for name, key in stage_keys(params).items() if before[name] != key}
    assert changed == {"assess@agent1", "verdict"}
    assert [assessment_of(params, agent).seed for agent in ("agent1", "agent2")] == [500, 0]
    assert [assessed_share(params, agent, "rise")[0] for agent in ("agent1", "agent2")] == [10, 24]


def test_a_large_study_s_rows_declare_no_params_and_still_depend_on_theirs():
    def stages():
        dag.write_dag(describe(Params.load()))
        return read_yaml(paths.DAG)["stages"]

    assert stages()["saliency_rise"]["do"]["params"] == ["methods.rise.settings"]
    presets.apply_preset("full")
    for kind in ("saliency", "deletion"):
        stage = stages()[f"{kind}_rise"]["do"]
        assert "params" not in stage and paths.key(f"{kind}_rise@${{item}}").as_posix() in stage["deps"]


def test_the_default_params_fit_on_two_screens():
    assert len(QUICK.splitlines()) <= 80


def test_a_black_box_is_refused_for_lrp_before_any_work():
    Path("boxed.py").write_text("def act(x):\n    return x[:, 0, 0]\n")
    Path("params.yaml").write_text(
        "agents: {box: {file: 'boxed:act', game: {rom: breakout}}}\nmethods: {lrp: {agents: [box]}}"
    )
    with pytest.raises(InputError, match="lists box: lrp needs the agent's operations"):
        check()


def test_stages_depend_on_the_code_that_decides_their_numbers_and_no_other(monkeypatch):
    def files(*modules, without=()):
        found = library_files(*modules, without=without)
        return " ".join(f"<{file.relative_to(LIBRARY).with_suffix('').as_posix()}>" for file in found)

    for module in ("pipeline.agent_stages", "pipeline.verdict_stage", "methods.references"):
        monkeypatch.setattr(f"atari_saliency.{module}.library_digest", files)
    monkeypatch.setattr(evaluation_stages, "measuring_digest", partial(files, without=STATISTICS))
    edited("  a3c_breakout:", "  mine: {file: models/pretrained/agent1}\n  a3c_breakout:")
    code = {name: set(re.findall(r"<([\w/]+)>", str(key))) for name, key in stage_keys(Params.load()).items()}

    def packages(stage):
        return {file.partition("/")[0] for file in code[stage]}

    measuring = [f"{stage}@agent2" for stage in ("record_episode", "saliency_lrp", "deletion_lrp", "assess")]
    for stage in ("train_agent1", "train_mine", *measuring):
        assert {"core/runtime", "core/files", "environments/atari/emulator"} <= code[stage]
        assert not {"reports", "pipeline", "auditing"} & packages(stage) and "core/statistics" not in code[stage]
        assert any("importers" in file for file in code[stage]) == (stage == "train_mine")
    assert "methods" not in packages("train_agent1") and "training" not in packages("deletion_lrp@agent2")
    assert not any("twins" in file or "rise" in file for file in code["deletion_lrp@agent2"])
    assert {"methods/lrp", "methods/rise", "methods/masking/folding"} <= code["assess@agent2"]
    assert {"reports/pictures", "reports/verdict/page", "core/statistics", "evaluation/twins/test"} <= code["verdict"]


@pytest.mark.parametrize("name", sorted(file.stem for file in (ROOT / "presets").glob("*.yaml")))
def test_each_preset_is_valid_has_an_estimate_and_can_be_undone(name, cli):
    edited("  lead_in", "  idle_limit: 777  # mine\n  lead_in")
    text = Path("params.yaml").read_text()
    Path("params.yaml").write_text(text.replace("  gradcam: {", "  gradcam: {settings: {relu: true}, "))
    mine = read_yaml(Path("params.yaml"))
    Path("docs/results/full").mkdir(parents=True)
    Path("docs/results/full/params.yaml").touch()
    said = cli("preset", name).out
    assert "hours" in said or "minutes" in said
    if name == "entry":
        with pytest.raises(InputError, match="no method lists an agent; add one"):
            check()
    elif name == "benchmark_entry":
        with pytest.raises(InputError, match="no method under `methods` is assessed on it; add one"):
            check()
    else:
        check()
    assert "idle_limit: 777  # mine" in Path("params.yaml").read_text()
    assert Path("params.yaml").read_text().startswith(f"# The `{name}` preset")
    Path("params.yaml").write_text(Path("params.yaml").read_text().replace("# The `", "# My own `"))
    presets.apply_preset("quick")
    assert read_yaml(Path("params.yaml")) == mine
    assert Path("params.yaml").read_text().startswith("# My own `")


def test_a_preset_keeps_the_users_entries_that_share_a_name_with_another_presets():
    text = QUICK.replace("\nagents:\n", "\nagents:\n  dqn_pong: {file: my_pong.zip}\n")
    text = text.replace("\nmethods:\n", "\nmethods:\n  rise_centred: {method: rise, settings: {output: centred}}\n")
    Path("params.yaml").write_text(text)
    mine = read_yaml(Path("params.yaml"))
    presets.apply_preset("full")
    presets.apply_preset("quick")
    assert read_yaml(Path("params.yaml")) == mine


def test_the_thesis_presets_hold_the_thesis_settings():
    presets.apply_preset("thesis_training")
    params = Params.load()
    rise, recipes = params.method("rise").settings, [params.recipe(agent).training for agent in ("agent1", "agent2")]
    assert (
        rise["masks"],
        rise["estimator"],
        protocol_of(params, None).games,
        protocol_of(params, None).wait_frames,
    ) == (
        8000,
        "plain",
        1,
        0,
    )
    assert [(r.steps, r.dueling, r.life_loss_ends_bootstrap) for r in recipes] == [
        (30_000_000, False, False),
        (30_000_000, False, True),
    ]
    assert len(planned(params)) == 17
