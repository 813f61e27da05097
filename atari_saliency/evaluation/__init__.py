"""Which map is true: the tests of saliency methods, their results, and the rankings that follow."""
