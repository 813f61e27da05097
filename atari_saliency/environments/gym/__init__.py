"""Any Gymnasium environment with pictures, inside the user's own wrappers."""
