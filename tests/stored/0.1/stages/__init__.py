"""The pipeline's stages. DVC runs each as `python -m stages.<name>` from the study's folder."""

import importlib.util
import sys

if not all(importlib.util.find_spec(name) for name in ("ale_py", "atari_saliency")):
    sys.exit(f"error: {sys.executable} lacks atari-saliency; activate its environment, as in `. .venv/bin/activate`")
