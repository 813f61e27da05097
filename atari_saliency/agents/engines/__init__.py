"""The two libraries that run networks, TensorFlow and PyTorch, behind one interface."""
