"""Params, presets and dvc.yaml: the only part that knows DVC and the paths of a study."""
