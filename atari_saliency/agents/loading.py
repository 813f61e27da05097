"""Open an agent folder of any kind."""

from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.importers.foreign import Signature
from atari_saliency.agents.importers.imported import live_agent

_last: dict[tuple[Path, str], Agent] = {}


def load_folder(folder: Path) -> Agent:
    """The folder's agent, after checking it against its card. Loading it again reuses its traced graphs."""
    key = folder.resolve(), storage.read_card(folder)["checksum"]
    if key not in _last:
        _last.clear()
        _last[key] = _load(folder)
    return _last[key]


def _load(folder: Path) -> Agent:
    spec, model = storage.read_description(folder)
    if model["kind"] == "graph":
        return Agent.from_graph(spec, storage.read_graph(folder))
    source = folder / model["file"] if "file" in model else model["entry"]
    return live_agent(model["kind"], source, Signature.parse(model["signature"], str(folder)), spec, model["limit"])
