"""Typeset pages as a PDF: with pdflatex where it works, and otherwise with Typst."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from expfam_generator.scratch import replace_file
from expfam_generator.typeset import tex, typ
from expfam_generator.typeset.model import Page
from expfam_runtime.errors import ExpfamError

Engine = Literal["latex", "typst"]

# The whole catalog takes a few seconds, so a run this long is stuck.
_TIMEOUT_SECONDS = 600
# Typst's embedded fonts cover Latin, Greek and Cyrillic, and these blocks of signs.
_BEYOND_EMBEDDED_FONTS = re.compile("[^\0-\u052f\u1e00-\u22ff]")


class PdfError(ExpfamError):
    """An engine is missing or failed. The message is for the user."""


def write_pdf(
    pages: Sequence[Page], path: Path, engine: Engine | None = None, *, study: bool = False
) -> Engine:
    """Write the booklet, or a single page alone, and return the engine that set it.

    A `study` edition has no verdicts and no errata. The file is replaced in one step, so a failure
    leaves an older one whole.
    """
    if engine not in (None, "latex", "typst"):
        raise PdfError(f"there is no engine {engine!r}; choose latex or typst")
    if not pages:
        raise PdfError("there is no flash card to typeset")
    if engine == "latex" or (engine is None and shutil.which("pdflatex")):
        try:
            content = run_pdflatex(tex.document(pages, study))[0]
        except PdfError:
            # A minimal TeX has pdflatex, but not every package.
            if engine == "latex" or find_spec("typst") is None:
                raise
        else:
            _replace(Path(path), content)
            return "latex"
    _replace(Path(path), run_typst(pages, study))
    return "typst"


def run_pdflatex(source: str) -> tuple[bytes, str]:
    """The PDF of a LaTeX document, and pdflatex's log. Our documents need one pass."""
    program = shutil.which("pdflatex")
    if program is None:
        raise PdfError(
            "pdflatex is not installed; install TeX Live (on Debian, texlive-latex-recommended), "
            "or use --engine typst"
        )
    with tempfile.TemporaryDirectory(prefix="expfam-") as folder:
        Path(folder, "cards.tex").write_text(source, encoding="utf-8")
        options = ["-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error"]
        try:
            run = subprocess.run(
                [program, *options, "cards.tex"],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise PdfError(f"pdflatex did not run to its end: {error}") from None
        log = (run.stdout + run.stderr).decode(errors="replace")
        output = Path(folder, "cards.pdf")
        if run.returncode or not output.exists():
            raise PdfError(f"pdflatex failed:\n{_complaint(log)}\n--engine typst needs no TeX")
        return output.read_bytes(), log


def _complaint(log: str) -> str:
    """TeX's first error with its context, or else the end of what it said."""
    lines = [line for line in log.splitlines() if line.strip()]
    start = next(
        (i for i, line in enumerate(lines) if line.startswith("!")), max(len(lines) - 6, 0)
    )
    return "\n".join(f"  {line}" for line in lines[start : start + 6])


def run_typst(pages: Sequence[Page], study: bool = False) -> bytes:
    """The PDF from the embedded Typst, which needs no network."""
    if find_spec("typst") is None:
        raise PdfError(
            "typesetting without pdflatex needs typst; in a clone of expfam, "
            'run: pip install ".[pdf]"'
        )
    import typst

    source = typ.document(pages, study)
    with tempfile.TemporaryDirectory(prefix="expfam-") as folder:
        main = Path(folder, "cards.typ")
        main.write_text(source, encoding="utf-8")
        try:
            content = typst.compile(
                str(main),
                ignore_system_fonts=not _BEYOND_EMBEDDED_FONTS.search(source),
            )
        except typst.TypstError as error:
            raise PdfError(f"Typst failed: {error.diagnostic or error.message}") from None
    return content


def _replace(path: Path, content: bytes) -> None:
    try:
        replace_file(path, content)
    except OSError as error:
        raise PdfError(f"cannot write to {path}: {error.strerror or error}") from None
