"""The build hook for wheels. An editable install needs none of it, and precedes generation."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WheelHook(BuildHookInterface):
    """Ship the catalog, and never a wheel that lacks `expfam` or one of its modules."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Hatch calls this before it collects the files."""
        if version == "editable":
            return
        root = Path(self.root)
        cards = sorted(root.glob("catalog/[!.]*.yaml"))
        for stem in ["__init__", *(card.stem for card in cards)]:
            module = f"generated/expfam/{stem}.py"
            if not (root / module).is_file():
                raise FileNotFoundError(f"{module} is missing; run `make generate` first")
        for card in cards:
            build_data["force_include"][str(card)] = f"expfam_generator/catalog/{card.name}"
