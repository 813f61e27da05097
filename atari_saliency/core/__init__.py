"""What every other part builds on: errors, settings, files, plug-ins, seeds and the TensorFlow runtime."""
