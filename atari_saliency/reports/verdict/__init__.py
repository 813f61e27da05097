"""The ranking of saliency methods, as text, a page, files and figures."""
