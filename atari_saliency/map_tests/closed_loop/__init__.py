"""Closed-loop deletion: does the score fall when the agent plays without what a map marks?"""
