"""Deletion, offline checks, statistics and the verdict."""
