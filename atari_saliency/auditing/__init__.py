"""The audit: change one part of what an agent gets, and see how its actions and its score change."""
