"""Why the agent lost: one episode step by step, with its setbacks and what other actions would have done."""
