"""What agents play: one small protocol, Atari behind it, and the loop that plays games in lockstep."""
