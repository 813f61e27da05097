"""The Agent interface, networks, and how agents are stored and imported."""
