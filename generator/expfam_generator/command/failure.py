"""The one way in which a command fails."""

from typing import IO, Any

import click


class Failure(click.ClickException):
    """Problems that the user can put right. Each is printed on a line, with no traceback."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems

    def show(self, file: IO[Any] | None = None) -> None:
        """Print the problems on standard error."""
        for problem in self.problems:
            click.echo(f"error: {problem}", file=file, err=True)
