"""Put into the wheel what `atari-saliency init` copies into a new study. pyproject.toml lists it."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TemplateHook(BuildHookInterface):
    """Hatch's own `force-include` would also copy it all into an editable install, which reads the checkout."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Add the files, unless this is an editable install."""
        if version != "editable":
            for path in self.config["template"]:
                build_data["force_include"][path] = f"atari_saliency/template/{path}"
