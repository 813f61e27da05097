"""The decisions test: does deleting what a map marks change what the agent does?"""
