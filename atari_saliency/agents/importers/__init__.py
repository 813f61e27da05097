"""Read a model of another library as an agent, and check that it plays as it does there."""
