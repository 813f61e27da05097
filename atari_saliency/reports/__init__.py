"""What the user reads: terminal text, pages and figures. Nothing is measured here."""
