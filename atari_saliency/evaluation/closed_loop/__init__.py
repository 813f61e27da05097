"""The closed-loop test: the agent plays while what its maps mark is deleted, and its return is measured."""
