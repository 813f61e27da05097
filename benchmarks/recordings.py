"""How far an audit from recordings alone predicts the return that is lost in closed loop.

Run it with `python -m benchmarks.recordings`. For each agent of the published audits, it records episodes on other
seeds, and audits the agent on those alone. It keeps each such audit, and then writes one page about all of them.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import spearmanr

import atari_saliency
from atari_saliency.agents.player import play
from atari_saliency.auditing.findings import table_of
from atari_saliency.auditing.parts import STEP_LIMIT
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.files import write_text
from atari_saliency.core.statistics import Row
from atari_saliency.environments.rollout import StateSampler
from atari_saliency.environments.rules import whole_episodes
from atari_saliency.pipeline.paths import PUBLISHED
from atari_saliency.pipeline.published import Run
from atari_saliency.reports.tables import literal, markdown_table, shown

RUN = PUBLISHED / "audits"
RECORDED = RUN / "recorded"
PAGE = RUN / "recordings.md"
SEEDS = range(170_000, 170_016)
STATES = 64
"""So many of each episode are recorded, or all for an agent with a hidden state."""
SMALL, LARGE = 0.1, 0.25
FREE = 0.8
ABOUT = (
    f"Each agent played {len(SEEDS)} further episodes, and was then audited on their recordings alone. Its `changes` "
    "stand here beside the share of the return that the same change loses in [closed loop](audits.md), which is 1 "
    "less its `score`. Objects are left out, since only a simulator can move them."
)
RULES = (
    f"A figure *hides a cost* if `changes` is below {SMALL:g}, although the agent relies on the part. It is a *false "
    f"alarm* if `changes` is above {LARGE:g}, although `score` is shown to lie above {FREE:g}. The rank correlation is "
    "over the agent's parts. Most losses come from few episodes, and their noise lowers it."
)


class Part(NamedTuple):
    """One part's rows in both audits."""

    name: str
    recorded: Row
    played: Row

    @property
    def lost(self) -> float:
        return 1 - self.played["score"]

    @property
    def hides_a_cost(self) -> bool:
        return self.recorded["changes"] < SMALL and self.played["finding"] == "relies"

    @property
    def is_false_alarm(self) -> bool:
        return self.recorded["changes"] > LARGE and (self.played["score_low"] or 0) > FREE


def _episodes(agent: atari_saliency.Agent) -> list[dict[str, Any]]:
    environment = agent.spec.game
    form = environment.form
    sampler = StateSampler(SEEDS, STEP_LIMIT if agent.spec.memory else STATES)
    play(agent, whole_episodes(environment, STEP_LIMIT), SEEDS, sampler)
    states = sampler.states
    episodes = []
    for seed in SEEDS:
        rows = np.flatnonzero(states.episodes == seed)
        own = states[rows[np.argsort(states.steps[rows])]]
        observations = form.in_its_order(own.observations).reshape(-1, *form.shape)
        episodes.append({"observations": observations, "actions": own.played})
    return episodes


def _recorded_audit(name: str) -> AuditResult:
    file = RECORDED / f"{name}.json"
    if not file.exists():
        agent = atari_saliency.load_agent(name)
        audit = atari_saliency.audit({name: atari_saliency.load_agent(agent, data=_episodes(agent))})
        audit.results[name].write(file)
    return AuditResult.read(file)


def _parts(recorded: AuditResult, played: AuditResult) -> list[Part]:
    first, second = table_of(recorded), table_of(played)
    return [
        Part(name, row, second[name]) for name, row in first.items() if second.get(name, {}).get("score") is not None
    ]


def _correlation(parts: list[Part]) -> float:
    return float(spearmanr([part.recorded["changes"] for part in parts], [part.lost for part in parts]).statistic)


def _named(parts: list[Part]) -> str:
    return "; ".join(f"{part.name} ({part.recorded['changes']:.2f}, loses {part.lost:z.2f})" for part in parts) or "-"


def write_page(path: Path, by_agent: dict[str, list[Part]]) -> None:
    """Write the overview, and each agent's parts."""
    correlations = {name: _correlation(parts) for name, parts in by_agent.items()}
    overview = [
        [
            name,
            shown(correlations[name]),
            _named([part for part in parts if part.hides_a_cost]),
            _named([part for part in parts if part.is_false_alarm]),
        ]
        for name, parts in by_agent.items()
    ]
    blocks = [
        "<!-- Written by `python -m benchmarks.recordings`. Edits here are lost. -->",
        "# How far recordings predict the closed loop",
        ABOUT,
        f"Over {len(by_agent)} agents, the median rank correlation is {np.median(list(correlations.values())):.2f}.",
        markdown_table(["agent", "rank correlation", "hides a cost", "false alarm"], overview, literal),
        RULES,
    ]
    for name, parts in by_agent.items():
        rows = [
            [part.name, shown(part.recorded["changes"]), shown(part.lost), part.played["finding"]] for part in parts
        ]
        headings = ["part", "changes, from recordings", "return lost", "finding in closed loop"]
        blocks += [f"## `{name}`", markdown_table(headings, rows, literal)]
    write_text(path, "\n\n".join(blocks) + "\n")


def main() -> None:
    write_page(PAGE, {name: _parts(_recorded_audit(name), played) for name, played in Run(RUN).audits().items()})
    print(f"Wrote {PAGE}")


if __name__ == "__main__":
    main()
