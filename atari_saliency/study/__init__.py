"""A study's folder: its params, paths, agents and published runs, and what a stage is."""
