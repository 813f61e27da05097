"""params.yaml, the generated dvc.yaml and the presets, without running DVC."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT

from atari_saliency.core.errors import InputError
from atari_saliency.pipeline import dag, presets
from atari_saliency.pipeline.checking import check_study
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.yaml_files import read_yaml

QUICK = (ROOT / "presets/quick.yaml").read_text()


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("params.yaml").write_text(QUICK)
    Path("models").mkdir()
    Path("models/pretrained").symlink_to(ROOT / "models/pretrained")
    dag.write_dag(Params.load())


def edited(old, new):
    assert old in QUICK
    Path("params.yaml").write_text(QUICK.replace(old, new, 1))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("protocol:", "protocl:", "unknown key 'protocl'; did you mean 'protocol'"),
        ("step_limit:", "steplimit:", "protocol: unknown key 'steplimit'"),
        ("games: 10", "games: ten", "protocol.games: must be a valid integer, not 'ten'"),
        ("[0.3, 2, 10]", "[0.3, 200]", "protocol.percentages.1: must be less than or equal to 100"),
        ("[0.3, 2, 10]", "[]", "list at least one"),
        ("masks: 128, cells", "maks: 128, cells", "methods.rise.settings: unknown key 'maks'"),
        ("relu: false", "relu: off", "methods.gradcam.settings.relu: must be a valid boolean, not 'off'"),
        ("  gradcam:", "  gradcan:", "did you mean 'gradcam'"),
        ("agents: [agent2]", "agents: [agent_2]", "unknown agent 'agent_2'; did you mean 'agent2'"),
        ("agents: [agent2]", "agents: agent2", "must be a list"),
        ("agents: [agent2]", "agents: [agent2, agent2]", "twice"),
        ("games: 2, block", "games: 20, block", "raise protocol.games"),
        ("games: 2, block", "games: {agent9: 2}, block", "unknown agent 'agent9'"),
        ("offline_checks: []", "offline_checks: [insert]", "'insertion'"),
        ("  lrp_epsilon:", "  lrp $(x):", "cannot name a stage"),
        ("  lrp_epsilon:", "  lrp_mine:", "run `atari-saliency dag`"),
        ("  lrp_epsilon:", "  lrp:", "duplicate key"),
        ("mode: shipped", "mode: ship", "'shipped', 'continue' or 'scratch'"),
        ("rom: breakout", "rom: brakeout", "did you mean 'breakout'"),
        ("batch: 64", "batch: 32", "agents.agent1.training.batch is 32, .* `mode: continue` or `mode: scratch`"),
        (
            "mode: shipped\n    game: {rom: breakout, serve: FIRE",
            "mode: scratch\n    game: {rom: breakout, serve: JUMP",
            "no action 'JUMP'",
        ),
        ("borrow: false", "borrow: true", "there is no run in docs/results"),
        ("seed: 0", "seed: [0", "line"),
        pytest.param(QUICK, "", "params.yaml holds no keys", id="empty"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(old, new, words):
    edited(old, new)
    with pytest.raises(InputError, match=words) as caught:
        check_study(Params.load())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "encode", [lambda text: text.replace("\n", "\r\n").encode(), lambda text: text.encode("utf-8-sig")]
)
def test_params_saved_on_windows_read_the_same(encode):
    clean = Params.load().raw
    Path("params.yaml").write_bytes(encode(QUICK))
    assert Params.load().raw == clean
    check_study(Params.load())


def test_numbers_in_scientific_notation_are_numbers():
    edited(
        "steps: 4000000\n      life_loss_ends_bootstrap: false\n      learning_rate: 2.5e-4",
        "steps: 4e6\n      learning_rate: 1e-5",
    )
    recipe = Params.load().recipe("agent1").training
    assert (recipe.steps, recipe.learning_rate) == (4_000_000, 0.00001)


def test_lists_and_values_leave_the_dag_alone():
    edited("agents: []", "agents: [agent1, a3c_breakout]")
    check_study(Params.load())
    edited("masks: 128", "masks: 64")
    assert not dag.write_dag(Params.load())


def test_a_black_box_is_refused_for_lrp_before_any_work():
    Path("boxed.py").write_text("def act(x):\n    return x[:, 0, 0]\n")
    Path("params.yaml").write_text(
        "agents: {box: {file: 'boxed:act', game: {rom: breakout}}}\nmethods: {lrp: {agents: [box]}}"
    )
    with pytest.raises(InputError, match="lists box: lrp needs the agent's layers"):
        check_study(Params.load())


def test_stages_depend_on_their_own_methods_code_only():
    shutil.copytree(ROOT / "atari_saliency", "atari_saliency")
    stages = dag.stages(Params.load())

    def method_files(stage):
        return {Path(dep).stem for dep in stages[stage]["do"]["deps"] if "/methods/" in dep}

    assert method_files("saliency_lrp_epsilon") == {"interface", "lrp"}
    assert {"fusion", "lrp", "rise", "perturbation", "blur"} <= method_files("deletion_fusion")
    assert "gradients" in method_files("saliency_gradcam")


@pytest.mark.parametrize("name", sorted(file.stem for file in (ROOT / "presets").glob("*.yaml")))
def test_each_preset_is_valid_has_an_estimate_and_can_be_undone(name, cli):
    edited("idle_limit: 1000", "idle_limit: 777  # mine")
    mine = read_yaml(Path("params.yaml"))
    Path("docs/results/full").mkdir(parents=True)
    Path("docs/results/full/params.yaml").touch()
    said = cli("preset", name).out
    assert "hours" in said or "minutes" in said
    if name == "entry":
        with pytest.raises(InputError, match="no method lists an agent; add one"):
            check_study(Params.load())
    else:
        check_study(Params.load())
    assert "idle_limit: 777  # mine" in Path("params.yaml").read_text()
    assert Path("params.yaml").read_text().startswith(f"# The `{name}` preset")
    Path("params.yaml").write_text(Path("params.yaml").read_text().replace("# The `", "# My own `"))
    presets.apply_preset("quick")
    assert read_yaml(Path("params.yaml")) == mine
    assert Path("params.yaml").read_text().startswith("# My own `")


def test_the_thesis_presets_hold_the_thesis_settings():
    presets.apply_preset("thesis_training")
    params = Params.load()
    rise, recipes = params.method("rise").settings, [params.recipe(agent).training for agent in ("agent1", "agent2")]
    assert (rise["masks"], rise["estimator"], params.protocol.games, params.protocol.wait_frames) == (
        8000,
        "plain",
        1,
        0,
    )
    assert [(r.steps, r.dueling, r.life_loss_ends_bootstrap) for r in recipes] == [
        (30_000_000, False, False),
        (30_000_000, False, True),
    ]
    assert len(params.rows()) == 17
