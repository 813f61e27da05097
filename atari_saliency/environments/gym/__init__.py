"""Any Gymnasium environment with images, inside the user's own wrappers."""
