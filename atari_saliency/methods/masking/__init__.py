"""Fast ways to ask an agent about many masked forms of one state, which all perturbation methods share."""
