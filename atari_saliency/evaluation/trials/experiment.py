"""Run baselines, maps and deletion on workers. Jobs carry folders and names, never live objects."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.loading import load_folder
from atari_saliency.evaluation.trials.closed_loop import Block, Record, plan_blocks, play_baseline, play_block
from atari_saliency.evaluation.trials.offline import offline_evidence
from atari_saliency.evaluation.trials.pointing import pointing
from atari_saliency.evaluation.trials.protocol import MAIN, DeletionPlan, Protocol
from atari_saliency.evaluation.trials.recording import Maps, Recording
from atari_saliency.evaluation.trials.rows import BASELINES, Row
from atari_saliency.evaluation.trials.starts import Starts, find_starts, only
from atari_saliency.evaluation.trials.thresholds import threshold_percent
from atari_saliency.evaluation.workers import Job, Workers
from atari_saliency.files import fingerprint, read_json, rounded, write_json
from atari_saliency.games.spec import GameSpec, Rules
from atari_saliency.methods.interface import Batch, Method
from atari_saliency.methods.registry import find_method

BASELINE_BLOCK = 16


@dataclass(frozen=True)
class MethodSpec:
    name: str
    settings: dict[str, Any] = field(default_factory=dict)

    def load(self) -> Method:
        return find_method(self.name, self.settings)


def _call(function: Callable[..., Any], agent: Path | Agent, *arguments: Any) -> Any:
    loaded = [item.load() if isinstance(item, MethodSpec) else item for item in arguments]
    return function(load_folder(agent) if isinstance(agent, Path) else agent, *loaded)


def job(function: Callable[..., Any], agent: Path | Agent, *arguments: Any) -> Job:
    """`function(agent, *arguments)`, with an agent folder and any MethodSpec loaded where it runs."""
    return partial(_call, function, agent, *arguments)


def seed_blocks(seeds: Sequence[int]) -> list[Sequence[int]]:
    return [seeds[start : start + BASELINE_BLOCK] for start in range(0, len(seeds), BASELINE_BLOCK)]


def run_starts(workers: Workers, agent: Path | Agent, rules: Rules, seeds: Sequence[int]) -> Starts:
    jobs = [job(find_starts, agent, rules, block) for block in seed_blocks(seeds)] if rules.lead_in else []
    return {seed: start for found in workers.results(jobs) for seed, start in found.items()}


def baseline_jobs(agent: Path | Agent, protocol: Protocol, starts: Starts, random_games: int = 0) -> list[Job]:
    """Both baselines under the protocol, and `random_games` whole games for the random player's histogram."""
    blocks = [(test, seeds) for test in BASELINES for seeds in seed_blocks(protocol.seeds)]
    jobs = [job(play_baseline, agent, protocol, test, seeds, only(starts, seeds)) for test, seeds in blocks]
    return jobs + [
        job(play_baseline, agent, Rules(), "random_whole", seeds, {}) for seeds in seed_blocks(range(random_games))
    ]


def _timed_maps(agent: Agent, method: Method, batch: Batch, warm_up: bool) -> tuple[np.ndarray, int, float]:
    if warm_up:
        method(agent, batch[:1])
    passes, clock = agent.passes, time.perf_counter()
    return method(agent, batch), agent.passes - passes, (time.perf_counter() - clock) / len(batch)


def run_maps(
    workers: Workers, agent: Path | Agent, method: MethodSpec | Method, batch: Batch
) -> tuple[np.ndarray, float, float]:
    """The maps, the passes per map, and the seconds per map in the fastest chunk.

    A process's first call also traces the graph, so one chunk is warmed up to give a clean time.
    """
    jobs = [job(_timed_maps, agent, method, part, index == 0) for index, part in enumerate(batch.chunks(16))]
    maps, passes, seconds = zip(*workers.results(jobs), strict=True)
    return np.concatenate(maps), sum(passes) / len(batch), min(seconds)


@dataclass(frozen=True)
class Deletion:
    """One method on one agent. Finished blocks wait in `store` for a run that was killed."""

    agent: Path | Agent
    method: MethodSpec | Method
    protocol: Protocol
    plan: DeletionPlan
    starts: Starts

    def row(
        self,
        workers: Workers,
        game: GameSpec,
        baselines: Row,
        recording: Recording,
        maps: Maps,
        store: Path | None = None,
    ) -> tuple[Row, list[Record]]:
        """The finished row, and the examples of what the agent saw."""
        method = self.method.load() if isinstance(self.method, MethodSpec) else self.method
        batch, spread = recording.batch(recording.spread), maps.at(recording.spread)
        percents = sorted({*self.protocol.percentages, *self.plan.extra_percentages})
        offline_job = job(offline_evidence, self.agent, self.method, batch, spread, percents, self.plan.offline_checks)
        games, examples, offline = self._play_all(workers, baselines, offline_job, store)
        about = {
            **baselines.about,
            "method": method.name,
            "settings": method.plain,
            "protocol": self.protocol.plain(),
            "plan": self.plan.plain(),
            "samples": method.samples(game.size),
            **rounded({"passes": maps.passes, "offline": offline, "pointing": pointing(game, recording, spread)}),
        }
        return Row(about, [*(item for test in BASELINES for item in baselines.of(test)), *games]), examples

    def _play_all(
        self, workers: Workers, baselines: Row, offline_job: Job, store: Path | None
    ) -> tuple[list[Record], list[Record], Record]:
        main = plan_blocks(self.protocol, self.plan, MAIN)
        checks = [
            block
            for test in dict.fromkeys(self.plan.closed_loop_checks)
            for block in plan_blocks(self.protocol, self.plan, test)
        ]
        results: list[Record] = []
        last = float("inf")
        with tqdm(
            total=sum(len(block.seeds) for block in main + checks), unit="game", leave=False, disable=None
        ) as bar:
            if self.plan.stop_at_threshold:
                while main and last == float("inf"):
                    results += self._resumed(workers, main[: workers.count], [], store, bar)
                    main, last = main[workers.count :], self._first_crossing(results, baselines)
                main = []
            *played, offline = self._resumed(workers, main + checks, [offline_job], store, bar)
        # More workers play further past the crossing, so what lies beyond it is dropped.
        results += played
        games = [
            game for result in results for game in result["games"] if game["test"] != MAIN or game["percent"] <= last
        ]
        examples = [example for result in results for example in result["examples"] if example["percent"] <= last]
        return sorted(games, key=lambda game: (game["test"], game["percent"], game["seed"])), examples, offline

    def _first_crossing(self, results: list[Record], baselines: Row) -> float:
        played, seeds = (
            Row({}, [game for result in results for game in result["games"]]),
            self.protocol.seeds[: self.plan.games],
        )
        whole = [percent for percent in played.percents() if len(played.of(MAIN, percent)) == len(seeds)]
        curve = [{"percent": percent, "clipped": played.scores(MAIN, seeds, percent).mean()} for percent in whole]
        return threshold_percent(curve, baselines.scores("undeleted", seeds).mean()) or float("inf")

    def _resumed(
        self, workers: Workers, blocks: list[Block], also: list[Job], store: Path | None, bar: tqdm
    ) -> list[Record]:
        """The results of the blocks and then of the other jobs, which are not stored."""
        files = {index: store / f"{fingerprint(asdict(block))}.json" for index, block in enumerate(blocks) if store}
        results = {index: read_json(file, "delete it") for index, file in files.items() if file.exists()}
        if resumed := sum(len(blocks[index].seeds) for index in results):
            bar.write(f"Resuming: {resumed} games were already played.")
            bar.update(resumed)
        jobs = [*map(self._job, blocks), *also]
        waiting = [index for index in range(len(jobs)) if index not in results]
        for place, result in workers.completed([jobs[index] for index in waiting]):
            results[waiting[place]] = result
            if waiting[place] in files:
                write_json(files[waiting[place]], result)
            bar.update(len(result.get("games", ())))
        return [results[index] for index in range(len(jobs))]

    def _job(self, block: Block) -> Job:
        shown = self.protocol.seed if block.test == MAIN else -1
        return job(play_block, self.agent, self.method, self.protocol, block, only(self.starts, block.seeds), shown)
