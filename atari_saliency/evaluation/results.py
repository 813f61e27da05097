"""What one method earned on one agent, and what it was measured on and with."""

from collections.abc import Collection, Mapping
from typing import Any, Self

from atari_saliency.agents.references import AgentIdentity
from atari_saliency.core.own_code import changed_files
from atari_saliency.core.records import Record, ResultFile
from atari_saliency.core.settings import Json
from atari_saliency.methods.references import MethodIdentity, Versions
from atari_saliency.methods.registry import BUILT_IN, canonical

UNLISTED = "(not listed)"
"""Stands among the files of a result from before they were listed. Nothing can show that such code is the same."""
BEFORE_FILLS: dict[str, Json] = {
    "protocol": {"fill": "grey", "merge_actions": False},
    "assessment": {"fills": ["grey"], "merge_actions": False},
}
"""By section of params.yaml, how results were measured before it had these keys."""


class Provenance(Record):
    """Each track adds the settings under which it measured."""

    agent: AgentIdentity
    method: MethodIdentity
    versions: Versions
    """Of the tests that it holds."""

    def other_version(self, tests: Mapping[str, int]) -> str | None:
        """What in it is not of today's version, if anything."""
        methods = {name: method.version for name, method in BUILT_IN.items()}
        return other_version(self.versions, tests) or other_version(self.method.versions, methods)

    def stale_against(self, wanted: "Provenance") -> str | None:
        """Why it is not what a run here would give. Only a run finds the user's files, so `wanted` lists none."""
        for part, files in (("agent", self.agent.files), ("method", self.method.files)):
            if UNLISTED in files or changed_files(files):
                return f"its {part} has changed since"
        if self.agent.checksum != wanted.agent.checksum:
            return "its agent has changed since"
        left_out: dict[str, bool | set[str]] = {"agent": True, "method": {"files"}}
        return _difference(*(each.model_dump(mode="json", exclude=left_out) for each in (self, wanted)))  # type: ignore[arg-type]


def other_version(found: Mapping[str, int], current: Mapping[str, int]) -> str | None:
    unlike = (name for name, version in found.items() if current.get(name, version) != version)
    return next((f"version {found[name]} of {name}, where this release has {current[name]}" for name in unlike), None)


def _difference(found: object, wanted: object, key: tuple[str, ...] = ()) -> str | None:
    if found == wanted:
        return None
    if isinstance(found, dict) and isinstance(wanted, dict):
        reasons = (_difference(found.get(part), wanted.get(part), (*key, part)) for part in {**found, **wanted})
        return next(filter(None, reasons), None)
    return f"it was made with {'.'.join(key)} = {found}, not {wanted}"


def with_listed_files(identity: Json) -> Json:
    """A stored agent's or method's identity from when one digest stood for the user's files."""
    rest = {key: value for key, value in identity.items() if key != "code"}
    return {**rest, "files": {UNLISTED: identity["code"]} if identity.get("code") else {}}


def with_versions(provenance: Json, tests: list[str]) -> Json:
    """A stored provenance from before there were versions, which makes them all the first."""
    method = with_listed_files(provenance["method"])
    method["versions"] = dict.fromkeys(_built_in_parts(method["name"], method["settings"]), 1)
    if method["name"] in ("gradcam", "guided_gradcam"):
        method["settings"] = {**method["settings"], "layer": -1}
    agent = with_listed_files(provenance["agent"])
    return {**provenance, "agent": agent, "method": method, "versions": dict.fromkeys(tests, 1)}


def _built_in_parts(name: str, settings: Json) -> list[str]:
    if name != "fusion":
        return [name] if name in BUILT_IN else []
    parts = {"first": "lrp", "second": "rise"}
    named = [
        (canonical(settings.get(key, usual)), settings.get(f"{key}_settings") or {}) for key, usual in parts.items()
    ]
    return [name, *(inner for part in named for inner in _built_in_parts(*part))]


class MethodResult(ResultFile):
    """All that one method earned on one agent in one track."""

    provenance: Provenance
    samples: int | None
    passes: float

    def seeds(self) -> list[int]:
        """Of the games on which the method was measured."""
        return [game.seed for game in self.games]

    def on_seeds(self, seeds: Collection[int]) -> Self:
        return self.model_copy(update={"games": [game for game in self.games if game.seed in seeds]})


Results = dict[str, dict[str, Any]]
"""One track's MethodResults, by agent and then by the name of the method's row."""
