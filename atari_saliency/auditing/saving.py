"""An audit as JSON: its figures for other programs, and under `_meta` all that is needed to load it again."""

import base64
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from atari_saliency.analysis.measures import Table
from atari_saliency.auditing import sentences
from atari_saliency.auditing.estimates import mean_returns
from atari_saliency.auditing.findings import redundant_groups
from atari_saliency.auditing.records import Audited, AuditResult, Pictures
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import DAMAGED_ARCHIVE, check_version, read_json, refuse_oversized, rounded
from atari_saliency.core.settings import Json
from atari_saliency.results.records import decode, encode

FORMAT = 1
HOW_TO_SAVE = "save one with `atari-saliency audit --out audit.json`"


def _about(audited: Audited, table: Table, with_pictures: bool) -> Json:
    result = audited.result
    returns = {name: each.estimate(-np.inf, np.inf) for name, each in mean_returns(result).items()}
    about = {
        "answer": " ".join(sentences.answer(result, table)),
        "returns": rounded({name: each.value for name, each in returns.items()}),
        "return_intervals": rounded({name: [each.low, each.high] for name, each in returns.items()}),
        "cut_episodes": result.cut_episodes,
        "redundant": redundant_groups(result),
        "format": result.FORMAT,
        **result.model_dump(mode="json", exclude={"games"}),
        "games": [game.model_dump(mode="json", exclude_none=True) for game in result.games],
    }
    if with_pictures and audited.pictures:
        about["pictures"] = base64.b64encode(encode(Pictures, audited.pictures)).decode()
    return about


def as_json(audited: Mapping[str, Audited], tables: Mapping[str, Table], meta: Json, with_pictures: bool) -> Json:
    agents = {name: _about(own, tables[name], with_pictures) for name, own in audited.items()}
    return {**tables, "_meta": {"format": FORMAT, **meta, "agents": agents}}


def _audited(about: Json, path: Path) -> Audited:
    stored = {key: value for key, value in about.items() if key in (*AuditResult.model_fields, "game")}
    result = AuditResult.parse({"format": about["format"], "about": stored, "games": about["games"]}, path)
    return Audited(result, decode(Pictures, base64.b64decode(about["pictures"])) if "pictures" in about else None)


def read_audits(path: Path) -> dict[str, Audited]:
    """From a saved audit, or from one of a study's files under metrics/audits/."""
    refuse_oversized(path)
    stored = read_json(path, HOW_TO_SAVE)
    try:
        if "_meta" not in stored:
            return {
                path.stem: _audited({"format": stored["format"], **stored["about"], "games": stored["games"]}, path)
            }
        if "format" not in stored["_meta"]:
            raise InputError(f"{path} holds figures without their episodes, as release 0.3 printed them; {HOW_TO_SAVE}")
        check_version(path, stored["_meta"]["format"], FORMAT)
        return {name: _audited(about, path) for name, about in stored["_meta"]["agents"].items()}
    except InputError:
        raise
    except (*DAMAGED_ARCHIVE, TypeError, AttributeError):
        raise InputError(f"{path} holds no audit; {HOW_TO_SAVE}") from None
