"""params.yaml, validated. Every stage reads it through here."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import model_validator

from atari_saliency.agents import storage
from atari_saliency.agents.importers.live_model import ImportOptions
from atari_saliency.agents.importers.sources import further_files, is_lerobot_policy
from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import SHIPPED
from atari_saliency.core.code import path_digest
from atari_saliency.core.errors import InputError, NotFoundError, unknown
from atari_saliency.core.own_code import is_entry, local_source
from atari_saliency.core.settings import Json, Settings
from atari_saliency.environments.atari.settings import implied_by_name, rom_id
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.gym.making import own_entries_in
from atari_saliency.methods.interface import Method
from atari_saliency.methods.references import MethodRef
from atari_saliency.methods.registry import canonical, find_method
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.yaml_files import flattened, read_yaml
from atari_saliency.training.recipes import RECIPES, AnyRecipe

NAME = re.compile(r"[^\W\d_][\w-]{0,63}")
"""Names become folders, stage names and shell words."""
ACTOR_CRITIC_VIEW = {"size": 80, "resize": "area", "stack": 1, "max_pool": True}


class _Section(Settings):
    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, values: Any) -> Any:
        """A key with nothing after it is null to YAML, and empty to its author."""
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}


class AgentEntry(_Section):
    """An agent in params.yaml, with either a recipe (`mode`, `training`) or a `file` (`options`, `files`)."""

    game: Json = {}
    mode: Literal["shipped", "continue", "scratch"] | None = None
    training: Json = {}
    file: str | None = None
    env: str | None = None
    """In place of `game`: a Gymnasium id, or a `module:function` that builds the wrapped environment."""
    data: str | None = None
    """In place of either: the path of recordings."""
    player: str | None = None
    others: str | dict[str, str] | None = None
    """For a PettingZoo `env`, the model's own player, and the models or functions that play the others."""
    options: Json = {}
    protocol: Json = {}
    assessment: Json = {}
    """What differs from the study's, as for `protocol`."""
    files: tuple[str, ...] = ()

    @property
    def view(self) -> Json:
        """All that says where the agent's observations come from."""
        return self.game | self.model_dump(include={"env", "data", "player", "others"}, exclude_none=True)

    @property
    def other_players(self) -> list[str]:
        """The models or functions in `others`."""
        return list(self.others.values()) if isinstance(self.others, dict) else list(filter(None, [self.others]))

    @property
    def is_trained_here(self) -> bool:
        return self.mode in ("continue", "scratch")


class MethodEntry(_Section):
    """A row of `methods` in params.yaml."""

    method: str | None = None
    """The built-in name or the `module:function`, where the row is a variant or a user's own method."""
    agents: tuple[str, ...] = ()
    settings: Json = {}
    deletion: Json = {}
    assessment: Json = {}
    files: tuple[str, ...] = ()


class VerdictEntry(_Section):
    """The section `verdict` of params.yaml."""

    title: str = "A study of saliency maps"
    borrow: bool = False
    focus: str | None = None


class _Listed(_Section):
    agents: tuple[str, ...] = ()


class _Top(_Section):
    protocol: Json = {}
    recording: Json = {}
    verdict: Json = {}
    assessment: Json = {}
    audit: Json = {}
    agents: dict[Any, Any] = {}
    methods: dict[Any, Any] = {}


@dataclass(frozen=True)
class Recipe:
    """The environment and the training of an agent that the study trains."""

    game: AtariSpec
    training: AnyRecipe

    def plain(self) -> Json:
        """Return both as JSON."""
        return {"game": self.game.plain(), "training": self.training.plain()}


class Params:
    """A study's params.yaml, checked."""

    def __init__(self, raw: Any) -> None:
        if not isinstance(raw, dict):
            raise InputError(f"{paths.PARAMS} holds no keys; restore it from git, or copy presets/quick.yaml over it")
        top = _Top.parse(raw, "")
        self.raw: Json = raw
        self._found: dict[str, Method] = {}
        self.digest = cache(path_digest)
        """Every result of an agent has the digest of its weights in its key."""
        self.sections = top
        self.verdict = VerdictEntry.parse(top.verdict, "verdict")
        self.agents = {name: AgentEntry.parse(entry, f"agents.{name}") for name, entry in _named(top.agents, "agents")}
        self.methods = {
            name: MethodEntry.parse(entry, f"methods.{name}") for name, entry in _named(top.methods, "methods")
        }
        for name, agent in self.agents.items():
            self._refuse_mixed_kinds(name, agent)
        for name, method in self.methods.items():
            self.refuse_bad_list(f"methods.{name}.agents", method.agents)
        if self.verdict.focus and self.verdict.focus not in self.methods:
            raise unknown("method", self.verdict.focus, self.methods).at("verdict.focus")

    @classmethod
    def load(cls) -> "Params":
        """Read params.yaml in the current folder."""
        return cls(read_yaml(paths.PARAMS))

    @staticmethod
    def _refuse_mixed_kinds(name: str, agent: AgentEntry) -> None:
        if name.casefold() == paths.PRETRAINED.name:
            raise InputError(f"agents.{name}: {paths.PRETRAINED} holds the shipped agents; choose another name")
        if name.casefold() == SHIPPED.name:
            raise InputError(f"agents.{name}: {SHIPPED} holds the shipped states; choose another name")
        if agent.file and (agent.mode or agent.training):
            raise InputError(f"agents.{name} has a file and a recipe; remove `file`, or `mode` and `training`")
        if not agent.file and (own := sorted(agent.view.keys() - agent.game.keys())):
            raise InputError(f"agents.{name} has `{own[0]}`, but our trainers are for Atari; give the agent's `file`")
        if not agent.file and (not agent.mode or agent.options):
            raise InputError(
                f"agents.{name} needs either `mode` (shipped, continue or scratch), or `file` with its `options`"
            )

    def _refuse_unknown_agents(self, where: str, names: Any) -> None:
        for name in names:
            if name not in self.agents:
                raise InputError(f"{where}: {unknown('agent', name, self.agents)}")

    def refuse_bad_list(self, where: str, agents: tuple[str, ...]) -> None:
        """Refuse a list that names an unknown agent, or one twice."""
        self._refuse_unknown_agents(where, agents)
        if len(set(agents)) < len(agents):
            raise InputError(f"{where} names an agent twice; remove one")

    def agents_of(self, section: str) -> list[str]:
        """Return the agents that `assessment` or `audit` lists."""
        listed = _Listed.parse({"agents": getattr(self.sections, section).get("agents")}, section).agents
        self.refuse_bad_list(f"{section}.agents", listed)
        return list(listed)

    def written(self, section: str, agent: str | None = None) -> Json:
        """Return a section's values as they are written, with the agent's own in their place and without `agents`."""
        values = getattr(self.sections, section) | (getattr(self.agent(agent), section, {}) if agent else {})
        return {
            key: value for key, value in values.items() if key != "agents" or section not in ("assessment", "audit")
        }

    def agent(self, name: str) -> AgentEntry:
        """Return an agent's entry."""
        if name not in self.agents:
            raise unknown("agent", name, self.agents)
        return self.agents[name]

    def recipe(self, name: str) -> Recipe:
        """Return how an agent is trained."""
        entry = self.agent(name)
        where = f"agents.{name}"
        algorithm = str(entry.training.get("algorithm", "double_dqn")).lower()
        if algorithm not in RECIPES:
            raise InputError(f"{where}.training.algorithm: {unknown('algorithm', algorithm, RECIPES)}")
        environment = AtariSpec.parse(
            {**(ACTOR_CRITIC_VIEW if algorithm == "actor_critic" else {}), **entry.game}, f"{where}.game"
        )
        if isinstance(environment.size, tuple):
            raise InputError(f"{where}.game.size: our trainers need square frames; give one number, such as 84")
        if algorithm == "double_dqn" and (environment.size % 4 or environment.size < 36):
            raise InputError(
                f"{where}.game.size: the Q-network needs a multiple of 4 from 36 up, not {environment.size}"
            )
        implied = {key: value for key, value in implied_by_name(environment.rom).items() if key not in entry.game}
        environment = environment.model_copy(update={**implied, "rom": rom_id(environment.rom)})
        return Recipe(environment, RECIPES[algorithm].parse(entry.training, f"{where}.training"))

    def import_options(self, name: str) -> ImportOptions:
        """Return how an agent's file is read."""
        return ImportOptions.parse(self.agent(name).options, f"agents.{name}.options")

    def method(self, name: str) -> Method:
        """Return the method of a row, with its settings."""
        if name not in self.methods:
            raise unknown("method", name, self.methods)
        entry = self.methods[name]
        try:
            meant = canonical(entry.method or name)
        except InputError as error:
            hint = "" if entry.method else " (a variant or an own method needs a `method:` key)"
            raise InputError(f"methods.{name}: {error}{hint}") from None
        if name not in self._found:
            self._found[name] = find_method(meant, entry.settings, f"methods.{name}.settings")
        return self._found[name]

    def method_ref(self, name: str) -> MethodRef:
        """Return the method of a row as a job names it."""
        return MethodRef.of(self.method(name), _existing(self.methods[name].files, f"methods.{name}"))

    def method_sources(self, name: str) -> list[Path]:
        """Return the user's files that params name for a method. The stage `probe` finds the others."""
        reference = self.method_ref(name)
        return [*_entry_files(reference.own_entries), *reference.declared]

    def for_agent(self, where: str, values: Json, agent: str | None) -> Json:
        """Any value may be a mapping by agent; an agent that it leaves out gets the default."""
        chosen = {}
        for key, value in values.items():
            if isinstance(value, dict):
                self._refuse_unknown_agents(f"{where}.{key}", value)
                value = value.get(agent)
            if value is not None:
                chosen[key] = value
        return chosen

    def present(self, *keys: str) -> list[str]:
        """Return those of these dotted keys that are set. DVC refuses a missing param, and ours are all optional."""
        written = {path[:end] for path in flattened(self.raw) for end in range(1, len(path) + 1)}
        return [key for key in keys if tuple(key.split(".")) in written]

    def agent_folder(self, name: str) -> Path | None:
        """Return the agent's `file`, if that is an agent folder already."""
        file = self.agent(name).file
        is_folder = file and not is_entry(file) and Path(file).is_dir() and not is_lerobot_policy(Path(file))
        return Path(str(file)) if is_folder else None

    def agent_entries(self, name: str) -> list[str]:
        """Return the user's `module:function` entries that build or run the agent."""
        entry = self.agent(name)
        if folder := self.agent_folder(name):
            return storage.own_entries(folder)
        named = (entry.file, entry.game.get("preprocess"), *entry.other_players)
        return [*(str(each) for each in named if is_entry(each)), *own_entries_in(entry.env)]

    def agent_files(self, name: str) -> list[Path]:
        """Return the files that an agent's `files` lists."""
        return _existing(self.agent(name).files, f"agents.{name}")

    def agent_sources(self, name: str) -> list[Path]:
        """Return the user's files that params name for an agent. The stage `check` finds the others."""
        entry = self.agent(name)
        models = [each for each in (entry.file, *entry.other_players) if each and not is_entry(each)]
        weights = [str(file) for model in models for file in (model, *further_files(Path(model)))]
        weights += filter(None, [self.import_options(name).checkpoint, entry.data])
        code = [*_entry_files(self.agent_entries(name)), *self.agent_files(name)]
        return list(dict.fromkeys([*code, *_existing(weights, f"agents.{name}")]))

    def agent_ref(self, name: str) -> AgentRef:
        """Return the agent in models/ as a job names it."""
        return AgentRef.of_folder(paths.agent(name), self.agent_files(name))


def _named(section: dict[Any, Any], where: str) -> Iterator[tuple[str, Any]]:
    by_file_name: dict[str, str] = {}
    for name, entry in section.items():
        if not isinstance(name, str) or not NAME.fullmatch(name):
            raise InputError(
                f"{where}: {name!r} cannot name a stage; use up to 64 letters, digits, _ and -, starting with a letter"
            )
        twin = by_file_name.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
        if twin != name:
            raise InputError(f"{where}: {twin} and {name} would share their files on macOS and Windows; rename one")
        yield name, {} if entry is None else entry


def _entry_files(entries: Sequence[str]) -> list[Path]:
    return list(dict.fromkeys(filter(None, map(local_source, entries))))


def _existing(names: Sequence[str], where: str) -> list[Path]:
    for file in map(Path, names):
        if not file.exists():
            if ".." in file.parts and paths.is_temporary_experiment():
                raise InputError(f"{where}: {file} lies outside the study, and this is a copy; give its absolute path")
            raise NotFoundError(f"{where}: there is no {file}; give its path from the study's folder")
    return list(map(Path, names))
