"""Read a study as it stood at a git revision or a DVC experiment, refusing results that are stale there."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.code import contents_digest
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import LIBRARY
from atari_saliency.core.own_code import changed_files
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.registry import TRACKS
from atari_saliency.evaluation.results import MethodResult, Results
from atari_saliency.evaluation.track import Track
from atari_saliency.pipeline import audit_stage, paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stage_graph import stage_params
from atari_saliency.pipeline.yaml_files import differences, parse_yaml

WORKSPACE = "workspace"
NOT_THE_USERS = (paths.SCRIPTS, Path(LIBRARY.name), paths.CHECKED, paths.PROBED)


def _md5(contents: bytes) -> str:
    return hashlib.md5(contents, usedforsecurity=False).hexdigest()


class Revision:
    def __init__(self, name: str) -> None:
        from dvc.api import DVCFileSystem
        from dvc.exceptions import DvcException

        self.name = name
        try:
            self._git = None if name == WORKSPACE else DVCFileSystem(rev=name)
            written = parse_yaml(self._read(paths.PARAMS), f"{name}:{paths.PARAMS}")
        except DvcException as error:
            raise InputError(
                f"cannot open {name} ({one_line(error)}); name a git revision, an experiment or `workspace`"
            ) from None
        try:
            self.params = Params(written)
        except InputError as error:
            raise error.at(name) from None
        lock = parse_yaml(self._read(paths.LOCK), f"{name}:{paths.LOCK}")
        if not isinstance(lock, dict) or not isinstance(lock.get("stages"), dict):
            raise InputError(f"{name}:{paths.LOCK} lists no stages; restore it from git, or delete it and run again")
        self._stages: Json = lock["stages"]
        self._md5s: dict[str, str | None] = {}

    def _contents(self, path: Path) -> bytes | None:
        """None unless it is a file, and at a revision one that git keeps."""
        if self._git is None:
            return path.read_bytes() if path.is_file() else None
        inside = not path.is_absolute() and ".." not in path.parts
        is_kept = inside and self._git.isfile(path.as_posix()) and not self._git.isdvc(path.as_posix())
        return self._git.cat_file(path.as_posix()) if is_kept else None

    def _read(self, path: Path) -> bytes:
        if (contents := self._contents(path)) is None:
            raise InputError(f"{self.name} has no {path}; run `dvc repro` there and commit the results")
        return contents

    def results(self) -> dict[Track, Results]:
        found: dict[Track, Results] = {track: {} for track in TRACKS}
        for track in TRACKS:
            for agent, method in track.planned(self.params):
                if result := self._result(track, agent, method):
                    found[track].setdefault(agent, {})[method] = result
        return found

    def _result(self, track: Track, agent: str, method: str) -> MethodResult | None:
        """None for a method that needs more than the agent shows."""
        stages = track.stages_behind(agent, method)
        made = self.current_outputs(agent, stages, method)
        path = paths.result(track.committed, agent, method)
        if digest := made.get(paths.result(track.made, agent, method).as_posix()):
            if _md5(self._read(path)) != digest:
                raise self._stale(f"verdict has not run since {stages[-1]}")
        else:
            self.current_outputs(agent, ["verdict"])
        if self._contents(path) is None:
            return None
        result = track.parse(self._json(path), path)
        if changed := self._changed(result.provenance.agent.files | result.provenance.method.files):
            raise self._stale(f"{changed[0]} has changed since {stages[-1]} ran")
        return result

    def audits(self) -> dict[str, AuditResult]:
        found = {}
        for agent in audit_stage.agents(self.params):
            self.current_outputs(agent, [audit_stage.NAME])
            path = audit_stage.RESULTS / f"{agent}.json"
            found[agent] = AuditResult.parse(self._json(path), path)
            if changed := self._changed(found[agent].agent.files):
                raise self._stale(f"{changed[0]} has changed since audit ran")
        return found

    def _json(self, path: Path) -> Any:
        try:
            return json.loads(self._read(path))
        except (json.JSONDecodeError, UnicodeError):
            raise InputError(f"{self.name}:{path} is no file of results; restore it, or run `dvc repro`") from None

    def _changed(self, files: dict[str, str]) -> list[str]:
        if self._git is None:
            return changed_files(files)
        kept = {label: contents for label in files if (contents := self._contents(Path(label))) is not None}
        return [label for label, contents in kept.items() if contents_digest(Path(label), contents) != files[label]]

    @cached_property
    def _from_params(self) -> dict[str, str]:
        return {path.as_posix(): _md5(contents) for path, contents in stage_params(self.params).items()}

    def _md5_of_source(self, path: str) -> str | None:
        if path not in self._md5s:
            is_users = not any(map(Path(path).is_relative_to, NOT_THE_USERS))
            contents = self._contents(Path(path)) if is_users else None
            self._md5s[path] = None if contents is None else _md5(contents)
        return self._md5s[path]

    def current_outputs(self, agent: str, stages: Sequence[str], method: str | None = None) -> dict[str, str]:
        """Their outputs' hashes. Each stage must have run on these params, and on what the ones before it made."""
        made: dict[str, str] = {}
        for name in (f"train_{agent}", *stages):
            if name not in self._stages:
                raise self._stale(f"{name} has not run")
            stage = self._stages[name]
            read = {dep["path"]: dep.get("md5") for dep in stage.get("deps", [])}
            ran_with = stage.get("params", {}).get(str(paths.PARAMS), {})
            if method and name == stages[-1] and not read.keys() & self._from_params:
                # A stage of release 0.1 had no file of params, and declared every key of its method that it read.
                keys = self.params.methods[method].model_fields_set - {"agents", "files"}
                ran_with = dict.fromkeys(f"methods.{method}.{key}" for key in keys) | ran_with
            for key, value in ran_with.items():
                if changed := differences({key: value or None}, {key: self._param(key) or None}):
                    raise self._stale("{} ran with {} = {}, but params.yaml has {}".format(name, *changed[0]))
            for path, digest in read.items():
                if self._from_params.get(path, digest) != digest:
                    raise self._stale(f"{name} ran with other params")
                if (made.get(path) or self._md5_of_source(path) or digest) != digest:
                    raise self._stale(f"{name} ran on an earlier {path}")
            made |= {out["path"]: out["md5"] for out in stage.get("outs", [])}
        return made

    def _param(self, key: str) -> Any:
        node: Any = self.params.raw
        for part in key.split("."):
            node = (node or {}).get(part)
        return node

    def _stale(self, reason: str) -> InputError:
        return InputError(f"the results at {self.name} are stale: {reason}; run `dvc repro` there first")
