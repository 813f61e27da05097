"""params.yaml, validated. Every stage reads it through here."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from atari_saliency.agents import storage
from atari_saliency.agents.importers.options import ImportOptions
from atari_saliency.agents.importers.sources import further_files
from atari_saliency.core.code import files_digest
from atari_saliency.core.errors import InputError, NotFoundError, unknown
from atari_saliency.core.plugins import is_entry, local_source
from atari_saliency.core.settings import Json, Settings, Whole
from atari_saliency.experiments.references import MethodRef
from atari_saliency.experiments.shipped import FOLDER as SHIPPED
from atari_saliency.games.names import implied_by_name, rom_id
from atari_saliency.games.spec import GameSpec
from atari_saliency.methods.interface import Method
from atari_saliency.methods.registry import canonical, find_method
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.yaml_files import read_yaml
from atari_saliency.results.assessment import AssessmentPlan
from atari_saliency.results.protocol import DeletionPlan, Protocol, RecordingPlan
from atari_saliency.results.provenance import AgentIdentity
from atari_saliency.training.recipes import RECIPES, AnyRecipe

NAME = re.compile(r"[^\W\d_][\w-]{0,63}")
"""Names become folders, stage names and shell words."""
ACTOR_CRITIC_VIEW = {"size": 80, "resize": "area", "stack": 1, "max_pool": True}


class _Section(Settings):
    @classmethod
    def _read(cls, key: str, value: Any) -> Any:
        # A key with nothing after it is null to YAML, and empty to its author.
        return cls.model_fields[key].default if value is None else super()._read(key, value)


class AgentEntry(_Section):
    """Either a recipe (`mode`, `training`) or a `file` (`options`, `files`)."""

    game: Json = {}
    mode: Literal["shipped", "continue", "scratch"] | None = None
    training: Json = {}
    file: str | None = None
    options: Json = {}
    protocol: Json = {}
    assessment: Json = {}
    """What differs from the study's, as for `protocol`."""
    files: tuple[str, ...] = ()

    @property
    def is_trained_here(self) -> bool:
        return self.mode in ("continue", "scratch")


class MethodEntry(_Section):
    method: str | None = None
    """For a variant or a user's own method: the built-in name or the `module:function`."""
    agents: tuple[str, ...] = ()
    settings: Json = {}
    deletion: Json = {}
    assessment: Json = {}
    files: tuple[str, ...] = ()


class VerdictEntry(_Section):
    title: str = "A study of saliency maps"
    borrow: bool = False
    focus: str | None = None


class AssessmentEntry(_Section):
    agents: tuple[str, ...] = ()


class MethodAssessment(Settings):
    games: Whole


class _Top(_Section):
    protocol: Json = {}
    recording: Json = {}
    verdict: Json = {}
    assessment: Json = {}
    agents: dict[Any, Any] = {}
    methods: dict[Any, Any] = {}


@dataclass(frozen=True)
class Recipe:
    game: GameSpec
    training: AnyRecipe

    def plain(self) -> Json:
        return {"game": self.game.plain(), "training": self.training.plain()}


class Params:
    def __init__(self, raw: Any) -> None:
        if not isinstance(raw, dict):
            raise InputError(f"{paths.PARAMS} holds no keys; restore it from git, or copy presets/quick.yaml over it")
        top = _Top.parse(raw, "")
        self.raw: Json = raw
        self._found: dict[str, Method] = {}
        self.protocol = Protocol.parse(top.protocol, "protocol")
        self.recording = RecordingPlan.parse(top.recording, "recording")
        self.verdict = VerdictEntry.parse(top.verdict, "verdict")
        self.agents = {name: AgentEntry.parse(entry, f"agents.{name}") for name, entry in _named(top.agents, "agents")}
        self.methods = {
            name: MethodEntry.parse(entry, f"methods.{name}") for name, entry in _named(top.methods, "methods")
        }
        listing = {key: value for key, value in top.assessment.items() if key == "agents"}
        self.assessed_agents = AssessmentEntry.parse(listing, "assessment").agents
        self.assessment = AssessmentPlan.parse({k: v for k, v in top.assessment.items() if k != "agents"}, "assessment")
        self._refuse_bad_list("assessment.agents", self.assessed_agents)
        for name, agent in self.agents.items():
            self._refuse_mixed_kinds(name, agent)
            self.protocol_of(name)
            self.assessment_of(name)
        for name, method in self.methods.items():
            self._refuse_bad_list(f"methods.{name}.agents", method.agents)
        if self.verdict.focus and self.verdict.focus not in self.methods:
            raise unknown("method", self.verdict.focus, self.methods).at("verdict.focus")

    @classmethod
    def load(cls) -> "Params":
        return cls(read_yaml(paths.PARAMS))

    @staticmethod
    def _refuse_mixed_kinds(name: str, agent: AgentEntry) -> None:
        if name.casefold() == paths.PRETRAINED.name:
            raise InputError(f"agents.{name}: {paths.PRETRAINED} holds the shipped agents; choose another name")
        if name.casefold() == SHIPPED.name:
            raise InputError(f"agents.{name}: {SHIPPED} holds the shipped states and twins; choose another name")
        if agent.file and (agent.mode or agent.training):
            raise InputError(f"agents.{name} has a file and a recipe; remove `file`, or `mode` and `training`")
        if not agent.file and (not agent.mode or agent.options):
            raise InputError(
                f"agents.{name} needs either `mode` (shipped, continue or scratch), or `file` with its `options`"
            )

    def _refuse_unknown_agents(self, where: str, names: Any) -> None:
        for name in names:
            if name not in self.agents:
                raise InputError(f"{where}: {unknown('agent', name, self.agents)}")

    def _refuse_bad_list(self, where: str, agents: tuple[str, ...]) -> None:
        self._refuse_unknown_agents(where, agents)
        if len(set(agents)) < len(agents):
            raise InputError(f"{where} names an agent twice; remove one")

    def protocol_of(self, agent: str | None) -> Protocol:
        own = self.agent(agent).protocol if agent else {}
        return Protocol.parse(self.protocol.plain() | own, f"agents.{agent}.protocol") if own else self.protocol

    def assessment_of(self, agent: str | None) -> AssessmentPlan:
        own = self.agent(agent).assessment if agent else {}
        return AssessmentPlan.parse(self.assessment.plain() | own, f"agents.{agent}.assessment")

    def agent(self, name: str) -> AgentEntry:
        if name not in self.agents:
            raise unknown("agent", name, self.agents)
        return self.agents[name]

    def rows(self) -> list[tuple[str, str]]:
        """(agent, method) for every closed-loop row that params list."""
        return [(agent, name) for agent in self.agents for name, entry in self.methods.items() if agent in entry.agents]

    def methods_on(self, agent: str) -> list[str]:
        return [name for name, entry in self.methods.items() if agent in entry.agents]

    def recipe(self, name: str) -> Recipe:
        entry = self.agent(name)
        where = f"agents.{name}"
        algorithm = entry.training.get("algorithm", "double_dqn")
        if not isinstance(algorithm, str) or algorithm not in RECIPES:
            raise InputError(f"{where}.training.algorithm: {unknown('algorithm', algorithm, RECIPES)}")
        game = GameSpec.parse(
            {**(ACTOR_CRITIC_VIEW if algorithm == "actor_critic" else {}), **entry.game}, f"{where}.game"
        )
        if isinstance(game.size, tuple):
            raise InputError(f"{where}.game.size: our trainers need square frames; give one number, such as 84")
        if algorithm == "double_dqn" and (game.size % 4 or game.size < 36):
            raise InputError(f"{where}.game.size: the Q-network needs a multiple of 4 from 36 up, not {game.size}")
        implied = {key: value for key, value in implied_by_name(game.rom).items() if key not in entry.game}
        game = game.model_copy(update={**implied, "rom": rom_id(game.rom)})
        return Recipe(game, RECIPES[algorithm].parse(entry.training, f"{where}.training"))

    def import_options(self, name: str) -> ImportOptions:
        return ImportOptions.parse(self.agent(name).options, f"agents.{name}.options")

    def method(self, name: str) -> Method:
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
        return MethodRef.of(self.method(name), self.method_sources(name))

    def _for_agent(self, where: str, values: Json, agent: str | None) -> Json:
        """Any value may be a mapping by agent; an agent that it leaves out gets the default."""
        chosen = {}
        for key, value in values.items():
            if isinstance(value, dict):
                self._refuse_unknown_agents(f"{where}.{key}", value)
                value = value.get(agent)
            if value is not None:
                chosen[key] = value
        return chosen

    def plan(self, name: str, agent: str | None) -> DeletionPlan:
        where = f"methods.{name}.deletion"
        given = self.methods[name].deletion
        for key in given.keys() - DeletionPlan.model_fields.keys():
            raise unknown("key", key, DeletionPlan.model_fields).at(where)
        most = self.protocol_of(agent).games
        plan = DeletionPlan.parse({"games": most, **self._for_agent(where, given, agent)}, where)
        if agent and plan.games > most:
            raise InputError(
                f"{where}.games is {plan.games}, but the baselines play only {most}; lower it, or raise protocol.games"
            )
        return plan

    def assessed_games(self, name: str, agent: str | None) -> int:
        """How many of the assessment's games the method gets. With 0 it is left out."""
        where = f"methods.{name}.assessment"
        given = self._for_agent(where, self.methods[name].assessment, agent)
        most = self.assessment_of(agent).games
        return min(MethodAssessment.parse({"games": most, **given}, where).games, most)

    def assessed_methods(self, agent: str) -> list[str]:
        """Those that params ask for. Some may need more of the agent than it shows."""
        return [name for name in self.methods if agent in self.assessed_agents and self.assessed_games(name, agent)]

    def agent_folder(self, name: str) -> Path | None:
        """The agent's `file`, if that is an agent folder already."""
        file = self.agent(name).file
        return Path(file) if file and not is_entry(file) and Path(file).is_dir() else None

    def agent_code(self, name: str) -> list[Path]:
        """The user's files that the agent runs or reads while it plays."""
        entry = self.agent(name)
        folder = self.agent_folder(name)
        entries = storage.own_entries(folder) if folder else [entry.file, entry.game.get("preprocess")]
        return _own_files(entries, entry.files, f"agents.{name}")

    def agent_sources(self, name: str) -> list[Path]:
        """All of the user's files behind an agent."""
        file = self.agent(name).file
        weights = [file, *map(str, further_files(Path(file)))] if file and not is_entry(file) else []
        if checkpoint := self.import_options(name).checkpoint:
            weights.append(checkpoint)
        return list(dict.fromkeys([*self.agent_code(name), *_own_files([], tuple(weights), f"agents.{name}")]))

    def agent_identity(self, name: str) -> AgentIdentity:
        """Of the folder in models/, with the user's code as it is now."""
        checksum = storage.read_card(paths.agent(name))["checksum"]
        return AgentIdentity(checksum=checksum, code=files_digest(self.agent_code(name)))

    def method_sources(self, name: str) -> list[Path]:
        entries = [part.name for part in self.method(name).with_parts]
        return _own_files(entries, self.methods[name].files, f"methods.{name}")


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


def _own_files(entries: Sequence[Any], further: tuple[str, ...], where: str) -> list[Path]:
    files = [*filter(None, (local_source(entry) for entry in entries if is_entry(entry))), *map(Path, further)]
    for file in files:
        if not file.exists():
            raise NotFoundError(f"{where}: there is no {file}; give its path from the study's folder")
    return list(dict.fromkeys(files))
