"""Two policies for the reaching task. `python policies.py` records demonstrations, and clones both from them."""

from typing import Any

import numpy as np
import torch
from task import SPEED, Observation, Reaching
from torch import nn

CHUNK = 4
WORDS = ("reach", "the", "red", "blue", "block")
EPISODES = 300
UPDATES = 2_000


class Keypoints(nn.Module):
    """Finds where a few kinds of thing are in an image (N, H, W, 3) of values from 0 to 255."""

    def __init__(self) -> None:
        super().__init__()
        self.kinds = nn.Conv2d(3, 8, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        heat = self.kinds(images.permute(0, 3, 1, 2) / 16)
        shares = heat.flatten(2).softmax(-1).reshape(heat.shape)
        places = torch.linspace(-1, 1, heat.shape[-1], device=heat.device)
        return torch.cat([shares.sum(2) @ places, shares.sum(3) @ places], -1)


class Policy(nn.Module):
    """Maps a batch of observations to the next CHUNK actions."""

    def __init__(self) -> None:
        super().__init__()
        self.overview = Keypoints()
        self.wrist = Keypoints()
        self.head = nn.Sequential(
            nn.Linear(2 * 16 + 2 + len(WORDS), 128),
            nn.ReLU(),
            nn.Linear(128, 128),
            nn.ReLU(),
            nn.Linear(128, 2 * CHUNK),
        )

    def forward(self, observation: Observation) -> torch.Tensor:
        joints = observation["joints"]
        words = joints.new_tensor([[word in text.split() for word in WORDS] for text in observation["instruction"]])
        seen = [self.overview(observation["overview"]), self.wrist(observation["wrist"])]
        return self.head(torch.cat([*seen, 2 * joints - 1, words], -1)).reshape(-1, CHUNK, 2)


def _plan(hand: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Return the next CHUNK actions on the straight way to a block."""
    actions = []
    for _ in range(CHUNK):
        way = (block - hand) / SPEED
        actions.append(way / max(1.0, float(np.linalg.norm(way))))
        hand = hand + SPEED * actions[-1]
    return np.array(actions, np.float32)


def demonstrations(seeds: range, always: str | None = None) -> dict[str, np.ndarray]:
    """Record an operator with an unsteady hand, who goes to the named block, or `always` to the one of that colour."""
    env = Reaching()
    steps: list[dict[str, Any]] = []
    for seed in seeds:
        observation, _ = env.reset(seed=seed)
        is_over = False
        while not is_over:
            plan = _plan(env.hand, env.blocks[always or env.named])
            steps.append({**observation, "actions": plan[0], "plans": plan, "episodes": seed})
            observation, _, has_arrived, is_late, _ = env.step(plan[0] + env.np_random.normal(0, 0.3, 2))
            is_over = has_arrived or is_late
    return {key: np.array([step[key] for step in steps]) for key in steps[0]}


def clone(recorded: dict[str, np.ndarray], updates: int = UPDATES) -> Policy:
    """Fit a policy to the operator's plans."""
    torch.manual_seed(0)
    policy = Policy()
    optimiser = torch.optim.AdamW(policy.parameters(), 5e-3, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
    numbers = {
        key: torch.tensor(recorded[key], dtype=torch.float32) for key in ("overview", "wrist", "joints", "plans")
    }
    for rows in np.random.default_rng(0).integers(len(recorded["plans"]), size=(updates, 64)):
        batch: dict[str, Any] = {key: column[rows] for key, column in numbers.items()}
        loss = nn.functional.mse_loss(policy({**batch, "instruction": recorded["instruction"][rows]}), batch["plans"])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return policy.eval()


def _loaded(file: str) -> Policy:
    policy = Policy()
    policy.load_state_dict(torch.load(file))
    return policy.eval()


def listens() -> Policy:
    """Return the policy that was cloned from an operator who went to the named block."""
    return _loaded("listens.pt")


def deaf() -> Policy:
    """Return the policy that was cloned from an operator who always went to the red block."""
    return _loaded("deaf.pt")


if __name__ == "__main__":
    torch.save(clone(demonstrations(range(EPISODES))).state_dict(), "listens.pt")
    torch.save(clone(demonstrations(range(EPISODES), always="red")).state_dict(), "deaf.pt")
    held_out = demonstrations(range(EPISODES, EPISODES + 40))
    del held_out["plans"]
    np.savez_compressed("recordings.npz", allow_pickle=False, **held_out)
    print("Wrote listens.pt, deaf.pt and recordings.npz")
