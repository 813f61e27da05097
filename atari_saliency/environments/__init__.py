"""What agents play: one small interface, Atari and Gymnasium behind it, and `rollout`, which plays episodes."""
