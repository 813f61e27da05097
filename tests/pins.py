"""The numbers of every built-in method and test, by version. `python tests/pins.py` adds those of new versions.

It never changes a pin that exists: numbers that move need a new version.
"""

import json
from functools import cache, partial

import numpy as np
from helpers import FEW_SAMPLES, OF_ATTENTION, ROOT, batch_of, maps_of, small_agent

import atari_saliency
from atari_saliency.environments.background import random_frames
from atari_saliency.evaluation import trust
from atari_saliency.evaluation.assessment import TESTS
from atari_saliency.evaluation.closed_loop.curves import AUC
from atari_saliency.evaluation.closed_loop.findings import CLOSED_LOOP_KEYS
from atari_saliency.evaluation.verdict import VERSIONS
from atari_saliency.methods.registry import BUILT_IN
from atari_saliency.pipeline.yaml_files import flattened

FILE = ROOT / "tests/pins.json"


@cache
def _agents():
    """One gets the shortcuts for wide first layers. The other has a memory, and a grey background."""
    return atari_saliency.load_agent("agent2"), small_agent(cell="lstm", size=20, stack=1, fill=87)


def method_figures(name):
    """Each map's length, and its shadows in fixed random directions as shares of that."""
    figures = []
    for agent in [atari_saliency.load_agent("vit_ms_pacman")] if name in OF_ATTENTION else _agents():
        stack = agent.spec.game.stack
        states = np.stack([np.dstack(list(random_frames(agent.spec.game, step)[-stack:])) for step in (20, 50)])
        coarse = {"stride": 12} if name in ("greydanus", "iyer", "sarfa", "advantage") else {}
        maps = maps_of(name, agent, batch_of(agent, states), **FEW_SAMPLES.get(name, coarse)).reshape(-1).astype(float)
        length = np.linalg.norm(maps) or 1.0
        figures += [np.log(length), *(np.random.default_rng(0).normal(size=(4, len(maps))) @ maps / length)]
    return figures


def _moving(agent, batch):
    return np.abs(np.diff(batch.observations.astype(float))).sum(-1)


@cache
def _played(**protocol):
    protocol |= {"games": 6, "step_limit": 120, "percentages": [0.1, 2]}
    return atari_saliency.rank(_agents()[0], [_moving], **protocol).table["_moving"]


@cache
def _rows():
    agent = _agents()[0]
    assessed = atari_saliency.assess(agent, ["guided_backprop_centred", _moving], games=8).table
    return [assessed["guided_backprop_centred"], assessed["_moving"], _played(fill="grey", merge_actions=False)]


def figures_of_test(metrics, further_keys, rows=_rows):
    keys = [*(key for metric in metrics for key in metric.keys), *sorted(further_keys)]
    values = [value for row in rows() for value in flattened({key: row[key] for key in keys}).values()]
    return [value for value in values if isinstance(value, float)]


KEYS_OF_TESTS = {
    **{test.name: (test.metrics, test.further_keys) for test in TESTS},
    "trust": ([trust.TRUST], trust.FURTHER_KEYS),
    "closed_loop": ([AUC], CLOSED_LOOP_KEYS),
}
PINNED = {
    **{f"method {name}, version {own.version}": partial(method_figures, name) for name, own in BUILT_IN.items()},
    **{
        f"test {name}, version {VERSIONS[name]}": partial(figures_of_test, *keys)
        for name, keys in KEYS_OF_TESTS.items()
    },
    f"test closed_loop, version {VERSIONS['closed_loop']}, by default": partial(
        figures_of_test, *KEYS_OF_TESTS["closed_loop"], lambda: [_played()]
    ),
}


def stored():
    return json.loads(FILE.read_text()) if FILE.exists() else {}


if __name__ == "__main__":
    pins = stored()
    for name in PINNED.keys() - pins.keys():
        pins[name] = [round(float(figure), 5) for figure in PINNED[name]()]
        print(f"Pinned {name}")
    lines = [f"{json.dumps(name)}: {json.dumps(figures)}" for name, figures in sorted(pins.items())]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
