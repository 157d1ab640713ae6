"""A count of EM's steps on standard error, shown only once a fit has proved long."""

from math import inf
from time import monotonic
from typing import Any, Self

# Seconds before the bar appears unasked.
_PATIENCE = 3.0


class Progress:
    """A context manager. With `show` None the bar waits; with True or False it does as told."""

    def __init__(self, show: bool | None) -> None:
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
