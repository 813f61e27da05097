"""Intervals, comparisons and the verdict, from stored records alone: no emulator and no TensorFlow."""
