"""The agent folder: agent.json, the weights, and a card that vouches for both. Needs no TensorFlow."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from atari_saliency.agents.spec import Access, AgentSpec, Graph, Layer, Level
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import check_version, checksum, files_in, read_json, write_json
from atari_saliency.core.migrations import LATER_DESCRIPTION_KEYS, LATER_GAME_KEYS, with_later_keys, without_later_keys
from atari_saliency.core.own_code import is_own_entry
from atari_saliency.core.records import Array
from atari_saliency.core.settings import Json

FORMAT = 1
DESCRIPTION, WEIGHTS, CARD, CURVE = "agent.json", "weights.safetensors", "card.json", "curve.csv"
CHECKPOINTS = "checkpoints"
LEVELS = {
    "graph": Level.LAYERS,
    "keras": Level.GRADIENTS,
    **dict.fromkeys(("torch", "sb3", "lerobot"), Level.OPERATIONS),
}
LARGE_MODEL = 256 << 20
"""The weights of a model with more bytes than this are never copied."""
RESTORE = "restore the folder with `git checkout` or `dvc checkout`, or make it again"


def write_description(folder: Path, spec: AgentSpec, model: Json) -> None:
    """Write an agent folder's description."""
    description = {"format": FORMAT, "spec": spec.plain(), "model": model}
    write_json(folder / DESCRIPTION, without_later_keys(description, LATER_DESCRIPTION_KEYS))


def write_graph(folder: Path, spec: AgentSpec, graph: Graph, dtype: type = np.float32) -> None:
    """Write a graph's description and its weights into an agent folder."""
    layers = [layer.model_dump(mode="json", exclude_defaults=True) for layer in graph.layers]
    model = {"kind": "graph", "file": WEIGHTS, "layers": layers, "scores": graph.scores, "value": graph.value}
    write_description(folder, spec, model)
    (folder / WEIGHTS).write_bytes(save({key: array.astype(dtype) for key, array in graph.weights.items()}))


def read_description(folder: Path) -> tuple[AgentSpec, Json]:
    """Return an agent folder's spec, and what it says about the model."""
    path = folder / DESCRIPTION
    description = read_json(path, RESTORE)
    if not isinstance(description, dict) or not {"format", "spec", "model"} <= description.keys():
        raise InputError(f"{path} does not describe an agent; {RESTORE}")
    check_version(path, description["format"], FORMAT)
    description = with_later_keys(description, LATER_DESCRIPTION_KEYS)
    return AgentSpec.parse(description["spec"], f"{path}: spec"), description["model"]


def _layers(folder: Path, model: Json) -> list[Layer]:
    return [Layer.parse(layer, f"{folder / DESCRIPTION}: layers") for layer in model["layers"]]


def read_graph(folder: Path) -> Graph:
    """Read the graph of an agent folder that holds one."""
    _, model = read_description(folder)
    try:
        weights = {key: array.astype(np.float32) for key, array in load((folder / WEIGHTS).read_bytes()).items()}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{folder / WEIGHTS} is missing or cut ({one_line(error)}); {RESTORE}") from None
    return Graph(_layers(folder, model), dict(sorted(weights.items())), model["scores"], model["value"])


def read_level(folder: Path) -> tuple[Level, str]:
    """Return how much of the agent methods will see, and why not more."""
    _, model = read_description(folder)
    level = Level[model["level"].upper()] if "level" in model else LEVELS.get(model["kind"], Level.OUTPUTS)
    return level, model.get("limit", "")


def read_access(folder: Path) -> Access:
    """Return what a method may use of a folder's agent, without loading it."""
    spec, model = read_description(folder)
    of_graph = [layer.function or layer.kind for layer in _layers(folder, model)] if "layers" in model else None
    return Access.of(spec, *read_level(folder), model.get("kinds", of_graph))


def model_bytes(folder: Path) -> int:
    """Return the size of the file that holds the agent's model, or 0 if it has none."""
    name = read_description(folder)[1].get("file")
    return (folder / name).stat().st_size if name else 0


def checkpoint_folders(folder: Path) -> list[Path]:
    """Return the checkpoints that a training kept, the earliest first. Each is an agent folder, named by its step."""
    return sorted(
        (checkpoint for checkpoint in (folder / CHECKPOINTS).glob("*/") if checkpoint.name.isdecimal()),
        key=lambda checkpoint: int(checkpoint.name),
    )


def own_entries(folder: Path) -> list[str]:
    """Return the user's `module:function` entries that the agent runs while it plays."""
    spec, model = read_description(folder)
    return [*filter(is_own_entry, [model.get("entry", "")]), *spec.game.own_entries]


def agent_checksum(folder: Path) -> str:
    """Return the checksum of the files that make up the agent."""
    _, model = read_description(folder)
    files = [folder / name for name in (DESCRIPTION, model.get("file")) if name]
    if missing := [file for file in files if not file.is_file()]:
        raise InputError(f"{missing[0]} is missing; {RESTORE}")
    return checksum(*files)


def write_card(folder: Path, **facts: Any) -> None:
    """Write the agent's card, with these facts and the folder's checksum."""
    write_json(folder / CARD, {"format": FORMAT, **facts, "checksum": agent_checksum(folder)})


def read_card(folder: Path) -> Json:
    """Return the card, after checking that the folder's files are the ones that it describes."""
    card = read_json(folder / CARD, RESTORE)
    if not isinstance(card, dict) or card.get("checksum") != agent_checksum(folder):
        raise InputError(f"the files in {folder} are cut or changed: they do not match its {CARD}; {RESTORE}")
    check_version(folder / CARD, card.get("format"), FORMAT)
    for run in card.get("runs", []):
        run["params"] = with_later_keys(run["params"], {"game": LATER_GAME_KEYS})
    return card


@dataclass(frozen=True)
class AgentFiles:
    """The files of an agent folder, as the result of a job."""

    contents: dict[str, Array]
    """The bytes of each file, by its name."""
    note: str = ""
    """What to tell the user about it."""

    @classmethod
    def of(cls, folder: Path, note: str = "") -> "AgentFiles":
        """Read an agent folder, with its checkpoints."""
        kept = files_in(folder / CHECKPOINTS)
        files = [*(file for file in sorted(folder.iterdir()) if file.is_file()), *kept]
        return cls({file.relative_to(folder).as_posix(): np.fromfile(file, np.uint8) for file in files}, note)

    def write(self, folder: Path) -> None:
        """Write the files into a folder."""
        for name, content in self.contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.tobytes())
