"""A published run: docs/results/<run>/ holds its params and rows, for others to rebuild and to borrow."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from atari_saliency.evaluation.trials.rows import Row
from atari_saliency.evaluation.verdict import Study, Verdict, judge
from atari_saliency.files import check_version, read_json, write_json
from atari_saliency.pipeline import paths, results
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.yaml_files import read_yaml

FORMAT = 1


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def params_file(self) -> Path:
        return self.folder / paths.PARAMS

    def row_file(self, agent: str, method: str) -> Path:
        return paths.row(agent, method, self.folder / paths.GAMES.name)

    def baselines_file(self, agent: str) -> Path:
        return self.folder / paths.BASELINES.name / f"{agent}.json"

    def planned(self) -> list[tuple[str, str]]:
        """(agent, method) for each row that the run's params list."""
        return Params(read_yaml(self.params_file)).rows() if self.params_file.exists() else []

    def rows(self) -> Study:
        """The planned rows, as far as they have been published."""
        study: Study = {}
        for agent, method in self.planned():
            if (file := self.row_file(agent, method)).exists():
                study.setdefault(agent, {})[method] = Row.read(file)
        return study

    def verdict(self) -> Verdict:
        """Empty until the run has a row."""
        return judge(study, self.map_facts()["agreement"]) if (study := self.rows()) else {}

    def random_scores(self, agent: str) -> list[float]:
        file = self.baselines_file(agent)
        return results.random_scores(Row.read(file)) if file.exists() else []

    def map_facts(self) -> dict[str, Any]:
        """By agent, what no row holds: the methods' `agreement`, and their `seconds` a map."""
        if not (file := self.folder / "maps.json").exists():
            return {"format": FORMAT, "agreement": {}, "seconds": {}}
        facts = read_json(file, "publish the run again")
        check_version(file, facts.get("format"), FORMAT)
        return facts

    def write_map_facts(self, facts: dict[str, Any]) -> None:
        write_json(self.folder / "maps.json", facts)


def same_protocol(first: dict[str, object], second: dict[str, object]) -> bool:
    """A shorter list of seeds is the start of a longer one, so the number of games may differ."""
    return {**first, "games": None} == {**second, "games": None}


def with_borrowed_rows(params: Params, study: Study) -> Study:
    """Add the published rows that were not run here, where the agent's checksum and the protocol match."""
    checksums = {agent: Row.read(paths.baselines(agent)).about["agent_checksum"] for agent in params.agents}
    merged, matched = {agent: dict(rows) for agent, rows in study.items()}, False
    for folder in paths.published_runs():
        for name, row in (item for rows in Run(folder).rows().values() for item in rows.items()):
            for agent in (agent for agent, checksum in checksums.items() if checksum == row.about["agent_checksum"]):
                if same_protocol(row.about["protocol"], params.protocol.plain()):
                    merged.setdefault(agent, {}).setdefault(name, replace(row, about={**row.about, "borrowed": True}))
                    matched = True
    if not matched:
        print(f"Nothing borrowed: no row in {paths.PUBLISHED} has both one of these agents and this protocol.")
    return merged
