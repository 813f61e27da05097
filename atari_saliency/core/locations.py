"""Where the library and the files that come with it lie."""

from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[1]
TEMPLATE = LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent
"""The stages, presets and shipped agents: inside an installed wheel, or around the library in a checkout."""
SHIPPED_AGENTS = TEMPLATE / "models/pretrained"
