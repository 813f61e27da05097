"""Finished audits, as the API returns them and as the commands print, save and load them."""

import base64
import html
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from atari_saliency.auditing import findings
from atari_saliency.auditing.contrasts import Contrast, contrasts, pairs_to_compare
from atari_saliency.auditing.estimates import mean_returns, unlike_recorded
from atari_saliency.auditing.findings import FIGURES, redundant_groups
from atari_saliency.auditing.records import Audited, AuditResult, Pictures
from atari_saliency.auditing.requirements import Check, Requirement
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.files import (
    DAMAGED_ARCHIVE,
    check_version,
    read_json,
    refuse_bad_output,
    refuse_oversized,
    rounded,
    write_json,
    write_text,
)
from atari_saliency.core.records import decode, encode
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Row, Table
from atari_saliency.reports.audit import columns, page, sentences
from atari_saliency.reports.tables import shown, table_text, terminal_answer

FORMAT = 1
HOW_TO_SAVE = "save one with `atari-saliency audit --out audit.json`"
SUFFIXES = (".html", ".htm", ".json")


def _about(audited: Audited, table: Table, with_images: bool) -> Json:
    result = audited.result
    means = {} if result.recorded else mean_returns(result)
    returns = {name: each.estimate(-np.inf, np.inf) for name, each in means.items()}
    about = {
        "answer": " ".join(sentences.answer(result, table)),
        "returns": rounded({name: each.value for name, each in returns.items()}),
        "return_intervals": rounded({name: [each.low, each.high] for name, each in returns.items()}),
        "cut_episodes": result.cut_episodes,
        "redundant": redundant_groups(result),
        "format": result.FORMAT,
        **result.model_dump(mode="json", exclude={"games"}),
        "games": [episode.model_dump(mode="json", exclude_none=True) for episode in result.games],
    }
    if result.recorded:
        value, *interval = unlike_recorded(result)
        about |= rounded({"unlike_recorded": value, "unlike_recorded_interval": interval})
    if with_images and audited.pictures:
        about["pictures"] = base64.b64encode(encode(Pictures, audited.pictures)).decode()
    return about


def as_json(audited: Mapping[str, Audited], tables: Mapping[str, Table], meta: Json, with_images: bool) -> Json:
    agents = {name: _about(finished, tables[name], with_images) for name, finished in audited.items()}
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


class Audit:
    """The audit of one agent or several. A notebook shows it as a page, and `audit[name]` is one agent's."""

    def __init__(self, audited: Mapping[str, Audited]) -> None:
        self.audited = dict(audited)
        self.results = {name: finished.result for name, finished in audited.items()}
        self.tables = {name: findings.table_of(result) for name, result in self.results.items()}
        self.agents = [name for name, result in self.results.items() if result.step is None] or list(audited)
        """Without their checkpoints."""

    def __getitem__(self, name: str) -> "Audit":
        if name not in self.audited:
            raise unknown("agent", name, self.audited)
        return Audit({name: self.audited[name]})

    def _only_agent(self, wanted: str) -> str:
        if len(self.agents) > 1:
            raise InputError(f"this audit has several agents; choose one, as in audit[{self.agents[0]!r}].{wanted}")
        return self.agents[0]

    @property
    def table(self) -> Table:
        """For each part, its finding and its figures."""
        return self.tables[self._only_agent("table")]

    @property
    def returns(self) -> dict[str, float]:
        """The mean return of the undisturbed `agent`, and that of a `random` policy on the same seeds."""
        result = self.results[self._only_agent("returns")]
        if result.recorded:
            raise InputError("recordings show no return; audit the agent with its `env` for one")
        return rounded({name: mean.value for name, mean in mean_returns(result).items()})

    @property
    def redundant(self) -> list[Row]:
        """The `parts` and the figures of each group whose parts matter only together."""
        return findings.redundant_groups(self.results[self._only_agent("redundant")])

    def check(self, requirement: str) -> Check:
        """Whether the whole 95 % interval of a figure meets a requirement such as `opponent.changes<0.05`.

        Returns:
            The answer as `.holds`, and the figure in words as `.text`.
        """
        name = self._only_agent("check(…)")
        return Requirement.parse(requirement).check(self.results[name], self.tables[name])

    @cached_property
    def contrasts(self) -> list[Contrast]:
        return contrasts(self.results, pairs_to_compare(self.results))

    @property
    def differences(self) -> list[str]:
        return sentences.differences(self.tables, pairs_to_compare(self.results), self.contrasts)

    def sentences_on(self, name: str) -> list[str]:
        return sentences.answer(self.results[name], self.tables[name])

    @property
    def answer(self) -> str:
        if len(self.agents) == 1:
            return " ".join([*self.sentences_on(self.agents[0]), *self.differences])
        return "\n".join([*self.differences, *(f"{name}: {' '.join(self.sentences_on(name))}" for name in self.agents)])

    def against(self, other: "Audit") -> "Audit":
        """Both side by side, also if they played other seeds. The other's agents get a 2 where a name is taken."""
        renamed = {f"{name} 2" if name in self.audited else name: finished for name, finished in other.audited.items()}
        return Audit(self.audited | renamed)

    def plain(self, with_images: bool = False) -> Json:
        meta = {"answer": self.answer, "differences": [vars(each) for each in self.contrasts if each.differs]}
        return as_json(self.audited, self.tables, meta, with_images)

    def _side_by_side(self, figures: Sequence[str]) -> str:
        tables = [self.tables[name] for name in self.agents]
        lines = []
        for part in dict.fromkeys(part for table in tables for part in table):
            rows = [table.get(part) for table in tables]
            lines.append([part, *(" / ".join(shown(row[key]) for key in figures) if row else "-" for row in rows)])
        return table_text([" / ".join(figures), *self.agents], lines)

    def __repr__(self) -> str:
        briefs = {name: sentences.brief_answer(self.results[name], self.tables[name]) for name in self.agents}
        if len(self.agents) == 1:
            table = table_text(columns.headings(self.table), columns.cells(self.table), left=2)
            headline, *others = briefs[self.agents[0]]
            return terminal_answer(
                table, columns.legend(self.table), [headline, others[0], *self.differences, *others[1:]]
            )
        is_recorded = [bool(self.results[name].recorded) for name in self.agents]
        figures = ("changes",) if all(is_recorded) else FIGURES
        cut = [
            f"{name}: {sentences.coverage(self.results[name])}"
            for name in self.agents
            if self.results[name].cut_episodes != 0
        ]
        limits = [sentences.NO_RETURN] if any(is_recorded) else []
        headlines = [f"{name}: {brief[0]}" for name, brief in briefs.items()]
        said = [*self.differences[:1], *limits, *cut[:1], *headlines]
        return terminal_answer(self._side_by_side(figures), {key: columns.LEGEND[key] for key in figures}, said)

    def page(self) -> str:
        answers = {name: self.sentences_on(name) for name in self.agents}
        return page.page_of(self.audited, self.tables, answers, self.differences, self.contrasts)

    def save(self, path: str | Path) -> None:
        """Write the page if `path` ends in .html, or a file for `load_audit` if it ends in .json."""
        path = Path(path)
        refuse_bad_output(path, SUFFIXES)
        if path.suffix.lower() == ".json":
            write_json(path, self.plain(with_images=True))
        else:
            write_text(path, self.page())

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{html.escape(self.page())}" style="width: 100%; height: 900px; border: 0"></iframe>'


def load_audit(path: str | Path) -> Audit:
    """Open an audit that was kept.

    Args:
        path: a .json file from `Audit.save`, `audit --out` or `audit --json`, or one under a study's metrics/audits/.
    """
    return Audit(read_audits(Path(path)))
