"""Recorded episodes in place of a simulator."""
