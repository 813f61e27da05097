"""Open an agent folder of any kind."""

from functools import lru_cache
from pathlib import Path

from atari_saliency.agents import storage
from atari_saliency.agents.agent import Agent
from atari_saliency.core.files import files_in
from atari_saliency.core.plugins import resolve

FOREIGN_LOADER = "atari_saliency.importers.sources:load_foreign"
"""Named, not imported: results on an agent that is a plain graph must not depend on the importers."""
KEPT_AGENTS = 2

_loaded: dict[tuple[Path, str], Agent] = {}


@lru_cache(maxsize=KEPT_AGENTS)
def _checksum(folder: Path, _stamps: object) -> str:
    """Every block loads its agent, and hashing the weights can take longer than the block."""
    return storage.read_card(folder)["checksum"]


def load_folder(folder: Path, anew: bool = False) -> Agent:
    """The folder's agent, after checking it against its card. Unless `anew`, loading it again reuses its graphs."""
    stamps = tuple((file, file.stat().st_size, file.stat().st_ctime_ns) for file in files_in(folder))
    key = folder.resolve(), _checksum(folder.resolve(), stamps)
    _loaded[key] = _loaded.pop(key) if key in _loaded and not anew else _load(folder)
    _loaded[key].checksum = key[1]
    for outdated in list(_loaded)[:-KEPT_AGENTS]:
        del _loaded[outdated]
    return _loaded[key]


def _load(folder: Path) -> Agent:
    spec, model = storage.read_description(folder)
    if model["kind"] == "graph":
        return Agent.from_graph(spec, storage.read_graph(folder))
    return resolve(FOREIGN_LOADER)(folder)
