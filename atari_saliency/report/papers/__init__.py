"""The two papers' claims beside our figures."""
