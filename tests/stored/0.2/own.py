"""Whole numbers only, so that the results are the same on every processor."""

import numpy as np


def follow(observations):
    field = observations[:, 32:, 5:79, -1] > 0
    scores = np.zeros((len(field), 4))
    for row, lit in enumerate(field):
        ball, paddle = np.flatnonzero(lit[:49].any(0)), np.flatnonzero(lit[50])
        gap = ball[0] - paddle[len(paddle) // 2] if len(ball) and len(paddle) else 0
        scores[row, 2 if gap > 2 else 3 if gap < -2 else 0] = 1
    return scores


def lower_half(agent, batch, top: int = 42):
    maps = batch.observations.max(-1).astype(np.float32)
    maps[:, :top] = maps[:, :, :5] = maps[:, :, 79:] = 0
    return maps
