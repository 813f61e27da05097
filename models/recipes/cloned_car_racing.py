"""Clone the shipped agent cloned_car_racing from a scripted driver that reads the track's geometry.

It sees one colour frame, and gives continuous steering, gas and brake. It has learnt from no reward.
Run it as `python models/recipes/cloned_car_racing.py OUT`. It needs torch, box2d and pygame-ce.
"""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import torch
from shipping import core_hours, ship
from torch import nn

ENVIRONMENT = "CarRacing-v3"
ROUNDS = 3
GAMES = 8
"""In each round. The script drives in the first, and then the network does while the script says what it would do."""
STEPS = 700
EPOCHS = 6
BATCH = 64
POINTS_AHEAD = 4
BEND_AHEAD = 12
FASTEST = 62
SLOWEST = 36


class Driver(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 16, 8, 4), nn.ReLU()),
            *(nn.Conv2d(16, 32, 4, 2), nn.ReLU()),
            *(nn.Conv2d(32, 32, 3), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * 8 * 8, 96), nn.ReLU(), nn.Linear(96, 3)),
        )

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return self.layers(frames.permute(0, 3, 1, 2) / 64 - 2)


def scripted_action(race: gymnasium.Env) -> np.ndarray:
    """Steer at a point ahead, and slow down before a bend."""
    hull = race.unwrapped.car.hull
    points = np.array(race.unwrapped.track)[:, 2:]
    nearest = np.linalg.norm(points - hull.position, axis=1).argmin()

    def bearing(ahead: int) -> float:
        right, forward = hull.GetLocalPoint(tuple(points[(nearest + ahead) % len(points)]))
        return float(np.arctan2(right, forward))

    wanted = FASTEST - (FASTEST - SLOWEST) * min(1, abs(bearing(BEND_AHEAD)) / 0.5)
    lacking = wanted - hull.linearVelocity.length
    return np.array(
        [np.clip(bearing(POINTS_AHEAD), -1, 1), np.clip(lacking / 30, 0, 0.4), np.clip(-lacking / 30, 0, 0.6)]
    )


def drive(seed: int, driver: Driver | None) -> tuple[list[np.ndarray], list[np.ndarray], float]:
    """The frames of one game, the script's action on each, and the score."""
    race = gymnasium.make(ENVIRONMENT)
    random = np.random.default_rng(seed)
    frame, _ = race.reset(seed=seed)
    frames, lessons, score, push = [], [], 0.0, np.zeros(3)
    for step in range(STEPS):
        frames.append(frame)
        lessons.append(scripted_action(race))
        with torch.no_grad():
            action = driver(torch.tensor(frame[None]).float())[0].numpy() if driver else lessons[-1]
        if not step % 10:
            # Pushed off its line, it learns the way back.
            push = random.normal(0, [0.15, 0.1, 0])
        frame, reward, ended, *_ = race.step(np.clip(action + push, race.action_space.low, race.action_space.high))
        score += float(reward)
        if ended:
            break
    return frames, lessons, score


def train() -> Driver:
    torch.manual_seed(0)
    driver = Driver()
    frames, lessons = [], []
    for number in range(ROUNDS):
        games = [drive(1_000_000 + number * GAMES + game, driver if number else None) for game in range(GAMES)]
        print(f"round {number}: {np.mean([score for *_, score in games]):.0f} points", flush=True)
        frames += [frame for own, _, _ in games for frame in own]
        lessons += [lesson for _, own, _ in games for lesson in own]
        inputs = torch.tensor(np.stack(frames))
        targets = torch.tensor(np.stack(lessons)).float()
        batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(inputs)).split(BATCH)]
        optimiser = torch.optim.Adam(driver.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, total_steps=len(batches))
        for batch in batches:
            optimiser.zero_grad()
            nn.functional.smooth_l1_loss(driver(inputs[batch].float()), targets[batch], beta=0.1).backward()
            optimiser.step()
            schedule.step()
    return driver


ABOUT = "Cloned from a scripted driver that reads the track's geometry, on 16,800 frames. It has learnt from no reward."

if __name__ == "__main__":
    torch.set_num_threads(1)
    model = train()
    ship(
        model,
        {"env": ENVIRONMENT},
        Path(sys.argv[1]),
        about=ABOUT,
        recipe="models/recipes/cloned_car_racing.py",
        core_hours=core_hours(),
    )
