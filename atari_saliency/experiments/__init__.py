"""Blocks and plans, and the measurements that several tests share."""
