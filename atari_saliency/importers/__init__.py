"""Agents that were trained elsewhere: PyTorch, Keras, Stable-Baselines3, CleanRL, ONNX and plain callables."""
