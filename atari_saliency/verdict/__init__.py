"""From results to tables: for one agent, over all agents, and between two runs."""
