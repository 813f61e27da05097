"""The things test: does a map favour the objects whose place decides the action?"""
