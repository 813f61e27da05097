"""The tests that a map faces, one folder each. registry.py lists them, and all else loops over that list."""
