"""Whether the intervals of `twins` cover other marks and games. Run it with `python -m benchmarks.twin_intervals`."""

import numpy as np

import atari_saliency
from atari_saliency.reports.tables import print_table

METHODS = ("deeplift_centred", "guided_backprop_centred", "vanilla_gradients")
SEEDS = range(50_000, 60_000, 1000)
"""Each has its own games, marks and detectors."""


def main() -> None:
    agent = atari_saliency.load_agent("agent2")
    tables = [atari_saliency.assess(agent, METHODS, games=24, states=4, steps=400, seed=seed).table for seed in SEEDS]
    rows = []
    for name in METHODS:
        figures = [table[name] for table in tables]
        mean = np.mean([row["twins"] for row in figures])
        held = sum(row["twins_low"] <= mean <= row["twins_high"] for row in figures)
        rows.append([name, f"{mean:.3f}", f"{held} of {len(figures)}"])
    print_table(("method", "mean twins", "intervals that hold it"), rows)


if __name__ == "__main__":
    main()
