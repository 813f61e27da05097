"""`trust`, which joins the decisions test and the twin test, and picks the method to use."""
