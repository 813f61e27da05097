"""The twin test: two copies of an agent that each act on one of two planted marks, so that the truth is known."""
