"""Phrases, tables, pictures and charts, for any test to put its findings into."""
