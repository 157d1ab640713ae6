"""A count of EM's steps on standard error, shown only once a fit has proved long."""

import sys
from math import inf
from time import monotonic
from typing import Any, Self

# Seconds before the bar appears unasked.
_PATIENCE = 3.0


def _is_watched() -> bool:
    """Whether standard error is a terminal, or a notebook's cell."""
    try:
        return type(sys.stderr).__module__.startswith("ipykernel.") or sys.stderr.isatty()
    except (AttributeError, ValueError):  # It is a bare writer, or has been closed.
        return False


class Progress:
    """A context manager. With `show` None the bar waits, and is kept out of logs."""

    def __init__(self, show: bool | None) -> None:
        if sys.stderr is None or (show is None and not _is_watched()):
            show = False
        self._due = monotonic() + (_PATIENCE if show is None else 0.0 if show else inf)
        self._bar: Any = None
        self._steps = 0
        #: What is being done.
        self.stage = ""

    def tick(self) -> None:
        """Count a step."""
        self._steps += 1
        if self._bar is not None:
            self._bar.set_description(self.stage, refresh=False)
            self._bar.update()
        elif monotonic() >= self._due:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self.stage, initial=self._steps, unit=" steps", mininterval=0.5, leave=False
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
