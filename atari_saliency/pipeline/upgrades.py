"""Bring the files that `init` copied into a study up to this release, leaving the user's edits alone."""

import ast
from importlib.util import find_spec
from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.core.code import files_digest
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import checksum, files_in, write_bytes
from atari_saliency.core.locations import LIBRARY, TEMPLATE
from atari_saliency.execution.keys import block_key
from atari_saliency.experiments.trained_agent import TrainAgent
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import training_of
from atari_saliency.pipeline.params import Params
from atari_saliency.results.agent_files import AgentFiles
from atari_saliency.results.records import encode
from atari_saliency.results.store import Store

RELEASED_SCRIPTS = {
    "check.py": "af47e80f3244a2cd",
    "deletion.py": "72da3e40a848dcbf",
    "record.py": "41db123668836380",
    "saliency.py": "9228e555bc1ce3aa",
    "train.py": "68a9c1d3e9a8364d",
    "verdict.py": "02b4f20019f0bef8",
}
"""The digests of the stage scripts of release 0.1."""


def _imports_a_removed_module(script: Path) -> bool:
    try:
        tree = ast.parse(script.read_bytes())
    except SyntaxError:
        return False
    modules = [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    try:
        return any(find_spec(module) is None for module in modules if module.startswith(f"{LIBRARY.name}."))
    except ModuleNotFoundError:
        return True


def _keep_finished_trainings(params: Params) -> None:
    """Release 0.1 had no store. Without this, the new dvc.yaml would train its agents again."""
    for name, entry in params.agents.items():
        folder = paths.agent(name)
        if not entry.is_trained_here or not (folder / storage.CARD).exists():
            continue
        try:
            card = storage.read_card(folder)
            training = training_of(params, name)
        except InputError:
            continue
        sources = [file for path in params.agent_sources(name) for file in files_in(path)]
        *earlier, last = card.get("runs") or [{}]
        same_run = last.get("params") == training.params and earlier == training.start_card["runs"]
        if same_run and card.get("sources") == (checksum(*sources) if sources else None):
            Store.from_environment().put(block_key(TrainAgent.of(training)), encode(AgentFiles, AgentFiles.of(folder)))


def upgrade_study(params: Params) -> list[str]:
    """Returns what the user should know."""
    scripts = {paths.SCRIPTS / file.name: file for file in sorted((TEMPLATE / paths.SCRIPTS).glob("*.py"))}
    outdated = [script for script in scripts if script.exists() and _imports_a_removed_module(script)]
    if outdated:
        _keep_finished_trainings(params)
    notes = []
    for script, current in scripts.items():
        if not script.exists() or files_digest([script]) == RELEASED_SCRIPTS.get(script.name):
            notes.append(f"{'Replaced' if script.exists() else 'Wrote'} {script}")
            write_bytes(script, current.read_bytes())
        elif script in outdated:
            notes.append(
                f"You edited {script}, so it stays, but it imports modules that this release no longer has. Replace "
                f"those imports and its `main` by `from atari_saliency import run_stage` and "
                f'`run_stage("{script.stem}")`, and put your own steps before or after that call.'
            )
    for template in (TEMPLATE / paths.PLOT_TEMPLATES).glob("*.json"):
        if not (paths.PLOT_TEMPLATES / template.name).exists():
            write_bytes(paths.PLOT_TEMPLATES / template.name, template.read_bytes())
    return notes
