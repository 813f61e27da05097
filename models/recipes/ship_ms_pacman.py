"""Make the folder of impala_ms_pacman or vit_ms_pacman, from the weights that a script in ms_pacman/ has written.

Run it as `python models/recipes/ship_ms_pacman.py impala|vit WEIGHTS OUT`.
"""

import sys
from pathlib import Path

from shipping import ship

from atari_saliency.agents import architectures

# This is how ale-py's vector environment shows the game, in which both were trained.
VIEW = {"game": "ms_pacman", "max_pool": True, "resize": "area", "input_max": 1}
CARDS = {
    "impala": {
        "about": "An IMPALA network, trained with PPO for 3.0M steps, in 535 s on one H100.",
        "recipe": "models/recipes/ms_pacman/ppo.py",
    },
    "vit": {
        "about": "A vision transformer, distilled from impala_ms_pacman on 309,000 states, in 210 s on one H100.",
        "recipe": "models/recipes/ms_pacman/distil.py",
    },
}

if __name__ == "__main__":
    kind, weights, out = sys.argv[1:]
    impala = architectures.Impala(architectures.MS_PACMAN_ACTIONS)
    model = impala if kind == "impala" else f"{architectures.__name__}:ms_pacman_transformer"
    ship(model, {**VIEW, "checkpoint": weights}, Path(out), **CARDS[kind])
