"""Make the agent folders under models/: from the shipped ones, by training, or from a user's file."""

import shutil
from pathlib import Path
from typing import Any

from atari_saliency.agents import storage
from atari_saliency.agents.importers.imported import Imported
from atari_saliency.agents.spec import Level
from atari_saliency.entries import is_entry
from atari_saliency.errors import InputError
from atari_saliency.files import checksum, read_csv, replacing
from atari_saliency.games.emulator import Game
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.curves import write_curve
from atari_saliency.pipeline.dag import files_in
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.yaml_files import differences
from atari_saliency.training.run import Training

STORED_LEVELS = {"graph": Level.LAYERS, "keras": Level.GRADIENTS}


def _shipped_card(params: Params, name: str) -> dict[str, Any]:
    """The card of models/pretrained/<name>, if the agent's params fit it in its mode."""
    folder, recipe, mode = paths.PRETRAINED / name, params.recipe(name), params.agent(name).mode
    if not folder.is_dir():
        raise InputError(f"agents.{name}.mode is {mode}, but there is no {folder}; use `mode: scratch`")
    card = storage.read_card(folder)
    changed = differences(card["runs"][-1]["params"], recipe.plain())
    if mode == "continue":
        changed = [item for item in changed if item[0].startswith("game.") or item[0] == "training.algorithm"]
        if not changed and recipe.training.steps <= card["step"]:
            raise InputError(
                f"agents.{name} already has {card['step']:,} steps; raise training.steps above that to continue"
            )
    if changed:
        key, shipped, wanted = changed[0]
        modes = "`mode: scratch`" if mode == "continue" else "`mode: continue` or `mode: scratch`"
        raise InputError(
            f"agents.{name}.{key} is {wanted}, but the shipped agent had {shipped}; restore it, or train with {modes}"
        )
    return card


def _imported(params: Params, name: str) -> Imported:
    entry = params.agent(name)
    try:
        return Imported(str(entry.file), entry.game, params.import_options(name))
    except InputError as error:
        raise InputError(f"agents.{name}: {str(error).replace('--game breakout', 'game: {rom: breakout}')}") from None


def _folder(params: Params, name: str) -> Path | None:
    """The agent's `file`, if that is an agent folder already."""
    entry = params.agent(name)
    if not entry.file or is_entry(entry.file) or not Path(entry.file).is_dir():
        return None
    if entry.game or entry.options:
        raise InputError(
            f"agents.{name}: the folder {entry.file} carries its own settings; remove `game` and `options`"
        )
    if Path(entry.file).resolve() == paths.agent(name).resolve():
        raise InputError(
            f"agents.{name}: DVC overwrites {paths.agent(name)}; move the folder, to agents/{name} for one"
        )
    return Path(entry.file)


def inspect(params: Params, name: str) -> tuple[Level, str]:
    """Check that the agent can be made. Returns how much of it methods will see, and why not more."""
    if folder := _folder(params, name):
        storage.read_card(folder)
        model = storage.read_description(folder)[1]
        return STORED_LEVELS.get(model["kind"], Level.OUTPUTS), model.get("limit", "")
    if params.agent(name).file:
        agent = _imported(params, name).agent
        return agent.level, agent.limit
    if params.agent(name).mode == "scratch":
        Game(params.recipe(name).game).reset(0)
    else:
        _shipped_card(params, name)
    return Level.LAYERS, ""


def _training(params: Params, name: str) -> Training:
    recipe, start = params.recipe(name), paths.PRETRAINED / name if params.agent(name).mode == "continue" else None
    return Training(recipe.game, recipe.training, paths.store(), start)


def make_agent(params: Params, name: str) -> None:
    entry, out = params.agent(name), paths.agent(name)
    if entry.mode in ("shipped", "continue"):
        _shipped_card(params, name)
    if entry.mode in ("continue", "scratch"):
        _training(params, name).run(out)
    else:
        with replacing(out) as folder:
            if source := _folder(params, name) if entry.file else paths.PRETRAINED / name:
                shutil.copytree(source, folder, copy_function=shutil.copyfile)
            else:
                imported = _imported(params, name)
                print(imported.describe())
                imported.save(folder)
    # The card names the user's code, so that editing it changes the folder and reruns all that follows.
    if sources := [file for path in params.agent_sources(name) for file in files_in(path)]:
        storage.write_card(out, **{**storage.read_card(out), "sources": checksum(*sources)})
    if not entry.file:
        curve = [row for row in read_csv(out / storage.CURVE) if row["score"]]
        write_curve(paths.training_curve(name), ("step", "score", "evaluation"), curve or [{"step": 0}])


def ship(params: Params, name: str) -> dict[str, Any]:
    """Put the agent's best checkpoint, finished or not, into models/pretrained. Returns its card."""
    if params.agent(name).file:
        raise InputError(f"{name} comes from a file; only agents that were trained here can be shipped")
    training, out = _training(params, name), paths.PRETRAINED / name
    if training.has_checkpoint:
        training.export(out)
    elif paths.agent(name).is_dir() and storage.read_card(paths.agent(name))["runs"][-1]["params"] == training.params:
        with replacing(out) as folder:
            shutil.copytree(paths.agent(name), folder, copy_function=shutil.copyfile)
    else:
        raise InputError(f"no training of {name} with these params was found; run `dvc repro train_{name}` first")
    return storage.read_card(out)
