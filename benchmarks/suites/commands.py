"""The `expfam` command, from start to exit."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Case, Settings, Suite, close
from expfam_generator.locate import catalog_folder


def _cases(settings: Settings) -> Iterator[Case]:
    if settings.families:
        return
    with tempfile.TemporaryDirectory() as name:
        folder, card = Path(name), str(catalog_folder() / "gamma.yaml")
        runs: dict[str, tuple[Any, ...]] = {
            "generate one card, cold": (True, "generate", card, "-o", "one")
        }
        if not settings.quick:
            runs["generate the catalog, cold"] = (True, "generate", "-o", "all")
            runs["generate the catalog, unchanged"] = (False, "generate", "-o", "all")
            runs["pdf with Typst, unchanged"] = (False, "pdf", "--engine", "typst")
        runs["list"] = (False, "list")
        for label, (cold, *arguments) in runs.items():
            yield Case("all", label, partial(_run, folder, cold, arguments), {}, close(0))


def _run(folder: Path, cold: bool, arguments: list[str]) -> None:
    cache = tempfile.mkdtemp(dir=folder) if cold else str(folder / "cache")
    subprocess.run(
        [sys.executable, "-m", "expfam_generator", *arguments],
        cwd=folder,
        env=os.environ | {"EXPFAM_CACHE_DIR": cache},
        check=True,
        capture_output=True,
    )


SUITE = Suite("commands", "a new Python that runs `expfam`; a cold run has an empty cache.", _cases)
