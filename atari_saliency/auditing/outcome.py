"""Finished audits, as the API returns them and as the commands print and save them."""

import html
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from atari_saliency.analysis.measures import Table
from atari_saliency.auditing import figures, page, sentences
from atari_saliency.auditing.figures import FIGURES, Contrast
from atari_saliency.auditing.records import Audited
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.files import write_text
from atari_saliency.core.outputs import refuse_bad_output
from atari_saliency.core.settings import Json
from atari_saliency.presentation.cells import shown
from atari_saliency.presentation.terminal_table import paragraph, table_text

SUFFIXES = (".html", ".htm")


class Audit:
    """Of one agent or several. A notebook shows it as a page, and `audit[name]` is one agent's."""

    def __init__(self, audited: Mapping[str, Audited]) -> None:
        self.audited = dict(audited)
        self.results = {name: own.result for name, own in audited.items()}
        self.tables = {name: figures.table_of(result) for name, result in self.results.items()}
        self.agents = [name for name, result in self.results.items() if result.step is None] or list(audited)
        """Without their checkpoints."""

    def __getitem__(self, name: str) -> "Audit":
        if name not in self.audited:
            raise unknown("agent", name, self.audited)
        return Audit({name: self.audited[name]})

    @property
    def table(self) -> Table:
        """By part."""
        if len(self.agents) > 1:
            raise InputError(f"this audit has several agents; choose one, as in audit[{self.agents[0]!r}].table")
        return self.tables[self.agents[0]]

    @cached_property
    def contrasts(self) -> list[Contrast]:
        return figures.contrasts(self.results, sentences.pairs_to_compare(self.results))

    @property
    def differences(self) -> list[str]:
        return sentences.differences(self.tables, sentences.pairs_to_compare(self.results), self.contrasts)

    def sentences_on(self, name: str) -> list[str]:
        return sentences.answer(self.results[name], self.tables[name])

    @property
    def answer(self) -> str:
        if len(self.agents) == 1:
            return " ".join([*self.sentences_on(self.agents[0]), *self.differences])
        return "\n".join([*self.differences, *(f"{name}: {' '.join(self.sentences_on(name))}" for name in self.agents)])

    def against(self, other: "Audit") -> "Audit":
        """Both side by side, also if they played other seeds. The other's agents get a 2 where a name is taken."""
        return Audit(self.audited | {name + " 2" * (name in self.audited): own for name, own in other.audited.items()})

    def plain(self) -> Json:
        about = {
            name: {"answer": " ".join(self.sentences_on(name)), **result.model_dump(mode="json", exclude={"games"})}
            for name, result in self.results.items()
        }
        differing = [vars(each) for each in self.contrasts if each.differs]
        return {**self.tables, "_meta": {"answer": self.answer, "agents": about, "differences": differing}}

    def _table_text(self) -> str:
        if len(self.agents) == 1:
            return table_text(figures.HEADINGS, figures.cells(self.table), left=2)
        tables = [self.tables[name] for name in self.agents]
        lines = [
            [
                part,
                *(" / ".join(shown(table[part][own]) for own in FIGURES) if part in table else "-" for table in tables),
            ]
            for part in dict.fromkeys(part for table in tables for part in table)
        ]
        return table_text(["changes / score", *self.agents], lines)

    def __repr__(self) -> str:
        return "\n\n".join([*(paragraph([line]) for line in self.answer.splitlines()), self._table_text()])

    def page(self) -> str:
        answers = {name: self.sentences_on(name) for name in self.agents}
        return page.page_of(self.audited, self.tables, answers, self.differences, self.contrasts)

    def save(self, path: str | Path) -> None:
        refuse_bad_output(Path(path), SUFFIXES)
        write_text(Path(path), self.page())

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{html.escape(self.page())}" style="width: 100%; height: 900px; border: 0"></iframe>'
