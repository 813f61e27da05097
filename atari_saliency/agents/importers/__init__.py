"""Agents that were trained elsewhere: Keras, Stable-Baselines3, CleanRL, ONNX and plain callables."""
