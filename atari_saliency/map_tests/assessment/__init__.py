"""What all tests on recorded states share: their games, their stage, and one file for each agent and method."""
