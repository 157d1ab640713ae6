"""Families generated from a folder of cards, away from the checkout."""

import importlib.util
import subprocess
import sys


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
