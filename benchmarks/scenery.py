"""Whether a map of scenery alone earns `decisions` on any shipped agent. Run it with `python -m benchmarks.scenery`."""

import numpy as np

import atari_saliency
from atari_saliency.core.files import SHIPPED_AGENTS
from atari_saliency.methods.fills import Fill, ModeFill
from atari_saliency.pipeline.yaml_files import read_yaml
from atari_saliency.reports.tables import print_table

PRESET = read_yaml(SHIPPED_AGENTS.parents[1] / "presets/benchmark_entry.yaml")


@atari_saliency.saliency_method("layers", baseline="usual")
def scenery(agent: atari_saliency.Agent, batch: atari_saliency.Batch, baseline: Fill) -> np.ndarray:
    """DeepLIFT's order on the pixels that never changed in practice, and all other pixels last."""
    assert isinstance(baseline, ModeFill)
    values = atari_saliency.explain(agent, "deeplift_centred", batch)
    return np.where(baseline.surroundings.unusual == 0, values, values.min() - 1)


def main() -> None:
    rows = []
    for name in PRESET["assessment"]["agents"]:
        seed = PRESET["agents"].get(name, {}).get("assessment", PRESET["assessment"])["seed"]
        table = atari_saliency.assess(name, [scenery, "verified_gradients"], games=8, seed=seed, plants=[]).table
        figures = [
            table[row][key] for key in ("decisions", "scenery") for row in ("scenery", "random", "verified_gradients")
        ]
        rows.append([name, *(f"{figure:.3f}" for figure in figures)])
    print_table(("agent", "decisions: scenery", "random", "ours", "scenery: scenery", "random", "ours"), rows)


if __name__ == "__main__":
    main()
