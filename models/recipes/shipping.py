"""Turn a model that a recipe has made into an agent folder with a card."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.agents.player import play
from atari_saliency.environments.rollout import RANDOM_POLICY, Trajectory, distinct_episodes, rollout
from atari_saliency.environments.rules import Rules
from atari_saliency.loading import import_agent

SEEDS = range(7_000_000, 7_000_030)
"""No recipe plays these, and none chooses a checkpoint: its last weights are shipped."""


def core_hours() -> float:
    """Return the time that this process has computed for."""
    return round(time.process_time() / 3600, 2)


def _score(games: list[Trajectory]) -> dict[str, Any]:
    scores = [round(game.episode_return, 3) for game in games]
    return {"mean": round(float(np.mean(scores)), 2), "distinct_games": distinct_episodes(games), "scores": scores}


def ship(model: Any, settings: dict[str, Any], out: Path, **card: Any) -> None:
    """Import the model with these settings of `load_agent`, and write its folder with these facts on its card."""
    imported = import_agent(model, settings.pop("game", None), settings)
    rules = Rules(random_share=0.0)
    score = _score(play(imported.agent, rules, SEEDS))
    chance = _score(rollout(RANDOM_POLICY, imported.spec.game, rules, SEEDS))
    imported.save(out, **card, score=score, chance=chance)
    print(f"Score: {score['mean']}. Chance: {chance['mean']}. Wrote {out}")
