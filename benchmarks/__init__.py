"""Speed beside the peer libraries and the bare network passes. Run with `make benchmark`."""
