"""Families generated from a folder of cards, away from the checkout."""

import importlib.util
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import ModuleType

from expfam_generator.card.load import build_card
from expfam_generator.card.reader import read_text
from expfam_generator.derive import derive
from expfam_generator.emit.module import emit_module


def generated(cards, folder):
    """The class of each card in a folder, by the card's stem."""
    paths, families = sorted(cards.glob("*.yaml")), {}
    command = [sys.executable, "-m", "expfam_generator", "generate", *paths, "-o", folder]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    for path in paths:
        spec = importlib.util.spec_from_file_location(path.stem, folder / f"{path.stem}.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        families[path.stem] = getattr(module, path.stem.title().replace("_", ""))
    return families


@cache
def unverified(text, edges=()):
    """The class of a card's text, without the seconds that verifying it takes."""
    card = build_card(read_text(text, Path("own.yaml")))
    module = ModuleType("own")
    exec(emit_module(replace(derive(card), edges=edges)), vars(module))
    return getattr(module, card.name)
