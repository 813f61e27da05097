"""dvc.yaml, and all that is done with a whole study: the only part that runs DVC."""
