"""Time each command and each public function, cold and warm, on a small and on a large agent.

Run it with `python -m benchmarks.interfaces`. A cold command has an empty store, and a warm one follows it. A cold
function is the first call in its process after `load_agent`, and a warm one the second.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import atari_saliency as saliency
from atari_saliency.reports.tables import print_table

AGENTS = ("dqn_seaquest", "vit_ms_pacman")
METHOD = "deeplift_centred_usual"
COMMANDS = {
    "play": ["--games", "1", "--steps", "200"],
    "explain": ["--method", METHOD, "--out", "maps.npy"],
    "watch": ["--method", METHOD, "--steps", "0", "200", "--out", "episode.html"],
    "assess": ["--method", METHOD, "--games", "8"],
    "audit": ["--games", "5", "--steps", "200", "--grid", "0"],
    "pilot": ["--games", "5"],
}
IN_A_STUDY = ("run", "publish first", "ship agent2 --assessment", "store", "dag", "preset quick", "preset benchmark")
PUBLISHED = Path("docs/results").resolve()
RUNS = {"architectures": "vit_ms_pacman", "benchmark": "dqn_seaquest"}
"""A small and a large published run, each with one of its agents."""


def _seconds(work: Callable[[], object]) -> str:
    start = time.perf_counter()
    work()
    return f"{time.perf_counter() - start:.2f}"


def _command(words: list[str], folder: str) -> None:
    variables = os.environ | {"ATARI_SALIENCY_STORE": f"{folder}/store"}
    command = [sys.executable, "-m", "atari_saliency", *words]
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)


def _command_rows(name: str) -> Iterator[list[str]]:
    for command, flags in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            yield _twice([command, name, *flags], name, folder)


def _twice(words: list[str], given: str, folder: str) -> list[str]:
    work = partial(_command, words, folder)
    return [f"atari-saliency {words[0]}", given, _seconds(work), _seconds(work)]


def _import_row(folder: str) -> list[str]:
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    environment = VecFrameStack(make_atari_env("ale_py:SeaquestNoFrameskip-v4"), 4)
    PPO("CnnPolicy", environment, seed=0).save(f"{folder}/ppo.zip")
    words = ["import", "ppo.zip", "--game", "seaquest", "--games", "1", "--steps", "200", "--out"]
    cold, warm = (_seconds(partial(_command, [*words, out], folder)) for out in ("cold", "warm"))
    return ["atari-saliency import", "a new PPO", cold, warm]


def _study_rows(folder: str) -> Iterator[list[str]]:
    yield _twice(["--help"], "", folder)
    yield ["atari-saliency init", "", _seconds(partial(_command, ["init", "study"], folder)), ""]
    study = f"{folder}/study"
    for words in map(str.split, IN_A_STUDY):
        yield _twice(words, " ".join(words[1:]), study)
    for run, agent in RUNS.items():
        copy = Path(folder, "results", run)
        shutil.copytree(PUBLISHED / run, copy)
        yield _twice(["figure", "--verdict", str(copy / "verdict.json"), "--agent", agent], run, folder)
        yield _twice(["report", str(copy)], run, folder)
    yield _twice(["compare", "HEAD"], "the first run", ".")


def _function_rows(name: str, folder: Path) -> Iterator[list[str]]:
    yield ["load_agent", name, *(_seconds(lambda: saliency.load_agent(name)) for _ in range(2))]
    agent = saliency.load_agent(name)
    states = cache(lambda: saliency.record_states(agent))
    maps = cache(lambda: saliency.explain(agent, "vanilla_gradients", states()))
    functions: dict[str, Callable[[], object]] = {
        "record_states": lambda: saliency.record_states(agent),
        "explain": lambda: saliency.explain(agent, METHOD, states()),
        "draw_maps": lambda: saliency.draw_maps(agent, states(), {"gradients": maps()}),
        "watch": lambda: saliency.watch(agent, METHOD, steps=(0, 200)).save(folder / "episode.html"),
        "assess": lambda: saliency.assess(agent, METHOD, games=8),
        "audit": lambda: saliency.audit(agent, games=5, steps=200, grid=0).save(folder / "audit.json"),
        "load_audit": lambda: saliency.load_audit(folder / "audit.json").answer,
        "rank": lambda: saliency.rank(agent, METHOD, games=5, step_limit=100, percentages=[1]),
    }
    for function, work in functions.items():
        yield [function, name, _seconds(work), _seconds(work)]
        maps()


def main() -> None:
    rows = [row for name in AGENTS for row in _command_rows(name)]
    with tempfile.TemporaryDirectory() as folder:
        rows += _study_rows(folder)
        os.environ["ATARI_SALIENCY_STORE"] = f"{folder}/store"
        rows += [row for name in AGENTS for row in _function_rows(name, Path(folder))]
        # This comes last, since it loads PyTorch into our own process.
        rows.append(_import_row(folder))
    print_table(("interface", "input", "cold, s", "warm, s"), rows, left=2)


if __name__ == "__main__":
    main()
