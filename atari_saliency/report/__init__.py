"""Pictures, charts, tables and the HTML report."""
