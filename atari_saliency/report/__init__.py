"""Sentences, pictures, charts, tables and pages."""
