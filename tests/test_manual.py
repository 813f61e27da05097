"""The manual's examples, taken from its pages and run as they stand."""

import json
import re
import shlex
import sys

import pytest
import stable_baselines3 as sb3
import torch
from chase import spaces_only
from helpers import ROOT, edit, example, measured, page, run
from PIL import Image

from atari_saliency.agents.importers.live_model import ImportOptions
from atari_saliency.auditing.parts import AuditPlan
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.evaluation.closed_loop.protocol import DeletionPlan, Protocol, RecordingPlan
from atari_saliency.evaluation.results import AssessmentPlan
from atari_saliency.methods.registry import BUILT_IN, find_method
from atari_saliency.pipeline.params import AgentEntry, MethodEntry, VerdictEntry
from atari_saliency.pipeline.yaml_files import parse_yaml, yaml_text
from atari_saliency.training.recipes import RECIPES

SMALL = """
protocol: {percentages: [2], games: 6, step_limit: 250}
recording: {games: 1, steps: 20, spread: 2, clip: 2, random_games: 1}
agents: {agent2: {file: models/pretrained/agent2}}
methods: {}
"""


@pytest.mark.slow
@pytest.mark.long
def test_an_own_agent_and_an_own_method_get_rows_and_rerun_when_edited(tmp_path):
    run("atari-saliency", "init", tmp_path, cwd=ROOT)
    params = parse_yaml(SMALL, "")
    for name, file in (("own-agents.md", "my_agent.py"), ("own-methods.md", "my_method.py")):
        (tmp_path / file).write_text(example(name, file))
        for section, entries in parse_yaml(example(name, "params.yaml"), name).items():
            params[section].update(entries)
    params["methods"]["occlusion"]["deletion"] = {"games": 1}
    params["methods"]["times_input"]["files"] = ["a ${b}.txt"]
    (tmp_path / "a ${b}.txt").write_text("DVC must not take this name for a param.")
    (tmp_path / "params.yaml").write_text(yaml_text(params))
    run("atari-saliency", "run", cwd=tmp_path)
    assert not any(measured(run("dvc", "repro", "--force", cwd=tmp_path).stdout)), "each stage finds its blocks"
    verdict = json.loads((tmp_path / "metrics/verdict.json").read_text())
    assert verdict["follower"]["occlusion"]["auc"] < 0.5
    assert verdict["agent2"]["times_input"]["auc_high"] < 1
    assert verdict["agent2"]["times_input"]["passes"] == 1

    edit(tmp_path / "my_method.py", "np.abs(maps)", "maps**2")
    stale = json.loads(run("dvc", "status", "--json", cwd=tmp_path).stdout)
    assert stale.keys() == {
        "check",
        "probe@agent2",
        "probe@follower",
        "saliency_times_input@agent2",
        "deletion_times_input@agent2",
    }
    edit(tmp_path / "my_agent.py", "gap, 3", "gap, 4")
    said = run("atari-saliency", "publish", "mine", cwd=tmp_path, check=False).stdout
    assert "occlusion.json is stale: my_agent.py has changed" in said
    assert "times_input.json is stale: my_method.py has changed" in said
    assert "train_follower" in json.loads(run("dvc", "status", "--json", cwd=tmp_path).stdout)


@pytest.mark.slow
@pytest.mark.long
def test_the_manuals_method_enters_the_benchmark_with_or_without_continuous_actions(tmp_path):
    run("atari-saliency", "init", tmp_path, cwd=ROOT)
    run("atari-saliency", "preset", "benchmark_entry", cwd=tmp_path)
    (tmp_path / "my_method.py").write_text(example("own-methods.md", "my_method.py"))
    params = parse_yaml((tmp_path / "params.yaml").read_text(), "")
    agents = params["assessment"]["agents"] = ["dqn_pong", "ppo_door_key", "cloned_car_racing"]
    params["agents"] = {name: params["agents"][name] for name in agents}
    params["methods"] = {"mine": {"method": "my_method:gradient_times_input", "assessment": {"games": 5}}}
    params["verdict"]["focus"] = "mine"
    (tmp_path / "params.yaml").write_text(yaml_text(params))
    said = " ".join(run("atari-saliency", "run", cwd=tmp_path).stdout.split())
    assert "Over 3 agents" in said and "mine is number" in said

    edit(tmp_path / "my_method.py", ", continuous=True", "")
    said = " ".join(run("atari-saliency", "run", cwd=tmp_path).stdout.split())
    assert "Left out on cloned_car_racing, since it does not declare `continuous=True`" in said
    assert "Over 2 agents" in said and "mine is number" in said


@pytest.mark.slow
@pytest.mark.long
def test_a_pytorch_agent_and_a_pytorch_method_that_learns_enter_a_study_with_two_workers(tmp_path):
    """The agent has a layer that cannot be rewritten, so that each worker runs the module itself."""
    run("atari-saliency", "init", tmp_path, cwd=ROOT)
    network = example("own-agents.md", "my_network.py")
    (tmp_path / "my_network.py").write_text(network.replace("functional.elu", "functional.mish"))
    (tmp_path / "my_learner.py").write_text(example("own-methods.md", "my_learner.py"))
    exec(network, names := {})
    torch.manual_seed(0)
    torch.save(names["build"]().state_dict(), tmp_path / "pong.tar")
    params = {
        "assessment": {"agents": ["pong"], "games": 2, "steps": 30, "states": 2, "plants": []},
        **parse_yaml(example("own-agents.md", "params.yaml, for the module"), ""),
        **parse_yaml(example("own-methods.md", "params.yaml, for the learner"), ""),
    }
    params["agents"]["pong"]["options"]["input_max"] = 1
    params["methods"] |= {"gradcam": {}, "lrp": {}}
    (tmp_path / "params.yaml").write_text(yaml_text(params))
    run("atari-saliency", "run", cwd=tmp_path, ATARI_SALIENCY_WORKERS="2")
    rows = json.loads((tmp_path / "metrics/verdict.json").read_text())["pong"]
    assert rows.keys() == {"predicted", "gradcam"}
    assert (rows["predicted"]["passes"], rows["predicted"]["fitting_passes"]) == (0, 512)
    assert 0 < rows["gradcam"]["decisions"] < 1

    torch.save(names["build"]().state_dict(), tmp_path / "pong.tar")
    assert "train_pong" in json.loads(run("dvc", "status", "--json", cwd=tmp_path).stdout)


@pytest.mark.slow
@pytest.mark.long
def test_the_tutorials_commands_run_as_they_stand(tmp_path, monkeypatch, cli):
    """With an untrained network, and a detector that hardly learns: test_twins.py has the real ones."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("atari_saliency.evaluation.twins.detector.ROUND", 1)
    monkeypatch.setenv("ATARI_SALIENCY_STORE", str(tmp_path / "store"))
    sb3.DQN("CnnPolicy", spaces_only(), buffer_size=1, seed=0).save("my_dqn.zip")
    commands = re.findall(r"```sh\natari-saliency (.*)\n```", page("tutorial.md"))
    brief = {"assess": ["--games", 1], "audit": ["--games", 5, "--steps", 40]}
    said = [cli(*shlex.split(command), *brief.get(command.split()[0], [])).out for command in commands]
    assert "opponent" in said[4] and "DoorKey" in said[5]
    assert "A random policy gets" in " ".join(said[0].split()) and "verified_gradients" in said[1]
    assert "a life" in said[2] and "From step 1705, with RIGHT played once" in " ".join(said[3].split())
    assert all((tmp_path / name).stat().st_size < 10e6 for name in ("report.html", "game.html", "what_if.html"))


@pytest.mark.slow
@pytest.mark.long
def test_the_python_example_draws_and_ranks(tmp_path):
    (tmp_path / "study.py").write_text(example("python.md", "study.py"))
    said = run(sys.executable, "study.py", cwd=tmp_path).stdout
    assert len(re.findall(r"(?m)^vanilla_gradients  .*\d\.\d\d to +\d\.\d\d", said)) == 2, said
    assert Image.open(tmp_path / "maps.png").width > 300
    assert "random_foreground" in (tmp_path / "curves.html").read_text()


@pytest.mark.slow
def test_the_readmes_example_assesses_and_audits_a_policy(tmp_path):
    (tmp_path / "signals.py").write_text(example("shortcuts.md", "signals.py"))
    (tmp_path / "my_env.py").write_text("from signals import Signals\n\nmake = Signals\n")
    exec(example("shortcuts.md", "signals.py"), names := {})
    sb3.PPO("MlpPolicy", names["Signals"](), seed=0).save(tmp_path / "ppo.zip")
    (tmp_path / "my_policy.py").write_text(example("../README.md", "my_policy.py"))
    said = run(sys.executable, "my_policy.py", cwd=tmp_path).stdout
    assert "deeplift_centred_usual" in said and "The audit covers 32 whole episodes" in " ".join(said.split())


@pytest.mark.parametrize(
    ("name", "models"),
    [
        (
            "params.md",
            [
                AssessmentPlan,
                AuditPlan,
                VerdictEntry,
                Protocol,
                RecordingPlan,
                DeletionPlan,
                AgentEntry,
                MethodEntry,
                AtariSpec,
            ],
        ),
        ("training.md", list(RECIPES.values())),
        ("own-agents.md", [ImportOptions]),
    ],
)
def test_every_key_is_documented(name, models):
    assert [key for model in models for key in model.model_fields if f"`{key}`" not in page(name)] == []


def test_every_method_and_setting_is_documented():
    words = {word for name in BUILT_IN for word in (name, *find_method(name).settings)}
    assert [word for word in words if f"`{word}`" not in page("methods.md")] == []
