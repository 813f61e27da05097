"""Intervals and comparisons for any measure, from stored records alone."""
