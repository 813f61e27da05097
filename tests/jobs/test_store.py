"""The store and the scheduler: what is measured again, what is not, and what happens when a worker fails."""

import os
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import ROOT, method_ref, played_result

from atari_saliency.agents.references import AgentRef
from atari_saliency.core import own_code
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import replacing, write_bytes
from atari_saliency.environments.states import Batch
from atari_saliency.evaluation.closed_loop.protocol import Protocol
from atari_saliency.jobs import job
from atari_saliency.jobs.job import Job, results_of
from atari_saliency.jobs.scheduler import Scheduler
from atari_saliency.jobs.store import Store
from atari_saliency.jobs.workers import JobError, LocalWorkers, Workers
from atari_saliency.methods.references import MapsOfStates

AGENT2 = AgentRef.of_folder(ROOT / "models/pretrained/agent2")


class Noting(Workers):
    def __init__(self):
        self.blocks = []

    def submit(self, block):
        self.blocks.append(block)
        return super().submit(block)


def measure(store, method="lrp", games=3, **plan):
    """The row, and the blocks that it had to run."""
    protocol = Protocol(games=games, step_limit=30, percentages=(1.0, 10.0))
    workers = Noting()
    row = Scheduler(workers, store).run(played_result(AGENT2, method_ref(method), protocol, block=4, **plan))
    return row, workers.blocks


@pytest.mark.slow
def test_one_more_game_or_check_costs_that_work_and_one_partly_filled_block(tmp_path):
    store = Store(tmp_path / "store")
    first, _ = measure(store)
    assert measure(store) == (first, [])

    more, blocks = measure(store, games=4)
    assert sorted((type(block).__name__, block.seeds) for block in blocks) == [
        ("BaselineEpisodes", (0, 1, 2, 3)),
        ("BaselineEpisodes", (0, 1, 2, 3)),
        ("DeletedEpisodes", (2, 2, 3, 3)),
    ]
    assert more == measure(Store(tmp_path / "empty"), games=4)[0]

    _, blocks = measure(store, games=4, closed_loop_checks=("insertion",), offline_checks=("blur_fill",))
    assert sorted(getattr(block, "test", "offline") for block in blocks) == ["insertion", "insertion", "offline"]


def test_a_damaged_block_is_measured_again(tmp_path):
    first, _ = measure(Store(tmp_path), "motion")
    file = next(tmp_path.glob("blocks/RecordEpisodes/*"))
    file.write_bytes(file.read_bytes()[:5000])
    again, blocks = measure(Store(tmp_path), "motion")
    assert (again, len(blocks)) == (first, 1)


def test_an_own_method_that_reads_an_undeclared_file_is_measured_again_when_that_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("reading.py").write_text("def scaled(agent, batch):\n    return batch.previous * float(open('gain').read())\n")

    def deleted_blocks(gain):
        Path("gain").write_text(gain)
        # This test counts as a user's code itself, and what such code writes is no input.
        own_code._written.clear()
        return sum(type(block).__name__ == "DeletedEpisodes" for block in measure(Store(tmp_path), "reading:scaled")[1])

    assert [deleted_blocks(gain) for gain in ("1", "1", "-1", "1")] == [2, 0, 2, 0]


def test_the_key_holds_all_that_decides_a_blocks_numbers_and_no_path(monkeypatch):
    zeros = np.zeros(1, int)
    batch = Batch(np.zeros((1, 84, 84, 4), np.uint8), np.zeros((1, 84, 84), np.uint8), zeros, zeros, zeros)
    block = MapsOfStates(AGENT2, method_ref("lrp"), batch)
    others = [
        replace(block, agent=AgentRef.of_folder(ROOT / "models/pretrained/agent1")),
        replace(
            block, agent=replace(AGENT2, identity=AGENT2.identity.model_copy(update={"files": {"own.py": "edited"}}))
        ),
        replace(block, agent=replace(AGENT2, runner_code="edited")),
        replace(block, method=method_ref("lrp", epsilon=1e-3)),
        replace(block, method=replace(block.method, library_code="edited")),
        replace(block, batch=replace(batch, seeds=zeros + 1)),
    ]
    found = [job.job_key(each) for each in (block, *others)]
    assert job.job_key(replace(block, agent=replace(AGENT2, source=Path("elsewhere")))) == found[0]
    assert job.job_key(replace(block, method=method_ref("LRP", output="score"))) == found[0]
    for function in ("measuring_digest", "machine"):
        with monkeypatch.context() as patch:
            patch.setattr(job, function, lambda *_: "other")
            found.append(job.job_key(block))
    assert len(set(found)) == len(found)


def test_the_store_drops_what_was_used_longest_ago_and_trainings_last(tmp_path):
    store = Store(tmp_path, limit=300)
    new, old, used, oldest = (f"{number:016x}" for number in range(4))
    for age, key in enumerate([f"games/{new}", f"games/{old}", f"games/{used}", f"trainings/{oldest}", "games/mine"]):
        store.put(key, bytes(100))
        os.utime(store.blocks / f"{key}.npz", (1000 - age, 1000 - age))
    store.get(f"games/{used}")
    store.trim()
    assert {file.stem for file in store.blocks.glob("*/*")} == {new, used, oldest, "mine"}


def test_the_store_command_clears_trainings_only_when_asked_and_never_what_it_did_not_write(
    tmp_path, monkeypatch, cli, refused
):
    monkeypatch.setenv("ATARI_SALIENCY_STORE", str(tmp_path))
    key, mine = (
        "0123456789abcdef",
        {"mine.txt", "blocks/resnet.py", "blocks/games/a.npz", "training/run/checkpoint.npz"},
    )
    trainings = {f"blocks/trainings/{key}.npz", f"training/{key}-{key}/checkpoint.npz"}
    for file in (f"blocks/games/{key}.npz", *trainings, *mine):
        write_bytes(tmp_path / file, bytes(200_000))
    assert "Episodes and maps: 0.2 MB" in cli("store").out
    cli("store", "--clear")
    assert {file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*.*")} == mine | trainings
    cli("store", "--clear-all")
    assert {file.relative_to(tmp_path).as_posix() for file in tmp_path.rglob("*.*")} == mine
    monkeypatch.setenv("ATARI_SALIENCY_STORE_GB", "5 GB")
    assert "a number of gigabytes" in refused("store")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_named(tmp_path, monkeypatch):
    write = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda _, data: write(Path("/dev/full"), data))
    with pytest.raises(InputError, match=f"the store in {tmp_path} .No space left"):
        Store(tmp_path).put("games/a", b"a")
    with pytest.raises(OSError, match=r"No space left.*row\.json"):
        write_bytes(tmp_path / "row.json", b"a")


def test_what_a_killed_writer_left_goes_with_the_next_write_but_a_live_ones_stays(tmp_path):
    ended = subprocess.Popen([sys.executable, "-c", ""])
    ended.wait()
    uncollected = subprocess.Popen([sys.executable, "-c", ""])
    while psutil.Process(uncollected.pid).status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.01)
    for pid in (ended.pid, uncollected.pid, os.getppid()):
        write_bytes(tmp_path / f".partial-{pid}-figures [a]/chart.svg", b"")
    with replacing(tmp_path / "figures [a]") as folder:
        folder.mkdir()
    uncollected.wait()
    assert {item.name for item in tmp_path.iterdir()} == {"figures [a]", f".partial-{os.getppid()}-figures [a]"}


class PickyError(Exception):
    def __init__(self, state, reason):
        super().__init__(f"state {state}: {reason}")


@dataclass(frozen=True)
class Unreliable(Job):
    folder: Path
    value: object

    def run(self) -> int:
        with (self.folder / "log").open("a") as log:
            log.write(f"{self.value}\n")
        if self.value == "raises":
            raise PickyError(3, "too bright")
        if self.value == "leaves":
            os._exit(0)
        if self.value == "exits":
            sys.exit(0)
        if self.value == "dies" or (self.value == 1 and not (self.folder / "died").exists()):
            (self.folder / "died").touch()
            os._exit(1)
        return self.value


@pytest.mark.slow
def test_a_lost_worker_costs_only_its_own_block_and_an_exception_is_no_lost_worker(tmp_path):
    def run(*values):
        return Scheduler(workers).run(results_of(Unreliable(tmp_path, value) for value in values))

    with closing(LocalWorkers(2)) as workers:
        assert run(0, 1, 2, 3) == [0, 1, 2, 3]
        assert sorted((tmp_path / "log").read_text().split()) == ["0", "1", "1", "2", "3"]
        with pytest.raises(JobError, match="PickyError: state 3: too bright"):
            run("raises")
        for ending, words in (("dies", "died 3 times"), ("leaves", "died 3 times"), ("exits", r"called sys.exit\(0\)")):
            with pytest.raises(InputError, match=words):
                run(ending)


@dataclass(frozen=True)
class Large(Job):
    memory: int = 0

    def run(self) -> int:
        return 0


@dataclass(frozen=True)
class Grouped(Job):
    group: str = ""

    def run(self) -> int:
        return os.getpid()


@pytest.mark.slow
def test_each_worker_keeps_to_one_group_while_there_are_enough():
    workers = Noting()
    workers.count = 2
    Scheduler(workers).run(results_of(map(Grouped, "aaabb")))
    assert [block.group for block in workers.blocks[:2]] == ["a", "b"]

    with closing(LocalWorkers(2)) as workers:
        first, second = Scheduler(workers).run(results_of(map(Grouped, "ab")))
        assert first != second
        assert Scheduler(workers).run(results_of([Grouped("b")])) == [second]


def test_trainings_run_side_by_side_only_if_their_buffers_fit(monkeypatch):
    class Counting(Workers):
        count, open, most = 2, 0, 0

        def submit(self, block):
            self.open += 1
            self.most = max(self.most, self.open)
            future = super().submit(block)
            result = future.result
            future.result = lambda: (setattr(self, "open", self.open - 1), result())[1]
            return future

    def side_by_side(memory):
        Scheduler(workers := Counting()).run(results_of([Large(memory), Large(memory)]))
        return workers.most

    assert (side_by_side(1 << 20), side_by_side(1 << 50)) == (2, 1)
