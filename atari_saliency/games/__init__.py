"""The emulator, its preprocessing, seeded starts and the loop that plays games in lockstep."""
