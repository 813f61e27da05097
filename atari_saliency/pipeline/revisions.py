"""Read a study as it stood at a git revision or a DVC experiment, refusing results that are stale there."""

import hashlib
import json
from pathlib import Path
from typing import Any

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.stage_params import stage_params
from atari_saliency.pipeline.yaml_files import differences, parse_yaml
from atari_saliency.results.assessment import Assessment, Assessments
from atari_saliency.results.rows import Row, Study

WORKSPACE = "workspace"


def _md5(contents: bytes) -> str:
    return hashlib.md5(contents, usedforsecurity=False).hexdigest()


class Revision:
    def __init__(self, name: str) -> None:
        from dvc.api import DVCFileSystem
        from dvc.exceptions import DvcException

        self.name = name
        try:
            self._files = None if name == WORKSPACE else DVCFileSystem(rev=name)
            self.params = parse_yaml(self._read(paths.PARAMS), f"{name}:{paths.PARAMS}")
        except DvcException as error:
            raise InputError(
                f"cannot open {name} ({one_line(error)}); name a git revision, an experiment or `workspace`"
            ) from None
        self._stages = parse_yaml(self._read(paths.LOCK), f"{name}:{paths.LOCK}")["stages"]

    def _read(self, path: Path) -> bytes:
        try:
            return self._files.cat_file(path.as_posix()) if self._files else path.read_bytes()
        except FileNotFoundError:
            raise InputError(f"{self.name} has no {path}; run `dvc repro` there and commit the results") from None

    def study(self) -> Study:
        study: Study = {}
        for method, entry in self.params["methods"].items():
            for agent in (entry or {}).get("agents") or []:
                self._refuse_stale(agent, method)
                path = paths.row(agent, method, paths.GAMES)
                study.setdefault(agent, {})[method] = Row.parse(json.loads(self._read(path)), path)
        return study

    def assessments(self) -> Assessments:
        found: Assessments = {}
        for agent in (self.params.get("assessment") or {}).get("agents") or []:
            self._current(f"train_{agent}", f"assess@{agent}", "verdict")
            for method in self.params["methods"]:
                path = paths.assessment(agent, method, paths.ASSESSED)
                if self._files.exists(path.as_posix()) if self._files else path.exists():
                    found.setdefault(agent, {})[method] = Assessment.parse(json.loads(self._read(path)), path)
        return found

    def _refuse_stale(self, agent: str, method: str) -> None:
        made = self.current_outputs(agent, method, "saliency", "deletion")
        if _md5(self._read(paths.row(agent, method, paths.GAMES))) != made[paths.row(agent, method).as_posix()]:
            raise self._stale(f"verdict has not run since deletion_{method}@{agent}")

    def current_outputs(self, agent: str, method: str, *kinds: str) -> dict[str, str]:
        return self._current(
            f"train_{agent}", f"record_episode@{agent}", *(f"{kind}_{method}@{agent}" for kind in kinds)
        )

    def _current(self, *stages: str) -> dict[str, str]:
        """Their outputs' hashes. Each stage must have run on these params, and on what the one before it made."""
        from_params = {path.as_posix(): _md5(contents) for path, contents in stage_params(self.params).items()}
        made: dict[str, str] = {}
        for name in stages:
            if name not in self._stages:
                raise self._stale(f"{name} has not run")
            stage = self._stages[name]
            read = {dep["path"]: dep["md5"] for dep in stage["deps"]}
            ran_with = stage.get("params", {}).get(str(paths.PARAMS), {})
            if name.startswith("deletion_") and not read.keys() & from_params:
                method = name.removeprefix("deletion_").partition("@")[0]
                # A stage of release 0.1 had no file of params, and declared all of these keys that there were.
                ran_with = (
                    dict.fromkeys(f"methods.{method}.{key}" for key in ("method", "settings", "deletion")) | ran_with
                )
            for key, value in ran_with.items():
                if changed := differences({key: value or None}, {key: self._param(key) or None}):
                    raise self._stale("{} ran with {} = {}, but params.yaml has {}".format(name, *changed[0]))
            for path, digest in read.items():
                if from_params.get(path, digest) != digest:
                    raise self._stale(f"{name} ran with other params")
                if made.get(path, digest) != digest:
                    raise self._stale(f"{name} ran on an earlier {path}")
            made |= {out["path"]: out["md5"] for out in stage["outs"]}
        return made

    def _param(self, key: str) -> Any:
        node = self.params
        for part in key.split("."):
            node = (node or {}).get(part)
        return node

    def _stale(self, reason: str) -> InputError:
        return InputError(f"the results at {self.name} are stale: {reason}; run `dvc repro` there first")
