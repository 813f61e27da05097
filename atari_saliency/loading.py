"""Find the agent that a user names, or import their model as one."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from atari_saliency.agents import storage
from atari_saliency.agents.importers.imported import PLAYER_KEYS, Imported
from atari_saliency.agents.importers.live_model import ImportOptions
from atari_saliency.agents.importers.sources import Source, is_lerobot_policy, is_model
from atari_saliency.agents.importers.trial_episodes import checked_import
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.own_code import is_entry
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.pipeline.agents import find_agent_folder

AGENT_SETTINGS = ("env", "data", *PLAYER_KEYS, *AtariSpec.model_fields, *ImportOptions.model_fields)


def _say_what_is_done(name: str, doing: str) -> None:
    print(f"reading {name}: {doing}", file=sys.stderr)


def import_agent(source: Source, game: str | None, settings: Mapping[str, Any]) -> Imported:
    """Import a model.

    `settings` mixes the keys of an agent's `game` and `options`, and its `env` or `data`, as in params.yaml.
    """
    settings = {key: str(value) if isinstance(value, Path) else value for key, value in settings.items()}
    for key in settings:
        if key not in AGENT_SETTINGS:
            raise unknown("setting", key, AGENT_SETTINGS)
    view = {key: value for key, value in settings.items() if key not in ImportOptions.model_fields}
    options = ImportOptions.parse({key: value for key, value in settings.items() if key not in view}, "")
    imported = checked_import(source, {**view, "rom": game} if game else view, options, _say_what_is_done)
    print(imported.describe(), file=sys.stderr)
    return imported


def agent_folder(source: Source, game: str | None, settings: Mapping[str, Any]) -> Path | None:
    """Return the folder that an agent's name or a path stands for, or None for what has to be imported."""
    if is_model(source) or is_entry(source):
        return None
    if not isinstance(source, str | Path):
        raise InputError(f"{source!r} is no agent; give a name, a path, a model or a function")
    path = Path(source)
    if is_lerobot_policy(path):
        return None
    is_meant_as_path = path.exists() and (isinstance(source, Path) or (path.is_file() and bool(game or settings)))
    is_bare_name = str(source) == path.name and not path.suffix and not is_meant_as_path
    if is_bare_name and not (path / storage.DESCRIPTION).exists():
        path = find_agent_folder(path.name)
        if Path(source).exists():
            print(f"./{source} holds no agent, so this is the shipped or the study's own {path.name}", file=sys.stderr)
    if path.is_dir() and not (path / storage.DESCRIPTION).exists():
        raise InputError(f"the folder {source} holds no {storage.DESCRIPTION}; name the model's file inside it")
    if path.is_dir() and (game or settings.keys() - {"data"}):
        raise InputError(f"{source} carries its own environment and preprocessing; leave those settings out")
    return path if path.is_dir() else None
