"""An import as a block, so that checking params and making the agent's folder load the model only once."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from atari_saliency.core.errors import InputError
from atari_saliency.core.plugins import is_entry
from atari_saliency.core.settings import Json
from atari_saliency.environments.gym.spec import is_own_code
from atari_saliency.experiments.interface import Block
from atari_saliency.importers.imported import Imported
from atari_saliency.importers.options import ImportOptions
from atari_saliency.importers.trial_games import settled_by_play
from atari_saliency.results.agent_files import AgentFiles


@dataclass(frozen=True)
class ImportAgent(Block[AgentFiles]):
    source: str
    """A model file, or a `module:function` entry."""
    game: Json
    options: ImportOptions
    contents: str
    """A digest of the user's files behind it."""
    where: str = field(compare=False)
    """Its place in params.yaml, for errors."""

    returns = AgentFiles
    cache_folder = "imports"
    urgent = True

    @property
    def volatile(self) -> bool:
        return is_entry(self.source) or is_entry(self.game.get("preprocess")) or is_own_code(self.game.get("env"))

    def run(self) -> AgentFiles:
        try:
            imported = settled_by_play(Imported(self.source, self.game, self.options))
        except InputError as error:
            in_params = str(error).replace("--game breakout", "game: {rom: breakout}")
            raise type(error)(in_params).at(self.where) from None
        with tempfile.TemporaryDirectory() as folder:
            imported.save(Path(folder))
            return AgentFiles.of(Path(folder), imported.describe())
