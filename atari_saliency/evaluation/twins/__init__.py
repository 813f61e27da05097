"""The `twins` test: a trigger is planted in two backdoored copies of the agent, and a map must find it."""
