"""An audit as text, a page and files."""
