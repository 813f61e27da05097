"""A watched episode as text, a page and a film."""
