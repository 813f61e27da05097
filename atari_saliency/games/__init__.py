"""The emulator, its preprocessing, and the loop that plays games in lockstep."""
