"""Fill a page's template. A page is one file that works offline, so its styles and scripts are written into it."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from atari_saliency.core.locations import LIBRARY
from atari_saliency.core.outputs import SIGNATURE

ASSETS = (Path(__file__).with_name("assets"), LIBRARY / "map_tests")
"""Each test may keep a part of the report in its own folder."""


def _assets(*names: str) -> Markup:
    return Markup(
        "\n".join(file.read_text("utf-8") for name in names for folder in ASSETS if (file := folder / name).is_file())
    )


def _breakable(name: str) -> Markup:
    """Where the name is too long for a line, it breaks after an underscore."""
    return Markup("_<wbr>").join(name.split("_"))


def rendered(template: str, **values: Any) -> str:
    environment = Environment(loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["breakable"] = _breakable
    return environment.get_template(template).render(assets=_assets, signature=SIGNATURE, **values)
