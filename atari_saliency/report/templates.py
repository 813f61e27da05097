"""Fill a page's template. A page is one file that works offline, so its styles and scripts are written into it."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

ASSETS = Path(__file__).with_name("assets")


def _assets(*names: str) -> Markup:
    return Markup("\n".join((ASSETS / name).read_text("utf-8") for name in names))


def _breakable(name: str) -> Markup:
    """Where the name is too long for a line, it breaks after an underscore."""
    return Markup("_<wbr>").join(name.split("_"))


def rendered(template: str, **values: Any) -> str:
    environment = Environment(loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["breakable"] = _breakable
    return environment.get_template(template).render(assets=_assets, **values)
