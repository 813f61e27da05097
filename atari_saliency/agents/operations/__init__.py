"""Look into any PyTorch model while it runs, by intercepting its operations."""
