"""The verdict and a watched game as pages, files and text."""
