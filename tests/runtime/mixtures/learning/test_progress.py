"""Where the bar of a long fit appears."""

import io
import sys

import pytest

from expfam_runtime.mixtures.learning import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "show", "shown"),
    [
        (Terminal, None, True),
        (Terminal, False, False),
        (io.StringIO, None, False),
        (io.StringIO, True, True),
    ],
)
def test_only_a_terminal_gets_the_bar_unasked(stream, show, shown, monkeypatch):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", stream())
    with progress.Progress(show) as bar:
        bar.tick()
    assert ("steps" in sys.stderr.getvalue()) == shown


@pytest.mark.parametrize("show", [None, True])
def test_a_fit_needs_no_standard_error(show, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", None)
    with progress.Progress(show) as bar:
        bar.tick()
    assert capsys.readouterr() == ("", "")
