"""What was measured, as typed records: their formats, their provenance, and the store that keeps them."""
