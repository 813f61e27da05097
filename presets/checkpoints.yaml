# The `checkpoints` preset: one Breakout training with the recipe of dqn_breakout_1, audited at ten checkpoints. It
# takes about 90 core-minutes.

extends: benchmark_entry
assessment: {agents: []}
audit: {agents: [breakout_training], games: 24, grid: 0, seed: 150000}
verdict: {borrow: false}
agents:
  breakout_training:
    mode: scratch
    game: {rom: breakout, serve: FIRE, crop: [34, 194]}
    training: {steps: 1500000, seed: 1, exploration_steps: 100000, buffer: 300000, keep_every: 150000}
