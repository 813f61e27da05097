"""The commands that set up and run a study."""

import shlex
import subprocess
from argparse import Namespace

from atari_saliency.commands.params_table import print_params
from atari_saliency.jobs.store import Store, size_of
from atari_saliency.pipeline import agents, audit_stage, paths, presets
from atari_saliency.pipeline.agents import ship_evaluation_states
from atari_saliency.pipeline.dag import write_dag, write_missing_files
from atari_saliency.pipeline.init import init_study
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.released_trainings import adopt_released_training
from atari_saliency.pipeline.running import run_study
from atari_saliency.pipeline.stage_graph import describe, has_methods


def _update_files(params: Params) -> bool:
    """Whether dvc.yaml had to change."""
    changed = write_dag(describe(params))
    for file in write_missing_files():
        print(f"Wrote {file}")
    return changed


def dag(_: Namespace) -> None:
    print("Wrote dvc.yaml" if _update_files(Params.load()) else "dvc.yaml is up to date")


def run(_: Namespace) -> None:
    params = Params.load()
    if _update_files(params):
        print("Wrote dvc.yaml")
    if status := run_study(params):
        raise SystemExit(status)
    print("\nTo go on, edit params.yaml and run this again.")
    if has_methods(params):
        print(f"\nThe whole verdict is in {paths.REPORT}.\n\n{paths.VERDICT_TEXT.read_text('utf-8')}", end="")
    if params.agents_of("audit"):
        print(f"\nThe whole audit is in {audit_stage.PAGE}.\n\n{audit_stage.ANSWER.read_text('utf-8')}", end="")


def init(arguments: Namespace) -> None:
    init_study(arguments.folder)
    print(f"Created a study. Run it with:\n  cd {shlex.quote(str(arguments.folder))}\n  atari-saliency run")


def _git_can_restore(*files: object) -> bool:
    names = list(map(str, files))
    checks = (["ls-files", "--error-unmatch", "--", *names], ["diff", "--quiet", "--", *names])
    return not any(subprocess.run(["git", *check], capture_output=True, check=False).returncode for check in checks)


def preset(arguments: Namespace) -> None:
    name = arguments.name.lower()
    undo = "; `git checkout params.yaml dvc.yaml` undoes it" if _git_can_restore(paths.PARAMS, paths.DAG) else ""
    print_params(presets.apply_preset(name), "before", name)
    _update_files(Params.load())
    print(f"\n{presets.description(name)}\nRun it with `atari-saliency run`{undo}.")


def store(arguments: Namespace) -> None:
    kept = Store.from_environment()
    if arguments.clear or arguments.clear_all:
        kept.clear(trainings=arguments.clear_all)
    held = kept.holdings()
    print(f"The store is in {kept.folder}. It keeps up to {kept.limit / 1e9:g} GB of finished work.")
    print(f"Games and maps: {size_of(held.measurements) / 1e6:,.1f} MB")
    print(f"Finished trainings: {size_of(held.trainings) / 1e6:,.1f} MB")
    print(f"Unfinished trainings and TensorBoard's curves: {size_of(held.checkpoints) / 1e6:,.1f} MB")


def ship(arguments: Namespace) -> None:
    if arguments.assessment:
        folder = ship_evaluation_states(Params.load(), arguments.agent)
        print(f"Shipped the states on which {arguments.agent} is assessed to {folder}")
        return
    params = Params.load()
    if params.agent(arguments.agent).is_trained_here:
        adopt_released_training(params, arguments.agent)
    card = agents.ship(params, arguments.agent)
    print(
        f"Shipped step {card['step']:,}, which scores {card['score']['mean']}, to {paths.PRETRAINED / arguments.agent}"
    )
