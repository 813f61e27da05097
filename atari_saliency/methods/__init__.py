"""Saliency methods: one file per family, found through `registry`."""
